"""The colours of every picture. Arteries are cool colours, so that warm ones always mean a lesion."""

from angionode_coronary.arteries import Artery
from angionode_coronary.result import Lesion

Colour = tuple[int, int, int]

GROUND, CARD, RULE, BLACK = (14, 16, 20), (27, 31, 38), (62, 68, 78), (0, 0, 0)
TEXT, DIM = (240, 242, 245), (160, 167, 178)
SEVERE, MODERATE, MILD, SUSPECTED = (255, 72, 72), (255, 159, 46), (247, 226, 96), (214, 214, 226)
READ, UNREAD, RULER = (74, 190, 140), (88, 93, 103), (190, 255, 120)
WARNING = (255, 214, 140)
"""For words on what was not read."""
EDGE, REFERENCE = (255, 232, 110), (80, 200, 255)
"""A lumen's measured walls, and those that it would have if it were healthy."""
GRADES = ((70, SEVERE, "70% or more"), (50, MODERATE, "50-69%"), (0, MILD, "under 50%"))
"""The least percent of each grade, as cardiologists customarily divide them."""

ARTERY_COLOURS = {
    Artery.LEFT_MAIN: (235, 235, 255),
    Artery.LAD: (50, 205, 255),
    Artery.CIRCUMFLEX: (190, 130, 255),
    Artery.DIAGONAL: (90, 230, 160),
    Artery.MARGINAL: (255, 150, 225),
    Artery.RCA: (40, 225, 205),
    Artery.RIGHT_BRANCH: (120, 160, 255),
    Artery.OTHER: (200, 204, 212),
}


def severity_colour(lesion: Lesion) -> Colour:
    if lesion.occlusion:
        return SEVERE
    return SUSPECTED if lesion.percent is None else next(c for least, c, _ in GRADES if lesion.percent >= least)
