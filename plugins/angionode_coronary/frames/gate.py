"""Reasons not to read a run. A confident report on a balloon or a leg is the worst thing that the node can send."""

import re

from angionode.plugin import Run
from angionode_coronary.images import Image

FILLED_LOG_ODDS = 0.0
LEAST_VESSEL_SHARE = 0.004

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


def picture_objection(filled_log_odds: float, vessels: Image) -> str | None:
    if vessels.mean() < LEAST_VESSEL_SHARE:
        return NO_INJECTION
    return NOT_CORONARY if filled_log_odds < FILLED_LOG_ODDS else None
