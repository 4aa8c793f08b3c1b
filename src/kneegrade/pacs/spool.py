"""The node's folder. An image's state is where its files are, so a kill at any moment loses none.

received/KEY.dcm   acknowledged, and kept until its results are delivered
results/KEY/       graded; an object leaves once the destination has taken it
failed/KEY.dcm     could not be read; KEY.txt says why
"""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kneegrade.errors import UsageError
from kneegrade.files import is_clutter, sync_folder, write_file
from kneegrade.journal import Journal, open_journal

FORMAT = "kneegrade queue 1\n"


class Spool:
    """Any thread may call `receive`; the rest is for the thread that opened it."""

    def __init__(self, folder: Path, finished: Journal) -> None:
        self._finished = finished
        self._received, self._results, self._failed = (
            folder / name for name in ("received", "results", "failed")
        )
        for part in (self._received, self._results):
            part.mkdir(exist_ok=True)
            # What a kill left half written, or half removed.
            for path in part.iterdir():
                if is_clutter(path.name) or not self.source(path.stem).exists():
                    shutil.rmtree(path) if path.is_dir() else path.unlink()

    def receive(self, sop_uid: str, content: bytes) -> str:
        """Put an image safely on disk, under a key that says nothing of the patient."""
        key = hashlib.sha256(sop_uid.encode(errors="replace")).hexdigest()[:32]
        write_file(self.source(key), content)
        sync_folder(self._received)
        return key

    def source(self, key: str) -> Path:
        """Where an image lies."""
        return self._received / f"{key}.dcm"

    def results(self, key: str) -> Path:
        """The folder of its results, which exists once it is graded."""
        return self._results / key

    def keys(self) -> list[str]:
        """Every image in hand."""
        return sorted(path.stem for path in self._received.iterdir() if not is_clutter(path.name))

    def is_finished(self, key: str) -> bool:
        """Whether this image's results were delivered before."""
        return self._finished.has(key.encode(), "")

    def finish(self, key: str) -> None:
        """Remember an image, and delete it."""
        self._finished.put(key.encode(), "", None)
        self.source(key).unlink()
        shutil.rmtree(self.results(key), ignore_errors=True)

    def fail(self, key: str, why: str) -> None:
        """Set an image aside for a person to look at."""
        write_file(self._failed / f"{key}.txt", f"{why}\n".encode())
        self.source(key).replace(self._failed / f"{key}.dcm")


@contextmanager
def open_spool(folder: Path) -> Iterator[Spool]:
    """Open or make the folder, for its owner alone. Only one node may use it at a time."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    mark = folder / "format"
    if all(is_clutter(path.name) for path in folder.iterdir()):
        folder.chmod(0o700)
        write_file(mark, FORMAT.encode())
    if not mark.is_file() or mark.read_text() != FORMAT:
        raise UsageError(f"{folder} is neither empty nor a queue that this kneegrade can read.")
    with open_journal(folder / "finished.sqlite", keep=True) as finished:
        yield Spool(folder, finished)
