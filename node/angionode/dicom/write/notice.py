"""The research notice on every overlay."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from angionode import about


def with_notice(picture: NDArray[Any], maker: str) -> NDArray[Any]:
    """Add a strip under the picture that says who made it and that it is for research."""
    width = picture.shape[1]
    line_height = max(width // 36, 14)
    strip = np.zeros((2 * line_height + 8, width, 3), np.uint8)
    for row, (line, colour) in enumerate(((about.NOTICE, (255, 210, 0)), (maker, (190, 190, 190))), 1):
        natural_width = cv2.getTextSize(line, cv2.FONT_HERSHEY_SIMPLEX, 1, 1)[0][0]
        scale = min(line_height / 36, (width - 12) / natural_width)
        cv2.putText(strip, line, (6, row * line_height), cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA)
    return np.vstack([picture, strip])
