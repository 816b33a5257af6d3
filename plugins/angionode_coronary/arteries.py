"""The arteries: a coarser naming than the SYNTAX segments, which every vessel pixel and every lesion has."""

from enum import IntEnum
from typing import Literal


class Artery(IntEnum):
    """The values are those of arteries.png."""

    LEFT_MAIN = 1
    LAD = 2
    CIRCUMFLEX = 3
    DIAGONAL = 4
    MARGINAL = 5
    """Also the intermediate artery and the left posterolateral branches."""
    RCA = 6
    RIGHT_BRANCH = 7
    """The right PDA and the right posterolateral branches."""
    OTHER = 8

    @property
    def label(self) -> str:
        """Its name in result.json and on pictures."""
        return _LABELS[self]

    @property
    def side(self) -> Literal["left", "right"] | None:
        return None if self is Artery.OTHER else "right" if self >= Artery.RCA else "left"


_LABELS = dict(
    zip(
        Artery,
        ("left main", "LAD", "circumflex", "diagonal", "marginal", "RCA", "right PDA or PL", "other branch"),
        strict=True,
    )
)

SEGMENTS_OF = {
    Artery.LEFT_MAIN: ("5",),
    Artery.LAD: ("6", "7", "8"),
    Artery.CIRCUMFLEX: ("11", "13"),
    Artery.DIAGONAL: ("9", "9a", "10", "10a"),
    Artery.MARGINAL: ("12", "12a", "12b", "14", "14a", "14b", "15"),
    Artery.RCA: ("1", "2", "3"),
    Artery.RIGHT_BRANCH: ("4", "16", "16a", "16b", "16c"),
    Artery.OTHER: (),
}
"""Each artery's SYNTAX ids, from the ostium outwards."""

ARTERY_OF = {segment: artery for artery, segments in SEGMENTS_OF.items() for segment in segments}
TRUNKS = (Artery.LEFT_MAIN, Artery.LAD, Artery.CIRCUMFLEX, Artery.RCA)
