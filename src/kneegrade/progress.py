"""How long jobs tell a front end how far they are."""

from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


class Progress:
    """Silent. A front end overrides both methods."""

    def track(self, items: Iterable[Item], what: str, total: int) -> Iterable[Item]:
        """Pass `items` through while showing how many of `total` are done."""
        return items

    def say(self, message: str) -> None:
        """Show one line."""


SILENT = Progress()
