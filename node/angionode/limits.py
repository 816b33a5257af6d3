"""Bounds on input, set above real use and checked before anything large is allocated."""

from angionode.errors import InputError

FRAMES = 3000
SIDE = 4096
SMALLEST_SIDE = 64
FILE_BYTES = 8 * 2**30
HEADER_BYTES = 32 * 2**20
FRAGMENTS = 500_000
NESTING = 16
SEQUENCE_ITEMS = 50_000
ELEMENTS = 200_000
PIXEL_ASPECT = 8
ZIP_DIRECTORY_BYTES = 16 * 2**20
ZIP_RATIO, ZIP_FREE_BYTES = 100, 256 * 2**20
"""A zip may unpack to this many times its own size, or to this many bytes, whichever is more."""


def check(what: str, value: int, limit: int) -> None:
    """Raise InputError if `value` is over `limit`. `what` is the plural noun that the message uses."""
    if value > limit:
        raise InputError(f"{value:,} {what} is past the limit of {limit:,}")


def check_shape(rows: int, columns: int) -> None:
    """Raise InputError if a frame is too large or too small."""
    check("pixels on a side", max(rows, columns), SIDE)
    if min(rows, columns) < SMALLEST_SIDE:
        raise InputError(f"{min(rows, columns)} pixels on a side is under the limit of {SMALLEST_SIDE}")
