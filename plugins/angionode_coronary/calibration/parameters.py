"""The thresholds of the catheter's calibration. Lengths are in working pixels, with the frame scaled to 512."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CatheterParameters:
    frames: int = 7
    """The catheter is sought on this many frames, from the run's start to just past its key frame."""
    shortest: int = 22
    """The least length of a clean stretch."""
    longest: int = 80
    """No more is used, since a catheter that runs towards the tube is magnified more and more."""
    evenness: float = 0.17
    """Along a clean stretch, each section's width is within this share of the usual one."""
    least_fit: float = 0.45
    """A tube must explain this share of each section's grey values."""
    worst_misfit: float = 0.027
    """A tube must explain a stretch's mean section to within this share of its darkness, as a root mean square."""
    faintest: float = 0.4
    """A catheter is at least this share as dense as the arteries. Ribs and the lung's vessels are fainter."""
    agreement: float = 0.08
    """Frames agree if their widths differ by no more than this share."""
    widths: tuple[float, float] = (3.5, 17)
    """Nothing thinner or thicker is a catheter."""
    field_mm: tuple[float, float] = (50, 330)
    """A scale is believed only if it makes the picture this wide at the heart."""


CATHETER = CatheterParameters()
