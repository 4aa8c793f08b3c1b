"""Every error that kneegrade raises on purpose."""

from importlib.util import find_spec


class KneegradeError(Exception):
    """Something that the user can mend; the message says what."""


class UsageError(KneegradeError):
    """An option or argument that cannot work."""


class TableError(KneegradeError):
    """A table that cannot be read without guessing."""


class DatasetError(KneegradeError):
    """A labelled collection that is malformed, or would leak between its splits."""


class ModelError(KneegradeError):
    """A model folder that is incomplete, damaged or of another kind."""


class FilmError(KneegradeError):
    """One input gives no picture to grade.

    Attributes:
        reason: A short code for the `reason` column.
        detail: The cause in words.
        file: The input's path, where it has one.
    """

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail
        self.file: str | None = None

    def __str__(self) -> str:
        return f"{self.file}: {self.detail}" if self.file else self.detail


class UnreadableError(FilmError):
    """The input is missing, damaged, blank or too large."""


class NotARadiographError(FilmError):
    """The input is sound, but is not a single radiograph."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise, with the install command, unless the modules of an optional extra are there."""
    for module in modules:
        if find_spec(module) is None:
            raise UsageError(
                f'This needs {module}. In the kneegrade folder, run: pip install ".[{extra}]"'
            )
