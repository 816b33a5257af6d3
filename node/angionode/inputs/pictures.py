"""Pictures in any format that Pillow opens: stills, stacks, animations and folders of numbered frames."""

import threading
import warnings
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from angionode import limits
from angionode.errors import InputError
from angionode.files import File, descriptor_path, open_seekable
from angionode.recent import RecentFrames
from angionode.run import Run, plausible_rate, sample_indices

# Pillow would run Ghostscript on the first, and only recognises the others.
_NOT_DECODED = {"EPS", "WMF", "BUFR", "GRIB", "HDF5", "MPEG"}
# Their further frames are previews and layers.
_ONE_PICTURE = {"MPO", "PSD"}


@cache
def formats() -> tuple[str, ...]:
    """Pillow's names of the formats that are read."""
    Image.init()
    return tuple(name for name in Image.ID if name not in _NOT_DECODED)


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"the picture is past the limit of {limits.SIDE:,} pixels on a side") from None
    except Image.UnidentifiedImageError:
        raise InputError("the picture's header is truncated or damaged") from None
    except Exception as error:  # each of Pillow's formats has errors of its own
        raise InputError(f"the picture is truncated or damaged: {str(error)[:80] or type(error).__name__}") from None


def _open(stream: BinaryIO) -> Image.Image:
    with warnings.catch_warnings(action="ignore"):
        return Image.open(stream, formats=formats())


def picture_size(stream: BinaryIO) -> tuple[int, int] | None:
    """The width and height that a picture's header gives; None if Pillow does not take the stream for a picture."""
    try:
        return _open(stream).size
    except Image.DecompressionBombError:
        return limits.SIDE + 1, limits.SIDE + 1
    except Exception:  # as above
        return None


def _has_deep_colour(picture: Image.Image) -> bool:
    """Whether it may have several channels of over 8 bits, of which Pillow would keep only the top 8."""
    if picture.mode not in ("RGB", "RGBA"):
        return False
    if picture.format == "JPEG2000":
        return True  # Pillow does not tell its depth
    if picture.format == "TIFF":
        return bool(np.max(getattr(picture, "tag_v2", {}).get(258, 8)) > 8)  # BitsPerSample
    arguments = [tile[3] for tile in getattr(picture, "tile", ())[:1]]
    if picture.format == "PPM":
        return any(isinstance(each, tuple) and each[-1] > 255 for each in arguments)
    return picture.format == "PNG" and ";16" in str(arguments)


class PictureFrames:
    """The frames of one picture file, upright and grey, in 8 or 16 bits."""

    in_order = True

    def __init__(self, file: File) -> None:
        self._stream, self._lock = open_seekable(file), threading.Lock()
        weakref.finalize(self, self._stream.close)
        with _decoding():
            self._picture = _open(self._stream)
            limits.check_shape(*self._picture.size)
            self._deep_colour = _has_deep_colour(self._picture)
            self._pages = self._find_pages()
            self.shape: tuple[int, int] = self._decode(0).shape
        self.rate = plausible_rate(1000 / (self._picture.info.get("duration") or np.inf)) if len(self) > 1 else None

    def _find_pages(self) -> Sequence[int]:
        picture = self._picture
        if picture.format in _ONE_PICTURE or not getattr(picture, "is_animated", False):
            return [picture.tell()]
        if picture.format != "TIFF":
            count = getattr(picture, "n_frames", 1)
            limits.check("frames", count, limits.FRAMES)
            return range(bool(picture.info.get("default_image")), count)  # that is a cover for old viewers
        forms = []
        try:
            while True:
                forms.append((picture.size, picture.mode))
                limits.check("frames", len(forms), limits.FRAMES)
                picture.seek(len(forms))
        except EOFError:
            largest = max(forms, key=lambda form: np.prod(form[0]))
            return [page for page, form in enumerate(forms) if form == largest]  # the others are thumbnails

    def _decode(self, index: int) -> NDArray[Any]:
        page = self._pages[index]
        with self._lock, _decoding():
            if page < self._picture.tell() and self._picture.format != "TIFF":
                self._picture = _open(self._stream)  # an animation can only be played from its start
            self._picture.seek(page)
            limits.check_shape(*self._picture.size)
            upright = ImageOps.exif_transpose(self._picture)
            assert upright is not None
            if self._deep_colour:
                return cv2.imreadmulti(descriptor_path(self._stream), page, 1, flags=cv2.IMREAD_ANYDEPTH)[1][0]
            return np.asarray(upright if upright.mode.startswith(("I", "F")) else upright.convert("L"))

    @cached_property
    def _range(self) -> tuple[float, float]:
        """The values that become 0 and 65535, in a picture of floats or 32-bit integers."""
        sample = np.stack([self._decode(index)[::2, ::2] for index in sample_indices(len(self))])
        finite = sample[np.isfinite(sample)]
        low, high = float(finite.min(initial=0)), float(finite.max(initial=0))
        if sample.dtype.kind != "f" and low == 0 and high <= 65535:
            return 0, 65535
        return low, high + 0.25 * (high - low) + 1e-30  # other frames may be brighter

    def __len__(self) -> int:
        return len(self._pages)

    def __getitem__(self, index: int) -> NDArray[Any]:
        frame = self._decode(index)
        if frame.shape != self.shape:
            raise InputError(f"frame {index + 1} has another size than the first")
        if frame.dtype.kind == "u" and frame.itemsize <= 2:
            return frame.astype(f"u{frame.itemsize}", copy=False)
        low, high = self._range
        return np.rint(np.clip((np.nan_to_num(frame.astype(float)) - low) / (high - low), 0, 1) * 65535).astype("u2")


class _NumberedFrames:
    """One picture file for each frame."""

    def __init__(self, files: Sequence[File]) -> None:
        limits.check("frames", len(files), limits.FRAMES)
        self._files, first = files, PictureFrames(files[0])[0]
        self.shape, self._dtype = (first.shape[0], first.shape[1]), first.dtype

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> NDArray[Any]:
        try:
            frames = PictureFrames(self._files[index])
            frame = frames[0]
        except InputError as error:
            raise InputError(f"picture {index + 1} of the run: {error}") from None
        if (len(frames), frame.shape, frame.dtype) != (1, self.shape, self._dtype):
            raise InputError(f"picture {index + 1} of the run is not one frame of the first picture's size and depth")
        return frame


def open_pictures(files: Sequence[File]) -> Run:
    """One picture file, with all its frames, as a run; or several stills, in the order given."""
    if len(files) > 1:
        numbered = _NumberedFrames(files)
        return Run(RecentFrames(numbered), numbered.shape)
    frames = PictureFrames(files[0])
    return Run(RecentFrames(frames), frames.shape, frame_rate=frames.rate)
