"""Bounds on input, set above real use and checked before anything large is allocated."""

from angionode.errors import InputError

FRAMES = 3000
SIDE = 4096
SMALLEST_SIDE = 64
FILE_BYTES = 8 * 2**30
HEADER_BYTES = 32 * 2**20
FRAGMENTS = 500_000
NESTING = 16


def check(what: str, value: int, limit: int) -> None:
    if value > limit:
        raise InputError(f"{value:,} {what} is past the limit of {limit:,}")


def check_shape(rows: int, columns: int) -> None:
    check("pixels on a side", max(rows, columns), SIDE)
    if min(rows, columns) < SMALLEST_SIDE:
        raise InputError(f"{min(rows, columns)} pixels on a side is under the limit of {SMALLEST_SIDE}")
