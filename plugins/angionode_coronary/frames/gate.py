"""Reasons not to read a run. A confident report on a balloon or a leg is the worst thing that the node can send."""

import re

import cv2
import numpy as np

from angionode.plugin import Run
from angionode_coronary.images import Image

FILLED_LOG_ODDS = 4.0
"""Label smoothing holds real arteries near 5.3, so this is no small demand, yet nearly all of them meet it."""
LEAST_VESSEL_SHARE, LEAST_TRUNK_SHARE = 0.004, 0.007
_TRUNK = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))

NO_INJECTION = "no injection: no frame shows a contrast-filled coronary artery"
NOT_CORONARY = "not coronary: the picture shows no filled coronary artery, but a puff, a device or other anatomy"

# Only parts that rule a coronary run out. Labs leave CHEST, AORTA or a local word on coronary runs too.
_OTHER_PARTS = re.compile(
    r"\b(BRAIN|HEAD|SKULL|CEREBR\w*|CIRCLEOFWILLIS|NECK|CAROTID\w*|ABDOMEN\w*|LIVER|KIDNEY|RENAL|PELVIS|ILIAC\w*|HIP"
    r"|LEG|THIGH|KNEE|CALF|ANKLE|FOOT|HAND|EXTREMITY|[CTL]?SPINE)\b"
)


def header_objection(run: Run) -> str | None:
    if found := _OTHER_PARTS.search((run.body_part or "").upper()):
        return f"not coronary: the header gives the body part as {found[1]}"
    return None


def picture_objection(filled_log_odds: float, vessels: Image, field: Image) -> str | None:
    """The network must be sure, and there must be a trunk: wires, capillaries and first puffs have too little."""
    trunk = cv2.morphologyEx(vessels.view(np.uint8), cv2.MORPH_OPEN, _TRUNK)
    if filled_log_odds >= FILLED_LOG_ODDS and trunk.sum() >= LEAST_TRUNK_SHARE * field.sum():
        return None
    return NO_INJECTION if vessels.sum() < LEAST_VESSEL_SHARE * field.sum() else NOT_CORONARY
