"""Results as Markdown tables."""

from collections.abc import Iterable, Sequence

import numpy as np


def mean_and_sd(values: Sequence[float], digits: int = 3) -> str:
    return f"{np.mean(values):.{digits}f} ± {np.std(values):.{digits}f}"


def share(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)}"


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row] for row in (columns, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells]
    print(f"\n{title}\n", *lines, sep="\n", flush=True)


def percent_of(outcomes: Sequence[bool]) -> str:
    """Such as "75% (3 of 4)"."""
    return f"{np.mean(outcomes):.0%} ({share(outcomes)})" if outcomes else "none"
