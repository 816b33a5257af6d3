"""Progress bars for long work, on standard error."""

import sys
from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

T = TypeVar("T")


def progress_bar() -> Progress:
    """A bar that shows only on a terminal and leaves nothing behind."""
    console = Console(stderr=True)
    return Progress(
        *Progress.get_default_columns(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    )


def track(items: Sequence[T], description: str) -> Iterator[T]:
    """Yield the items under a progress bar."""
    with progress_bar() as bar:
        yield from bar.track(items, description=description)
