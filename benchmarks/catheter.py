"""How well the catheter gives the scale: python -m benchmarks.catheter DATASETS."""

import sys
from pathlib import Path

import cv2
import numpy as np

from angionode.plugin import Run, Skip
from angionode_coronary.calibration.catheter import find_catheter
from angionode_coronary.plugin import CoronaryPlugin
from tests.support.catheters import empty_frames, simulated_catheter
from tests.support.files import real_cine

FORMS = {
    "at 1024 pixels": (2, lambda frame: cv2.resize(frame, (1024, 1024), interpolation=cv2.INTER_CUBIC)),
    "zoomed by 1.25": (1.25, lambda frame: cv2.resize(frame, (640, 640), interpolation=cv2.INTER_CUBIC)[:512, :512]),
}


def _summary(name, ratios, count):
    errors = 100 * (np.array(ratios) - 1)
    within = (np.abs(errors) <= 5).sum()
    spread = f"mean {errors.mean():+.1f}%, SD {errors.std():.1f}%, worst {np.abs(errors).max():.1f}%"
    print(f"{name}: {len(errors)} of {count} calibrated, {within} within 5%; {spread}", flush=True)


def simulated(datasets):
    backgrounds = empty_frames(datasets)
    for name, bore in (("filled", 1), ("with a paler bore", 0.6), ("empty", 0.15)):
        cases = [simulated_catheter(each, np.random.default_rng(n), bore) for n, each in enumerate(backgrounds)]
        found = [(find_catheter(result, run), width) for run, result, width in cases]
        _summary(f"Simulated, {name}", [each[1].width / width for each, width in found if each], len(cases))


def real(datasets):
    plugin = CoronaryPlugin({"catheter": "6F"})

    def scale(frames):
        result = plugin.analyze(Run(frames, frames[0].shape, 7.5))
        return None if isinstance(result, Skip) else result.mm_per_pixel

    cines = [real_cine(datasets, path.name) for path in sorted((datasets / "cines").glob("p*"))]
    scales = [scale(frames) for frames in cines]
    found = sorted(filter(None, scales))
    print(f"Cines: {len(found)} of {len(cines)} calibrated, at {found[0]:.3f}-{found[-1]:.3f} mm a pixel for 6F")
    for name, (zoom, change) in FORMS.items():
        pairs = [(own, scale(list(map(change, frames)))) for own, frames in zip(scales, cines, strict=True) if own]
        _summary(f"Cines {name}", [zoom * enlarged / own for own, enlarged in pairs if enlarged], len(pairs))


if __name__ == "__main__":
    simulated(Path(sys.argv[1]))
    real(Path(sys.argv[1]))
