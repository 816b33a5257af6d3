"""The drawn study's three views. Points are (x, y) and widths are pixels, on frames of 512 at 0.24 mm a pixel."""

from dataclasses import dataclass

MM_PER_PIXEL = 0.24
CATHETER_WIDTH = 2 / MM_PER_PIXEL
"""Six French."""
Points = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Vessel:
    """A course through `points`, which starts on an earlier vessel of its view, with its width at both ends."""

    points: Points
    widths: tuple[float, float]
    twigs: int = 3


@dataclass(frozen=True)
class Stenosis:
    """The view's vessel of this index narrows by `percent` near `point`, over about `length`."""

    vessel: int
    point: tuple[float, float]
    percent: float
    length: float = 44


@dataclass(frozen=True)
class View:
    """`angles` are LAO and cranial. `spine` is its column, and `diaphragm` the top of its dome."""

    angles: tuple[float, float]
    catheter: Points
    vessels: tuple[Vessel, ...]
    stenoses: tuple[Stenosis, ...]
    spine: float
    diaphragm: tuple[float, float]


# fmt: off
CRANIAL = View(
    (-10, 35),
    ((30, -20), (14, 60), (16, 140), (42, 166), (70, 140), (88, 118)),
    (
        Vessel(((84, 122), (112, 104), (150, 100), (172, 106)), (19, 17), 0),
        Vessel(((166, 104), (205, 124), (243, 158), (272, 205), (290, 262), (312, 318), (326, 372), (352, 425),
                (372, 462), (356, 492)), (15.5, 5), 5),
        Vessel(((168, 104), (184, 76), (214, 58), (262, 62), (318, 84), (372, 104), (424, 146), (458, 200)), (12, 4)),
        Vessel(((232, 147), (280, 152), (326, 180), (368, 214), (398, 262), (438, 318), (456, 362)), (9, 3.2)),
        Vessel(((291, 266), (326, 284), (356, 322), (394, 358), (416, 408)), (6.5, 2.6), 2),
        Vessel(((238, 153), (222, 190), (200, 236), (176, 286), (164, 330)), (5.5, 2), 4),
        Vessel(((293, 276), (268, 300), (248, 338), (234, 378)), (4, 1.8), 3),
        Vessel(((312, 318), (292, 350), (280, 396)), (3.2, 1.6), 2),
        Vessel(((190, 70), (168, 108), (146, 160), (120, 214), (104, 268)), (7, 3), 2),
    ),
    (Stenosis(1, (281, 232), 80, 40),),
    spine=70,
    diaphragm=(270, 300),
)
CAUDAL = View(
    (-25, -25),
    ((44, -20), (20, 50), (18, 124), (44, 150), (76, 130), (98, 112)),
    (
        Vessel(((94, 114), (120, 104), (146, 108), (162, 118)), (19, 17), 0),
        Vessel(((156, 113), (196, 100), (250, 102), (306, 116), (358, 140), (408, 180), (446, 238), (466, 300),
                (462, 352)), (15, 4.5), 4),
        Vessel(((158, 115), (166, 156), (170, 204), (166, 256), (170, 312), (190, 370), (226, 420), (262, 448)),
               (14.5, 5)),
        Vessel(((170, 200), (208, 228), (254, 262), (292, 308), (340, 346), (384, 396), (412, 420)), (10, 3.4), 4),
        Vessel(((169, 304), (204, 326), (244, 366), (292, 402), (330, 444)), (7, 2.8)),
        Vessel(((246, 102), (286, 134), (330, 176), (366, 230), (402, 280)), (7, 2.6)),
        Vessel(((226, 100), (236, 140), (252, 180), (262, 214)), (3.6, 1.6), 2),
        Vessel(((168, 176), (138, 200), (116, 244), (108, 286)), (3.6, 1.8), 1),
    ),
    (Stenosis(1, (300, 114), 70),),
    spine=20,
    diaphragm=(190, 450),
)
RIGHT = View(
    (30, 0),
    ((318, -20), (312, 40), (298, 96), (274, 124), (248, 120)),
    (
        Vessel(((254, 122), (212, 108), (164, 124), (128, 170), (110, 232), (112, 298), (140, 358), (196, 392),
                (258, 388), (300, 372)), (15, 11), 3),
        Vessel(((294, 374), (322, 346), (362, 340), (406, 354), (448, 376)), (8.5, 3.4), 4),
        Vessel(((290, 376), (324, 398), (366, 422), (408, 440), (446, 464)), (8, 3), 4),
        Vessel(((111, 226), (142, 246), (170, 284), (204, 308), (228, 342)), (5, 2.2)),
        Vessel(((114, 306), (92, 342), (98, 392), (126, 440)), (5, 2.2), 2),
        Vessel(((204, 108), (194, 80), (166, 62), (138, 66)), (4, 1.8), 2),
        Vessel(((170, 120), (196, 150), (236, 172), (276, 176)), (3.4, 1.6), 1),
    ),
    (Stenosis(0, (112, 268), 42, 50),),
    spine=372,
    diaphragm=(60, 410),
)
# fmt: on
VIEWS = (CRANIAL, CAUDAL, RIGHT)
