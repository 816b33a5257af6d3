import numpy as np
from angionode_coronary.images import Image, resize

SIZE = 320


def yolo_input(picture: Image) -> Image:
    """Standardised, since the enhancements differ tenfold in contrast and one model reads them all."""
    small = resize(picture.astype(np.float32), (SIZE, SIZE))
    return (small - small.mean()) / (small.std() + 1e-6)
