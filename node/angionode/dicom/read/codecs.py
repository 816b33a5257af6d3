"""The transfer syntaxes that can be read, and their decoders."""

from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import uid


@dataclass(frozen=True)
class Codec:
    """`starts` are the bytes that a frame can begin with; with none, each fragment is a frame."""

    name: str
    starts: tuple[bytes, ...] = ()

    def decode(self, data: bytes, shape: tuple[int, int], bits_allocated: int) -> NDArray[Any]:
        if self.name == "dicomrle":
            dtype = np.dtype(f"<u{bits_allocated // 8}")
            return np.frombuffer(imagecodecs.dicomrle_decode(data, dtype), dtype, shape[0] * shape[1]).reshape(shape)
        if b"\xff\xd9" not in data[-16:] and not data.rstrip(b"\x00\xff").endswith(b"\xd9"):
            raise ValueError("its end marker is missing")  # libjpeg would fill the rest with grey
        decoder = getattr(imagecodecs, f"{self.name}_decode")
        try:
            # A given array makes the decoder refuse other dimensions before it allocates for them.
            return np.asarray(decoder(data, out=np.empty(shape, f"u{bits_allocated // 8}")))
        except ValueError as error:
            if "dtype" not in str(error):
                raise
            return np.asarray(decoder(data))  # 8 bits in 16, or signed


_JPEG = Codec("jpeg8", (b"\xff\xd8\xff",))
_JPEG_LS = Codec("jpegls", (b"\xff\xd8\xff",))
_JPEG_2000 = Codec("jpeg2k", (b"\xff\x4f\xff\x51", b"\x00\x00\x00\x0cjP"))

NATIVE = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian)
LOSSLESS = {
    uid.JPEGLosslessSV1: _JPEG,
    uid.JPEGLossless: _JPEG,
    uid.JPEGLSLossless: _JPEG_LS,
    uid.JPEG2000Lossless: _JPEG_2000,
    uid.RLELossless: Codec("dicomrle"),
}
LOSSY = {
    uid.JPEGBaseline8Bit: _JPEG,
    uid.JPEGExtended12Bit: _JPEG,
    uid.JPEGLSNearLossless: _JPEG_LS,
    uid.JPEG2000: _JPEG_2000,
}
CODECS = LOSSLESS | LOSSY
