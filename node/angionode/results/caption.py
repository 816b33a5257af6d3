"""The strip under every picture: whose it is, who made it, and that it is for research."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from angionode import about
from angionode.lettering import draw_text, wrap_text
from angionode.provenance import Provenance

LEAST_WIDTH, SIZE, LINE, MARGIN = 400, 14, 19, 8
WHITE, YELLOW, GREY = (240, 242, 245), (255, 210, 0), (160, 167, 178)


def describe_study(source: Provenance) -> list[str]:
    """The patient's ID and the study's date, where the header has them. The name is never drawn."""
    return [
        *([f"Patient {source.patient_id}"] if source.patient_id else []),
        *([f"study of {source.study_date}"] if source.study_date else []),
    ]


def describe_run(source: Provenance) -> list[str]:
    """The series, instance, time and view, where the header has them."""
    numbers = (("series", source.series_number), ("instance", source.instance_number))
    return [
        *(f"{name} {n}" for name, n in numbers if n is not None),
        *filter(None, (source.acquired[11:], source.view)),
    ]


def with_caption(picture: NDArray[Any], subject: list[str], maker: str) -> NDArray[Any]:
    """An 8-bit RGB picture with the strip beneath it. A narrow picture is padded, so that the words fit."""
    width = max(picture.shape[1], LEAST_WIDTH)
    texts = ((", ".join(subject), WHITE), (about.NOTICE, YELLOW), (maker, GREY))
    lines = [(line, colour) for text, colour in texts for line in wrap_text(text, SIZE, width - 2 * MARGIN)]
    whole = np.zeros((len(picture) + LINE * len(lines) + 2 * MARGIN, width, 3), np.uint8)
    whole[: len(picture), : picture.shape[1]] = picture
    for row, (line, colour) in enumerate(lines):
        draw_text(whole, line, (MARGIN, len(picture) + MARGIN + row * LINE), SIZE, colour)
    return whole
