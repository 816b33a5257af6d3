"""Text on pictures."""

import cv2

from angionode_coronary.images import Image

Colour = tuple[int, int, int]
FONT, SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.45


def text_size(text: str) -> tuple[int, int]:
    width, height = cv2.getTextSize(text, FONT, SCALE, 1)[0]
    return width, height


def write(picture: Image, text: str, bottom_left: tuple[int, int], colour: Colour) -> None:
    cv2.putText(picture, text, bottom_left, FONT, SCALE, colour, 1, cv2.LINE_AA)
