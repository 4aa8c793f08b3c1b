"""Finding files, and writing them so that a reader never meets half of one."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kneegrade.errors import UsageError

# Left by file managers, or by a write that was killed; never a user's input.
_CLUTTER = {".ds_store", "thumbs.db", "desktop.ini", "__macosx", ".git", ".ipynb_checkpoints"}
_DRAFT_OR_FORK = re.compile(r"\._|\.[0-9a-f]{8}\.draft")


def is_clutter(name: str) -> bool:
    """Whether an operating system or tool, not the user, put this in a folder."""
    return name.lower() in _CLUTTER or _DRAFT_OR_FORK.match(name) is not None


def walk(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield the files at or under `paths`, in a fixed order.

    Links are followed, and a folder is entered once however many lead to it. What is missing or
    cannot be listed is yielded too, so that reading it reports the cause.
    """
    entered: set[str] = set()
    pending = list(dict.fromkeys(paths))[::-1]
    while pending:
        path = pending.pop()
        if not os.path.isdir(path):
            yield path
        elif (real := os.path.realpath(path)) not in entered:
            entered.add(real)
            try:
                names = sorted(os.listdir(path), reverse=True)
            except OSError:
                yield path
            else:
                pending.extend(path / name for name in names if not is_clutter(name))


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path to make a file or folder at; it takes the place of `target` once whole."""
    target = target.resolve()  # Write through a link, not over it.
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{secrets.token_hex(4)}.draft{target.suffix}")
    try:
        yield draft
        for written in walk([draft]):
            with written.open("r+b") as file:
                os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.errno and not error.filename:  # A failed write does not say which file it was.
            error.filename = str(target)
        raise
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write_file(target: Path, content: bytes) -> None:
    """Write a file whole or not at all."""
    with atomic(target) as draft:
        draft.write_bytes(content)


def sync_folder(folder: Path) -> None:
    """Make a new name in a folder survive a power cut, where the system needs telling."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def check_new_folder(path: Path) -> None:
    """Raise unless a folder can be made here without replacing anything."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UsageError(f"{path} already exists. Choose another output, or move it away.")


def printable(text: str | Path) -> str:
    """Return text that any table can hold: bytes that are not UTF-8 become hex escapes."""
    return str(text).encode(errors="surrogateescape").decode(errors="backslashreplace")
