"""The transfer syntaxes that can be read, and their decoders."""

from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import uid


@dataclass(frozen=True)
class Codec:
    """One of imagecodecs' decoders. A frame begins with one of `starts`; with none, each fragment is a frame."""

    name: str
    starts: tuple[bytes, ...] = ()

    def decode(self, data: bytes, shape: tuple[int, ...], bits_allocated: int) -> NDArray[Any]:
        """Decode one frame of (rows, columns) or (rows, columns, 3) to 8-bit or 16-bit integers.

        The type is the stream's own, which need not be the one that Bits Allocated says.
        Raises ValueError or RuntimeError if the stream is damaged or has another shape.
        """
        width = bits_allocated // 8
        if self.name == "dicomrle":
            planes = np.frombuffer(imagecodecs.dicomrle_decode(data, np.dtype(f"<u{width}")), f"<u{width}")
            planes = planes[: np.prod(shape)].reshape(-1, *shape[:2])
            return np.moveaxis(planes, 0, -1).reshape(shape)
        if b"\xff\xd9" not in data[-16:] and not data.rstrip(b"\x00\xff").endswith(b"\xd9"):
            raise ValueError("its end marker is missing")  # libjpeg would fill the rest with grey
        decoder = getattr(imagecodecs, f"{self.name}_decode")
        # A given array makes the decoder refuse other dimensions before it allocates for them.
        for dtype in (f"u{width}", f"u{3 - width}", "i2", "i1"):
            try:
                return np.asarray(decoder(data, out=np.empty(shape, dtype)))
            except ValueError as error:
                if "dtype" not in str(error):
                    raise
        raise ValueError("it has more than 16 bits")


_JPEG = Codec("jpeg8", (b"\xff\xd8\xff",))
_JPEG_LS = Codec("jpegls", (b"\xff\xd8\xff",))
_JPEG_2000 = Codec("jpeg2k", (b"\xff\x4f\xff\x51", b"\x00\x00\x00\x0cjP"))  # OpenJPEG reads HTJ2K too

NATIVE = (
    uid.ExplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
)
LOSSLESS = {
    uid.JPEGLosslessSV1: _JPEG,
    uid.JPEGLossless: _JPEG,
    uid.JPEGLSLossless: _JPEG_LS,
    uid.JPEG2000Lossless: _JPEG_2000,
    uid.HTJ2KLossless: _JPEG_2000,
    uid.HTJ2KLosslessRPCL: _JPEG_2000,
    uid.RLELossless: Codec("dicomrle"),
}
LOSSY = {
    uid.JPEGBaseline8Bit: _JPEG,
    uid.JPEGExtended12Bit: _JPEG,
    uid.JPEGLSNearLossless: _JPEG_LS,
    uid.JPEG2000: _JPEG_2000,
    uid.HTJ2K: _JPEG_2000,
}
CODECS = LOSSLESS | LOSSY
