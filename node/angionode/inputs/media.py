"""Stills and videos."""

import threading
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from angionode import limits
from angionode.errors import InputError
from angionode.run import Run


def open_still(path: Path) -> Run:
    try:
        with Image.open(path, formats=("PNG", "JPEG")) as picture:
            limits.check_shape(picture.height, picture.width)
            frame = np.asarray(picture if picture.mode == "I;16" else picture.convert("L"))
            return Run([frame], (picture.height, picture.width))
    except Image.DecompressionBombError:
        raise InputError(f"the picture is past the limit of {limits.SIDE:,} pixels on a side") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"the picture cannot be decoded: {error}") from None


def _capture(path: Path) -> cv2.VideoCapture:
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise InputError("the video cannot be decoded: it is damaged or in an unknown codec")
    return capture


class VideoFrames:
    """Reads forwards only, since seeking in a compressed video may land on another frame."""

    in_order = True

    def __init__(self, path: Path, count: int) -> None:
        self._path, self._count = path, count
        self._capture, self._next = _capture(path), 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> NDArray[Any]:
        index = range(self._count)[index]
        with self._lock:
            if index < self._next:
                self._capture, self._next = _capture(self._path), 0
            for _ in range(index - self._next):
                self._capture.grab()
            decoded, frame = self._capture.read()
            self._next = index + 1
        if not decoded:
            raise InputError(f"frame {index + 1} of the video cannot be decoded")
        return cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)


def open_video(path: Path) -> Run:
    capture = _capture(path)
    rows, columns, stated = (
        int(capture.get(key)) for key in (cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_COUNT)
    )
    limits.check_shape(rows, columns)
    limits.check("frames", stated, limits.FRAMES)
    count = 0
    while capture.grab():
        count += 1
        limits.check("frames", count, limits.FRAMES)
    # A container's own count is an estimate, good to a frame or two.
    if count == 0 or count < stated - 2:
        raise InputError(f"the video is truncated: {count} of its {stated} frames can be decoded")
    rate = capture.get(cv2.CAP_PROP_FPS)
    return Run(VideoFrames(path, count), (rows, columns), frame_rate=rate if 0.5 <= rate <= 120 else None)
