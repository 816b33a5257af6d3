"""A frame as the models see it: square, 512 pixels, 8 bits, with its border painted out."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from angionode.plugin import field_of_view
from angionode_coronary.images import WORKING_SIZE, Image, local_contrast, resize


@dataclass(frozen=True, eq=False)
class WorkingFrame:
    """The source frame, of `source_shape`, fills the top left `used` rows and columns of `image`."""

    image: Image
    field: Image
    source_shape: tuple[int, int]
    used: tuple[int, int]

    @property
    def scale(self) -> float:
        """Source pixels in one working pixel."""
        return max(self.source_shape) / WORKING_SIZE

    @cached_property
    def contrast(self) -> Image:
        return local_contrast(self.image)

    def mask_to_source(self, mask: Image) -> Image:
        """Resample a boolean mask smoothly, so that an enlarged one has no steps."""
        return resize(mask[: self.used[0], : self.used[1]].astype(np.uint8) * 255, self.source_shape) > 127

    def labels_to_source(self, labels: Image) -> Image:
        used = labels[: self.used[0], : self.used[1]]
        if used.shape == self.source_shape:
            return used
        near = np.where(used > 0, used, cv2.dilate(used, np.ones((3, 3), np.uint8)))
        near = cv2.resize(near, self.source_shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return near * self.mask_to_source(labels > 0)


def to_bytes(frame: Image, field: Image) -> Image:
    """8-bit frames as they are; deeper ones windowed to what the field holds."""
    if frame.dtype == np.uint8:
        return frame
    low, high = np.percentile(frame[::3, ::3][field[::3, ::3]], (0.01, 99.9))
    low = max(low - 0.15 * (high - low), 0)
    return np.clip((frame.astype(np.float32) - low) * (245 / max(high - low, 1)) + 0.5, 0, 255).astype(np.uint8)


def without_border(image: Image, field: Image) -> Image:
    """Continue the picture smoothly past its field, so that the border is no edge and no dark object."""
    if field.all():
        return image
    hole = (resize((~field).astype(np.uint8) * 255, (64, 64)) > 0).astype(np.uint8)
    smooth = cv2.blur(cv2.inpaint(resize(image, (64, 64)), hole, 2, cv2.INPAINT_NS), (3, 3))
    return np.where(field, image, resize(smooth, image.shape))


def working_frame(frame: Image, field: Image | None = None) -> WorkingFrame:
    field = field_of_view(frame) if field is None else field
    rows, columns = (max(round(n * WORKING_SIZE / max(frame.shape)), 1) for n in frame.shape)
    padding = ((0, WORKING_SIZE - rows), (0, WORKING_SIZE - columns))
    image = np.pad(resize(to_bytes(frame, field), (rows, columns)), padding)
    inside = np.pad(resize(field.astype(np.uint8) * 255, (rows, columns)) > 250, padding)
    return WorkingFrame(without_border(image, inside), inside, (frame.shape[0], frame.shape[1]), (rows, columns))
