"""The baseline: both papers' inference on one 512-pixel frame, written plainly on their libraries.

The weights are random, since only the time counts. Diffusion and vessel confidence are left out, to its advantage.
"""

import os
import sys
import time

os.environ["YOLO_OFFLINE"] = "true"

import cv2
import lightgbm
import numpy as np
import segmentation_models_pytorch as smp
import torch
from scipy import ndimage, signal
from skimage import filters, restoration
from ultralytics.nn.tasks import SegmentationModel

FEATURES = 37
WIDTHS = 8 * np.geomspace(0.66, 6.33, 10)
ANGLES = np.linspace(0, np.pi, 12, endpoint=False)


def morphology(image, operation, width):
    size = int(width) // 2 * 2 + 1
    return cv2.morphologyEx(image, operation, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size)))


def line_kernel(width, angle):
    axis = np.arange(-int(width), int(width) + 1, dtype=np.float32)
    across = np.add.outer(axis * np.float32(np.sin(angle)), axis * np.float32(np.cos(angle)))
    valley = np.exp(-8 * (across / np.float32(width)) ** 2)
    return valley.mean() - valley


def gabor_kernel(width, angle):
    return np.float32(filters.gabor_kernel(1 / (2 * width), angle).real)


def best_orientation(image, make_kernel, width):
    return np.maximum.reduce([signal.fftconvolve(image, make_kernel(width, angle), mode="same") for angle in ANGLES])


def filter_features(image):
    clean = restoration.denoise_nl_means(image, h=0.02)
    top, bottom = (
        np.maximum.reduce([morphology(clean, hat, width) for width in WIDTHS])
        for hat in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT)
    )
    enhanced = clean + top - bottom
    maps = [clean]
    for respond in (
        lambda width: filters.frangi(clean, [width / 4]),
        lambda width: best_orientation(clean, line_kernel, width),
        lambda width: ndimage.gaussian_gradient_magnitude(clean, width / 4),
        lambda width: morphology(enhanced, cv2.MORPH_CLOSE, width),
        lambda width: best_orientation(1 - enhanced, gabor_kernel, width),
    ):
        scales = np.array([respond(width) for width in WIDTHS])
        lower, upper = np.percentile(scales, (25, 75), axis=0)
        maps += [scales.max(axis=0), scales.mean(axis=0), scales.var(axis=0), upper - lower]
    return maps


def plain_booster():
    samples = np.random.default_rng(0).standard_normal((20_000, FEATURES))
    data = lightgbm.Dataset(samples, np.sin(samples @ samples[0] / 3) > 0)
    return lightgbm.train({"objective": "binary", "max_depth": 5, "verbose": -1}, data, num_boost_round=500)


@torch.no_grad()
def plain_seconds(frame):
    """Seconds for the vessels (filters, network, trees) and for the segments (seven YOLO passes)."""
    image = np.float32(frame / 255)
    booster = plain_booster()
    unet = smp.Unet("densenet121", encoder_weights=None, in_channels=1, classes=16).eval()
    detector = SegmentationModel("yolov8n-seg.yaml", nc=26, verbose=False).eval()
    grey = torch.tensor(image)[None, None]
    colour = grey.expand(-1, 3, -1, -1).contiguous()
    unet(grey)
    detector(colour)

    started = time.perf_counter()
    maps = [*filter_features(image), *unet(grey)[0].numpy()]
    booster.predict(np.column_stack([((each - each.mean()) / (each.std() + 1e-9)).ravel() for each in maps]))
    between = time.perf_counter()
    for _ in range(7):
        detector(colour)
    return between - started, time.perf_counter() - between


if __name__ == "__main__":
    print(*plain_seconds(cv2.imread(sys.argv[1], cv2.IMREAD_GRAYSCALE)))
