"""AVI and MP4 videos, decoded by OpenCV."""

import threading
import weakref
from typing import Any, BinaryIO

import cv2
from numpy.typing import NDArray

from angionode import limits
from angionode.errors import InputError
from angionode.files import File, descriptor_path, open_seekable, size_of
from angionode.grid import Grid
from angionode.recent import RecentFrames
from angionode.run import Run, plausible_rate

_UNKNOWN_LENGTHS = (0, 0xFFFFFFFF)  # a writer that could not go back to fill them in


def _is_cut_short(stream: BinaryIO, size: int) -> bool:
    """Whether the container's outermost parts run past the end of the file.

    Its count of frames cannot tell: a video that was trimmed without re-encoding counts frames that it never shows.
    """
    position = 0
    for _ in range(limits.FRAGMENTS):
        stream.seek(position)
        start = stream.read(16)
        riff = start[:4] == b"RIFF"
        length = int.from_bytes(start[4:8], "little") if riff else int.from_bytes(start[:4], "big")
        if len(start) < 8 or length in _UNKNOWN_LENGTHS or not (riff or start[4:8].isalnum()):
            break
        position += length + 8 if riff else int.from_bytes(start[8:], "big") if length == 1 else length
    return position > size


def _capture(stream: BinaryIO) -> cv2.VideoCapture:
    capture = cv2.VideoCapture(descriptor_path(stream), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise InputError("the video cannot be decoded: it is damaged or in an unknown codec")
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # the default differs between releases
    return capture


def _count_frames(capture: cv2.VideoCapture) -> int:
    count = 0
    while capture.grab():
        count += 1
        limits.check("frames", count, limits.FRAMES)
    if count == 0 or any(capture.grab() for _ in range(limits.FRAMES)):
        raise InputError(f"the video is damaged: frame {count + 1} cannot be decoded")
    return count


class VideoFrames:
    """Reads forwards only, since seeking in a compressed video may land on another frame."""

    in_order = True

    def __init__(self, file: File) -> None:
        self._stream = open_seekable(file)
        weakref.finalize(self, self._stream.close)
        if _is_cut_short(self._stream, size_of(file)):
            raise InputError("the video is truncated: it ends before its container says")
        self._capture = _capture(self._stream)
        self.shape = int(self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT)), int(self._capture.get(cv2.CAP_PROP_FRAME_WIDTH))
        limits.check_shape(*self.shape)
        self.rate = plausible_rate(self._capture.get(cv2.CAP_PROP_FPS))
        sides = self._capture.get(cv2.CAP_PROP_SAR_DEN), self._capture.get(cv2.CAP_PROP_SAR_NUM)
        turned = self._capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90
        aspect = (sides[0] / sides[1]) ** (-1 if turned else 1) if min(sides) > 0 else 1.0
        self.grid = Grid.for_pixels(self.shape, aspect)
        self._count = self._next = _count_frames(self._capture)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> NDArray[Any]:
        index = range(self._count)[index]
        with self._lock:
            if index < self._next:
                self._capture, self._next = _capture(self._stream), 0
            for _ in range(index - self._next):
                self._capture.grab()
            decoded, frame = self._capture.read()
            self._next = index + 1
        if not decoded or frame.shape[:2] != self.shape:
            raise InputError(f"frame {index + 1} of the video cannot be decoded")
        return self.grid.frame_from_stored(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY))


def open_video(file: File) -> Run:
    """A video as a run. Every frame is decoded once, to count them."""
    frames = VideoFrames(file)
    return Run(RecentFrames(frames), frames.grid.shape, frame_rate=frames.rate, stored_shape=frames.shape)
