"""The SYNTAX segments as data: names, codes, colours and the graph that joins them."""

from dataclasses import dataclass
from typing import Literal

Side = Literal["left", "right"]


@dataclass(frozen=True)
class Segment:
    """`label` is ARCADE's category id. A segment may leave any of its `parents`, the usual one first."""

    label: int
    id: str
    name: str
    parents: tuple[str, ...]
    colour: str
    snomed: str
    meaning: str

    @property
    def rgb(self) -> tuple[int, int, int]:
        red, green, blue = bytes.fromhex(self.colour[1:])
        return red, green, blue

    @property
    def artery(self) -> Side:
        return "right" if self.id in _RIGHT else "left"


_RIGHT = {"1", "2", "3", "4", "16", "16a", "16b", "16c"}
_LAD = "Left Anterior Descending Coronary Artery"

# Parents come before their children. 9a and 10a have no SNOMED CT concept and carry that of their artery.
# fmt: off
SEGMENTS = (
    Segment(1, "1", "proximal RCA", (), "#e6194b", "91083009", "Proximal Right Coronary Artery"),
    Segment(2, "2", "mid RCA", ("1",), "#ffe119", "450960006", "Mid Right Coronary Artery"),
    Segment(3, "3", "distal RCA", ("2",), "#3cb44b", "41879009", "Distal Right Coronary Artery"),
    Segment(4, "4", "right PDA", ("3", "16"), "#42d4f4", "53655008", "Posterior Descending Right Coronary Artery"),
    Segment(20, "16", "right posterolateral", ("3", "4"), "#f032e6", "12800002", "Right posterior AV Coronary Artery"),
    Segment(21, "16a", "1st right PL branch", ("16",), "#ff9040", "91761002",
            "1st Right posterolateral Coronary Artery"),
    Segment(22, "16b", "2nd right PL branch", ("16",), "#6080ff", "91762009",
            "2nd Right posterolateral Coronary Artery"),
    Segment(23, "16c", "3rd right PL branch", ("16",), "#c0ffb0", "91763004",
            "3rd Right posterolateral Coronary Artery"),
    Segment(5, "5", "left main", (), "#ff3030", "3227004", "Left Main Coronary Artery"),
    Segment(6, "6", "proximal LAD", ("5",), "#ffd000", "68787002", f"Proximal {_LAD}"),
    Segment(7, "7", "mid LAD", ("6",), "#20c040", "91748002", f"Mid {_LAD}"),
    Segment(8, "8", "distal LAD", ("7",), "#30d0ff", "36672000", f"Distal {_LAD}"),
    Segment(9, "9", "1st diagonal", ("6", "7"), "#ff50e0", "91750005", "1st Diagonal Coronary Artery"),
    Segment(10, "9a", "additional 1st diagonal", ("7", "6"), "#ff8c1a", "59438005", _LAD),
    Segment(11, "10", "2nd diagonal", ("7", "8"), "#b090ff", "91751009", "2nd Diagonal Coronary Artery"),
    Segment(12, "10a", "additional 2nd diagonal", ("8",), "#fffac8", "59438005", _LAD),
    Segment(13, "11", "proximal circumflex", ("5",), "#4070ff", "52433000", "Proximal Circumflex Coronary Artery"),
    Segment(14, "12", "intermediate", ("5", "11", "6"), "#aaffc3", "244252004", "Intermediate Artery (Ramus)"),
    Segment(16, "13", "distal circumflex", ("11",), "#00b0a0", "6511003", "Distal Circumflex Coronary Artery"),
    Segment(15, "12a", "1st marginal", ("11", "13"), "#bfef45", "91754001", "1st Marginal Coronary Artery"),
    Segment(24, "12b", "2nd marginal", ("11", "13"), "#fabed4", "91755000", "2nd Marginal Coronary Artery"),
    Segment(17, "14", "left posterolateral", ("13", "11"), "#b040e0", "57823005",
            "Left Posterolateral Circumflex Coronary Artery"),
    Segment(18, "14a", "2nd left posterolateral", ("13",), "#c08040", "91758003",
            "2nd Left Posterolateral Coronary Artery"),
    Segment(25, "14b", "3rd left posterolateral", ("13",), "#ffd8b1", "91759006",
            "3rd Left Posterolateral Coronary Artery"),
    Segment(19, "15", "left PDA", ("13",), "#a0a000", "91760001",
            "Left Posterior Descending Circumflex Coronary Artery"),
)
# fmt: on

BY_ID = {segment.id: segment for segment in SEGMENTS}
BY_LABEL = {segment.label: segment for segment in SEGMENTS}
CLASSES = len(SEGMENTS) + 1
"""The segments, and 0 for a pixel that has no name."""

MAIN: dict[Side, tuple[str, ...]] = {"right": ("1", "2", "3"), "left": ("5", "6", "7", "8", "11", "13")}
"""What every heart has, whatever its dominance."""

LOOK_ALIKES = (("9", "9a", "10", "10a"), ("12a", "12b"), ("16a", "16b", "16c"))
"""Branches that differ only in where they leave their artery, from the ostium outwards."""

COUNTERPARTS = (("4", "15"), ("16", "14"))
"""The same vessel of the inferior wall, as it is called under right and under left dominance."""
