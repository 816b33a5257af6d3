"""The chart of contrast and motion over a run, with the choices marked."""

import cv2
import numpy as np

from angionode_coronary.drawing import write
from angionode_coronary.frames.choose import Choice
from angionode_coronary.images import Image

WIDTH, HEIGHT, MARGIN = 720, 260, 36
CONTRAST, MOTION, KEY, GREY = (0, 100, 200), (230, 130, 0), (0, 140, 60), (130, 130, 130)


def plot_choice(choice: Choice) -> Image:
    chart = np.full((HEIGHT, WIDTH, 3), 255, np.uint8)
    top, bottom = MARGIN + 14, HEIGHT - MARGIN
    x = np.linspace(MARGIN, WIDTH - MARGIN, len(choice.filling)).round().astype(int).tolist()
    cv2.line(chart, (x[0], bottom), (x[-1], bottom), GREY)
    for frame in np.unique(np.linspace(0, len(x) - 1, 7).round().astype(int)):
        write(chart, str(frame + 1), (x[frame] - 6, bottom + 16), GREY)
    for frame in choice.r_waves:
        write(chart, "R", (x[frame] - 4, bottom - 4), GREY)
    for rank, frame in enumerate(choice.frames):
        cv2.line(chart, (x[frame], top - 6), (x[frame], bottom), KEY, 1 if rank else 2)
        write(chart, str(frame + 1), (x[frame] - 8, top - 10), KEY)
    for values, colour in ((choice.motion / max(choice.motion.max(), 1e-9), MOTION), (choice.filling, CONTRAST)):
        points = np.column_stack([x, bottom - values * (bottom - top)]).astype(np.int32)
        cv2.polylines(chart, [points], False, colour, 2, cv2.LINE_AA)
    for place, (label, colour) in enumerate((("contrast", CONTRAST), ("motion", MOTION), ("key frames", KEY))):
        write(chart, label, (MARGIN + 90 * place, 18), colour)
    write(chart, "frame", (WIDTH // 2 - 18, HEIGHT - 4), GREY)
    return chart
