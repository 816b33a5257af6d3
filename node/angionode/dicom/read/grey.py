"""From stored values to grey frames: unsigned, with contrast agent dark."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, FileDataset
from pydicom.pixels import apply_color_lut

from angionode.dicom.read.codecs import LOSSY
from angionode.dicom.read.header import frame_level, items, number, text
from angionode.dicom.read.pixels import transfer_syntax
from angionode.errors import InputError, NotAngiographyError
from angionode.grid import Grid
from angionode.run import Frames, sample_indices

Step = Callable[[NDArray[Any]], NDArray[Any]]

COLOURED = 0.12
"""A pixel is coloured if its channels differ by more than this share of their range."""
MOST_COLOUR_IN_STILL, MOST_COLOUR_IN_CINE = 0.002, 0.05
"""Shares of the pixels. A cine may carry a coloured ECG trace; a still with colour in it is an annotated screen."""
OVERSHOOT = 1.25
"""Lossy compression rings past the header's range, but by less than this factor."""


def contrast_is_bright(header: FileDataset) -> bool:
    """Whether higher stored values mean fewer X-rays.

    Pixel Intensity Relationship Sign says so outright. Without it, the picture is taken to be shown with dark vessels.
    MONOCHROME1 and an INVERSE Presentation LUT Shape together are one inversion, not two.
    """
    for item in frame_level(header, "FramePixelDataPropertiesSequence"):
        if sign := number(item, "PixelIntensityRelationshipSign"):
            return sign != 1  # where it is written as unsigned, -1 reads as 65535
    return (
        text(header, "PhotometricInterpretation") == "MONOCHROME1" or text(header, "PresentationLUTShape") == "INVERSE"
    )


def is_logarithmic(header: Dataset) -> bool:
    """Whether the header says that the values are logarithms of intensity, as they are after any subtraction."""
    return any(
        text(item, "PixelIntensityRelationship") == "LOG"
        or any("SUBTR" in text(item, key) for key in ("ImageProcessingApplied", "FrameType"))
        for item in frame_level(header, "FramePixelDataPropertiesSequence")
    ) or (
        any(value.startswith(("SUBTR", "DSA")) for value in text(header, "ImageType").split("\\"))
        or any(text(code, "CodeValue") == "113062" for code in items(header, "DerivationCodeSequence"))
    )


def _palette(header: FileDataset, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The colour of every stored value, as (values, 3)."""
    try:
        colours = apply_color_lut(np.arange(2 ** (8 * dtype.itemsize), dtype=f"u{dtype.itemsize}"), header)[:, :3]
    except Exception:  # pydicom raises many kinds
        raise InputError("the colour palette is missing or damaged") from None
    if colours.max() > 255 and dtype.itemsize == 1:
        return (colours >> 8).astype(np.uint8)
    return colours if colours.max() > 255 else colours.astype(np.uint8)


def _luminance(rgb: NDArray[Any]) -> NDArray[Any]:
    return cv2.cvtColor(np.ascontiguousarray(rgb).view(f"u{rgb.itemsize}"), cv2.COLOR_RGB2GRAY)


def _roughness(values: NDArray[Any]) -> float:
    return float(np.abs(np.diff(values.astype(np.int32))).mean())


class GreyFrames:
    """Grey frames on a grid of square pixels, from a run's `stored` frames and the header that describes them.

    Headers often misstate their pixels, so the conversion is settled once, from three frames, when the first frame
    is asked for. That raises NotAngiographyError if the picture is in colour.
    """

    def __init__(self, stored: Frames, header: FileDataset, grid: Grid) -> None:
        self._stored, self._header, self._grid = stored, header, grid
        self._bits = int(number(header, "BitsStored") or number(header, "BitsAllocated"))
        self._photometric = text(header, "PhotometricInterpretation")

    def __len__(self) -> int:
        return len(self._stored)

    def __getitem__(self, index: int) -> NDArray[Any]:
        frame = self._stored[index]
        for step in self._steps:
            frame = step(frame)
        return frame

    @cached_property
    def _sample(self) -> NDArray[Any]:
        """Every third row of three frames."""
        return np.concatenate([self._stored[index][::3] for index in sample_indices(len(self))])

    @cached_property
    def _steps(self) -> list[Step]:
        if not self._photometric.startswith("MONOCHROME"):
            step, bits = self._from_colour()
        elif number(self._header, "PixelRepresentation") == 1:
            step, bits = self._from_signed()
        else:
            step, bits = self._from_unsigned()
        dtype = np.uint8 if bits <= 8 else np.uint16
        steps = [step, lambda frame: frame.astype(dtype, copy=False)]
        if contrast_is_bright(self._header):
            steps.append(lambda frame: frame ^ (2**bits - 1))
        self.__dict__.pop("_sample", None)
        return [*steps, self._grid.frame_from_stored]

    def _from_colour(self) -> tuple[Step, int]:
        step: Step = _luminance
        colours = self._stored[0] if len(self) == 1 else self._sample  # one coloured line tells a screenshot
        bits = max(self._bits, int(colours.max()).bit_length())
        if self._photometric == "PALETTE COLOR":
            palette = _palette(self._header, colours.dtype)
            greys = _luminance(palette[None])[0]
            step, colours = (lambda frame: greys[frame]), palette[colours]
            bits = max(int(palette.max()).bit_length(), 8)
        tint = np.ptp(colours, axis=-1)
        # Only some decoders turn YBR into RGB. Grey has equal channels in RGB, and no chrominance in YBR.
        chrominance = 2 * np.abs(colours[..., 1:].astype(np.int32) - 2 ** (bits - 1)).max(axis=-1)
        if self._photometric.startswith("YBR") and chrominance.mean() < tint.mean():
            step, tint = (lambda frame: np.ascontiguousarray(frame[..., 0])), chrominance
        if np.mean(tint > COLOURED * 2**bits) > (MOST_COLOUR_IN_STILL if len(self) == 1 else MOST_COLOUR_IN_CINE):
            raise NotAngiographyError("a colour picture")
        return step, bits

    def _shift(self) -> int:
        """The unused bits below the value. A High Bit that the values do not bear out is ignored."""
        shift = int(number(self._header, "HighBit")) + 1 - self._bits
        if not 0 < shift <= 8 * self._sample.itemsize - self._bits:
            return 0
        used = int(np.bitwise_or.reduce(self._sample.view(f"u{self._sample.itemsize}"), axis=None))
        return shift if used >> self._bits or not used % 2**shift else 0

    def _from_signed(self) -> tuple[Step, int]:
        bits, shift = self._bits, self._shift()

        def signed(frame: NDArray[Any]) -> NDArray[Any]:
            if frame.dtype.kind == "i" and not shift:  # the decoder knew
                return frame.astype(np.int32)
            return frame.astype(np.int32) << (32 - bits - shift) >> (32 - bits)

        # Where nothing is negative, zero already means no X-rays, and an offset would falsify the logarithm.
        offset = 2 ** (bits - 1) if signed(self._sample).min() < 0 else 0
        return (lambda frame: np.clip(signed(frame) + offset, 0, 2**bits - 1)), bits

    def _from_unsigned(self) -> tuple[Step, int]:
        bits, compressed = self._bits, transfer_syntax(self._header).is_compressed
        if not compressed and bits == number(self._header, "BitsAllocated"):
            return (lambda frame: frame), bits
        top, sample = 2**bits - 1, self._sample
        if shift := self._shift():
            return (lambda frame: frame >> shift & top), bits
        if transfer_syntax(self._header) in LOSSY:
            deeper = np.percentile(sample, 99.5) > OVERSHOOT * top
        elif sample.max() <= top and compressed:
            deeper = False
        else:
            # Bits above Bits Stored hold an overlay or rubbish, unless the picture is smoother with them.
            deeper = sample.max() > top and _roughness(sample) < _roughness(sample & top)
            if not deeper:
                return (lambda frame: frame & top), bits
        bits = int(sample.max()).bit_length() if deeper else min(bits, 8 * sample.itemsize)
        if bits == 8 * sample.itemsize:
            return (lambda frame: frame), bits
        return (lambda frame: np.clip(frame, 0, 2**bits - 1)), bits
