"""A frame as the models see it: cropped to its field, square, 512 pixels, 8 bits, and with no border or graphics."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from angionode.plugin import field_of_view
from angionode_coronary.graphics import painted_out
from angionode_coronary.images import WORKING_SIZE, Image, local_contrast, resize

NEARLY_ALL = 0.85
"""A field that spans this share of the frame is not worth cropping to."""
SMALL_FIELD = 0.7
"""A frame of the working size needs no resampling, so it is cropped only to a field that spans less than this."""
ALL_BUT = 0.95
"""A picture of this share of the working size is padded to it, since resampling would only blur it."""
FEWEST_LEVELS = 100


@dataclass(frozen=True, eq=False)
class WorkingFrame:
    """A frame at the models' size.

    Attributes:
        image: 8-bit, 512 by 512.
        field: Which of its pixels show the patient.
        source_shape: The rows and columns of the run's frames.
        window: The rows and columns of the source frame that it shows.
        used: How many of its rows and columns that window fills, from the top left.
    """

    image: Image
    field: Image
    source_shape: tuple[int, int]
    window: tuple[slice, slice]
    used: tuple[int, int]

    @property
    def _window_shape(self) -> tuple[int, int]:
        rows, columns = self.window
        return rows.stop - rows.start, columns.stop - columns.start

    @property
    def scale(self) -> float:
        """Source pixels in one working pixel. It converts lengths; points also need the window's corner."""
        return max(self._window_shape) / max(self.used)

    @property
    def corner(self) -> Image:
        """The (x, y) in the source frame of the window's top left pixel."""
        return np.array([self.window[1].start, self.window[0].start])

    @cached_property
    def contrast(self) -> Image:
        return local_contrast(self.image)

    def points_to_source(self, points: Image) -> Image:
        """Convert (x, y) points, of shape (..., 2), from the working frame to the source frame."""
        return (np.asarray(points) + 0.5) * self.scale - 0.5 + self.corner

    def from_source(self, picture: Image) -> Image:
        """Bring a grey picture or a boolean mask of the source's size to the working frame."""
        if picture.dtype == bool:
            return _fitted(picture[self.window].astype(np.uint8) * 255, self.used) > 127
        return _fitted(picture[self.window], self.used)

    def _placed(self, part: Image) -> Image:
        whole = np.zeros(self.source_shape, part.dtype)
        whole[self.window] = part
        return whole

    def mask_to_source(self, mask: Image) -> Image:
        """Bring a boolean mask to the source's size. It is resampled smoothly, so an enlarged one has no steps."""
        used = mask[: self.used[0], : self.used[1]]
        return self._placed(resize(used.astype(np.uint8) * 255, self._window_shape) > 127)

    def labels_to_source(self, labels: Image) -> Image:
        """Bring a picture of 8-bit labels, with 0 for none, to the source's size."""
        used = labels[: self.used[0], : self.used[1]]
        if used.shape == self._window_shape:
            return self._placed(used)
        near = np.where(used > 0, used, cv2.dilate(used, np.ones((3, 3), np.uint8)))
        near = cv2.resize(near, self._window_shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return self._placed(near) * self.mask_to_source(labels > 0)


def _fitted(part: Image, used: tuple[int, int]) -> Image:
    return np.pad(resize(part, used), ((0, WORKING_SIZE - used[0]), (0, WORKING_SIZE - used[1])))


def field_window(field: Image) -> tuple[slice, slice]:
    """The rows and columns of a frame that are worth analysing: a square round its field, or all of them."""
    left, top, width, height = cv2.boundingRect(field.view(np.uint8))
    extent, longer = max(width, height), max(field.shape)
    if extent == 0 or extent >= (SMALL_FIELD if field.shape == (WORKING_SIZE,) * 2 else NEARLY_ALL) * longer:
        return slice(0, field.shape[0]), slice(0, field.shape[1])
    # A picture between bars is taken with its own border, and one of about the working size is not resampled.
    side = next((n for n in (WORKING_SIZE, min(field.shape)) if NEARLY_ALL * n <= extent <= n), extent)

    def span(start: int, length: int, available: int) -> slice:
        first = max(available - side, 0) // 2  # bars are mostly of equal width
        if not first <= start <= first + side - length:
            first = int(np.clip(start + (length - side) // 2, 0, max(available - side, 0)))
        return slice(first, min(first + side, available))

    return span(top, height, field.shape[0]), span(left, width, field.shape[1])


def field_extent(field: Image) -> int:
    """The longer side of `field_window`, which becomes the working size."""
    return max(span.stop - span.start for span in field_window(field))


def to_bytes(frame: Image, field: Image) -> Image:
    """8-bit frames as they are. Deeper ones lose their low bits or, if that leaves few grey levels, are windowed."""
    if frame.dtype == np.uint8:
        return frame
    low, high = np.percentile(frame[::3, ::3][field[::3, ::3]], (0.01, 99.9))
    shift = max(int(frame.max()).bit_length() - 8, 0)
    if frame.dtype.kind == "u" and high - low >= FEWEST_LEVELS << shift:  # so a deeper copy reads as its original
        return (frame >> shift).astype(np.uint8)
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
    """Prepare a grey frame of any size and depth for the models. Without `field`, it is found from the frame.

    Bars and a viewer's window are cropped away, so use `from_source` to pair it with a mask of the source.
    """
    field = field_of_view(frame) if field is None else field
    window = field_window(field)
    recorded, exposed = frame[window], field[window]
    if (part := painted_out(recorded, exposed)) is not recorded:
        exposed = exposed & field_of_view(part)  # dark ink hides a grey border
    zoom = 1 if ALL_BUT * WORKING_SIZE <= max(part.shape) <= WORKING_SIZE else WORKING_SIZE / max(part.shape)
    rows, columns = (max(round(n * zoom), 1) for n in part.shape)
    image = _fitted(to_bytes(part, exposed), (rows, columns))
    inside = _fitted(exposed.astype(np.uint8) * 255, (rows, columns)) > 250
    shape = frame.shape[0], frame.shape[1]
    return WorkingFrame(without_border(image, inside), inside, shape, window, (rows, columns))
