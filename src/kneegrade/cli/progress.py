"""Progress on standard error: a bar on a terminal, a line now and then in a log."""

import sys
import time
from collections.abc import Iterable, Iterator

from kneegrade.progress import Item, Progress

_LOG_SECONDS = 30


class ShownProgress(Progress):
    """Shows progress to whoever ran the command."""

    def track(self, items: Iterable[Item], what: str, total: int) -> Iterable[Item]:
        """Pass `items` through while showing how many of `total` are done."""
        return (_with_bar if sys.stderr.isatty() else _with_lines)(items, what, total)

    def say(self, message: str) -> None:
        """Show one line."""
        print(message, file=sys.stderr, flush=True)


def _with_bar(items: Iterable[Item], what: str, total: int) -> Iterator[Item]:
    from rich import console, progress

    with progress.Progress(
        *progress.Progress.get_default_columns(),
        progress.MofNCompleteColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        yield from bar.track(items, total, description=what)


def _with_lines(items: Iterable[Item], what: str, total: int) -> Iterator[Item]:
    shown_at = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - shown_at > _LOG_SECONDS:
            print(f"{what}: {done} of {total}", file=sys.stderr, flush=True)
            shown_at = time.monotonic()
        yield item
