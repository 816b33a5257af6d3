"""Keeping the frames that were last decoded, since an analysis comes back to its samples and key frames."""

import threading
from collections import OrderedDict
from typing import Any

from numpy.typing import NDArray

from angionode.run import Frames

KEPT_BYTES = 32 * 2**20
"""All of a usual run at 512 pixels, and a third of one at 1024."""


class RecentFrames:
    """The same frames as `frames`. Each caller gets an array of its own, which it may change."""

    def __init__(self, frames: Frames) -> None:
        self._frames, self._lock = frames, threading.Lock()
        self._kept: OrderedDict[int, NDArray[Any]] = OrderedDict()
        self.in_order = getattr(frames, "in_order", False)

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: int) -> NDArray[Any]:
        index = range(len(self))[index]
        if (frame := self._kept.get(index)) is None:
            frame = self._frames[index]
        with self._lock:
            self._kept[index] = frame
            self._kept.move_to_end(index)
            while len(self._kept) * frame.nbytes > KEPT_BYTES:
                self._kept.popitem(last=False)
        return frame.copy()
