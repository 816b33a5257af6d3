"""Reasons not to read a run. A confident report on a balloon or a leg is the worst thing that the node can send."""

import re

import cv2
import numpy as np

from angionode.plugin import Run
from angionode_coronary.images import Image
from angionode_coronary.parameters import GATE

_TRUNK = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))

NO_INJECTION = "no injection: no frame shows a contrast-filled coronary artery"
NOT_CORONARY = "not coronary: the picture shows contrast in a chamber or other anatomy, but no filled coronary artery"

# Only parts that rule a coronary run out. Labs leave CHEST, AORTA or a local word on coronary runs too.
_OTHER_PARTS = re.compile(
    r"\b(BRAIN|HEAD|SKULL|CEREBR\w*|CIRCLEOFWILLIS|NECK|CAROTID\w*|ABDOMEN\w*|LIVER|KIDNEY|RENAL|PELVIS|ILIAC\w*|HIP"
    r"|LEG|THIGH|KNEE|CALF|ANKLE|FOOT|HAND|EXTREMITY|[CTL]?SPINE)\b"
)


def header_objection(run: Run) -> str | None:
    if found := _OTHER_PARTS.search((run.body_part or "").upper()):
        return f"not coronary: the header gives the body part as {found[1]}"
    return None


def picture_objection(filled: float, contrast: float, vessels: Image, field: Image) -> str | None:
    """Why a frame is not to be read; None if it is.

    `filled` and `contrast` are the anatomy network's log-odds of a filled coronary artery, and of contrast in anything.
    There must also be a trunk in the mask `vessels`: wires and capillaries have none.
    """
    trunk = cv2.morphologyEx(vessels.view(np.uint8), cv2.MORPH_OPEN, _TRUNK)
    if any(filled >= log_odds and trunk.sum() >= share * field.sum() for log_odds, share in GATE.bars):
        return None
    return NOT_CORONARY if contrast > GATE.contrast else NO_INJECTION
