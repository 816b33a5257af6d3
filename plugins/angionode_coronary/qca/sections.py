"""Sub-pixel lumen widths: the shadow of a round tube, blurred like the picture, fitted to grey values across it."""

from dataclasses import dataclass
from functools import lru_cache, reduce

import cv2
import numpy as np

from angionode_coronary.images import Image
from angionode_coronary.parameters import QCA

STEPS_PER_RADIUS = 6
FINE = 4
RADII = np.geomspace(0.5, 9.5, 56)
"""In sampling steps: from a twelfth of the expected radius to over one and a half times it."""


@dataclass(frozen=True)
class Sections:
    """For each section: its centre's offset along the normal and its radius, in pixels; the attenuation for each
    pixel of depth; and the share of the grey values' variance that the tube explains."""

    offset: Image
    radius: Image
    density: Image
    fit: Image


def attenuation(frame: Image, logarithmic: bool = False) -> Image:
    """The negative logarithm of a grey frame, in which contrast adds up whatever lies behind it.

    Pass `Run.logarithmic`: such a frame is the logarithm already, and a second one would make stenoses too tight.
    """
    grey = frame.astype(np.float32)
    if logarithmic:
        return grey * np.float32(-2 / max(float(grey.max()), 1e-3))  # about the scale that the logarithm has
    return -cv2.log(grey + max(0.02 * float(grey.max()), 1e-3))


@dataclass(frozen=True)
class _Templates:
    places: Image
    flatten: Image
    shadows: Image
    radii: Image
    offsets: Image


@lru_cache(512)
def _templates(step: float, blur: float, searching: bool) -> _Templates:
    """Shadows for every radius and offset, with the background weighed out. Lengths are in steps."""
    reach = round(1.55 * STEPS_PER_RADIUS + (2 + 1.5 * blur) / step) + 3 * searching
    places = np.arange(-reach, reach + 1)
    radii, shifts = (RADII[10::5], np.arange(-20, 21, 2)) if searching else (RADII, np.arange(-4, 5, 2))
    margin = 40 * FINE
    x = np.arange(-margin - 0.5, margin + 1) / FINE
    ratio = np.clip(x / radii[:, None], -1, 1)
    chords = np.diff(radii[:, None] ** 2 * (np.arcsin(ratio) + ratio * np.sqrt(1 - ratio**2)), axis=1) * FINE
    blurred = cv2.GaussianBlur(chords, (0, 1), FINE * blur / step)
    shadows = blurred[:, margin + FINE * places - shifts[:, None]].reshape(-1, len(places))
    # Generalised least squares: behind the vessel lie any slope, smooth anatomy and white noise.
    anatomy = QCA.clutter[0] * np.exp(-np.abs(places[:, None] - places) * step / QCA.clutter[1])
    variances, axes = np.linalg.eigh(np.eye(len(places)) + anatomy + 1e6 * (1 + np.outer(places, places)))
    flatten = axes / np.sqrt(variances)
    return _Templates(places, flatten.astype(np.float32), (shadows @ flatten).astype(np.float32), radii, shifts / FINE)


def _profiles(image: Image, points: Image, normals: Image, places: Image, spread: float) -> Image:
    """Grey values across the vessel, averaged over five parallel lines."""
    across, along = np.tile(places, 5), np.repeat(np.arange(-2, 3) * spread, len(places))
    grid = np.array([np.ones_like(across), across, along], np.float32)
    (x, y), (nx, ny) = points.T.astype(np.float32), normals.T.astype(np.float32)
    columns, rows = np.column_stack([x, nx, ny]) @ grid, np.column_stack([y, ny, -nx]) @ grid
    values = cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return values.reshape(len(points), 5, -1).mean(1)


def _fit(profiles: Image, templates: _Templates, expected: Image | None) -> Image:
    profiles = profiles @ templates.flatten
    energy, overlap = (templates.shadows**2).sum(1), profiles @ templates.shadows.T
    total, rows = (profiles**2).sum(1) + 1e-12, np.arange(len(profiles))
    explained = np.maximum(overlap, 0) ** 2 / energy
    if expected is not None:
        # Below the blur, a narrow dense lumen looks like a wider faint one; the vessel's own density tells which.
        noise = 3 * (total - explained.max(1)) / profiles.shape[1]
        weight = (noise / (QCA.density_spread * expected) ** 2).astype(np.float32)[:, None]
        pull = weight * expected.astype(np.float32)[:, None]
        score = (np.maximum(overlap, 0) + pull) ** 2 / (energy + weight)
    else:
        score = explained
    table = score.reshape(len(profiles), len(templates.radii), -1)
    best = score.argmax(1)
    by_radius, (radius, shift) = reduce(np.maximum, np.moveaxis(table, 2, 0)), divmod(best, table.shape[2])
    inner = np.clip(radius, 1, len(templates.radii) - 2)
    before, at, after = (by_radius[rows, inner + k] for k in (-1, 0, 1))
    nudge = np.clip(0.5 * (after - before) / np.maximum(2 * at - before - after, 1e-12), -1, 1)
    radii = np.interp(inner + nudge, np.arange(len(templates.radii)), templates.radii)
    return np.column_stack(
        [templates.offsets[shift], radii, overlap[rows, best] / energy[best], explained[rows, best] / total]
    )


def fit_sections(
    image: Image,
    points: Image,
    normals: Image,
    expected_radii: Image,
    blur: float,
    density: Image | None = None,
    searching: bool = False,
) -> Sections:
    """Fit at each point of an `attenuation` image. `searching` looks far for the centre, and coarsely at the radius."""
    steps = 1.2 ** np.rint(np.log(np.maximum(expected_radii, 2) / STEPS_PER_RADIUS) / np.log(1.2))
    result = np.zeros((len(points), 4))
    for step in np.unique(steps):
        group, templates = steps == step, _templates(float(step), blur, searching)
        profiles = _profiles(image, points[group], normals[group], templates.places * step, max(0.8 * step, 1))
        expected = None if density is None else density[group] * step
        result[group] = _fit(profiles, templates, expected) * (step, step, 1 / step, 1)
    return Sections(*result.T)


def estimate_blur(image: Image, points: Image, normals: Image, radii: Image, scale: float) -> float:
    """The Gaussian, in pixels, under which tubes explain the wider sections best."""
    chosen = np.argsort(-radii)[: max(len(radii) // 2, 1)]
    chosen = chosen[:: max(len(chosen) // 48, 1)]
    blurs = np.geomspace(0.55, 2.2 * max(scale, 1), 7).round(2)
    trials = [fit_sections(image, points[chosen], normals[chosen], radii[chosen], float(blur)) for blur in blurs]
    misfits = np.array([np.log(1.001 - trial.fit).mean() for trial in trials])
    # Between the trials, since one step of theirs changes a thin vessel's diameter by 4%.
    best = int(np.clip(misfits.argmin(), 1, len(blurs) - 2))
    fine = np.geomspace(blurs[best - 1], blurs[best + 1], 9)
    parabola = np.polyfit(np.log(blurs[best - 1 : best + 2]), misfits[best - 1 : best + 2], 2)
    return round(float(fine[np.polyval(parabola, np.log(fine)).argmin()]), 2)
