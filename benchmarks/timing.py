"""Stopwatches."""

import time

import numpy as np


def seconds_of(work, *arguments, **keywords):
    started = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - started


def median_seconds(repeats, work, *arguments, **keywords):
    return float(np.median([seconds_of(work, *arguments, **keywords) for _ in range(repeats)]))
