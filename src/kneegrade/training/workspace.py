"""The folder beside a model that holds its unfinished run."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from kneegrade.errors import UsageError
from kneegrade.files import atomic


class Workspace:
    """Holds the checkpoint and the cache of decoded pictures."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.checkpoint = folder / "checkpoint.pt"
        self.cache = folder / "cache"

    def claim(self, *run: object) -> None:
        """Refuse to resume a checkpoint that other settings or data made."""
        digest = hashlib.sha256(json.dumps(run, sort_keys=True).encode()).hexdigest()
        mark = self.folder / "run.sha256"
        if self.checkpoint.exists() and mark.read_text() != digest:
            raise UsageError(
                f"{self.folder} holds an unfinished run with another recipe, seed or dataset. "
                "Repeat that command, delete the folder, or choose another output."
            )
        with atomic(mark) as draft:
            draft.write_text(digest)


@contextmanager
def open_workspace(model: Path) -> Iterator[Workspace]:
    """Lock `MODEL.unfinished`, and remove it unless a checkpoint is left to resume from."""
    if model.exists() and (not model.is_dir() or any(model.iterdir())):
        raise UsageError(f"{model} already exists. Choose another output, or move it away.")
    workspace = Workspace(model.resolve().with_name(f"{model.resolve().name}.unfinished"))
    workspace.cache.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(workspace.folder / "lock").acquire(blocking=False)
    except Timeout:
        raise UsageError(f"Another process is already training {model}.") from None
    try:
        with lock:
            yield workspace
            workspace.checkpoint.unlink(missing_ok=True)
    finally:
        shutil.rmtree(workspace.cache if workspace.checkpoint.exists() else workspace.folder)
