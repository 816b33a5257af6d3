"""The thresholds of the study's summary."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StudyParameters:
    across_boundary: float = 0.4
    """Lesions that two views put into neighbouring segments are one if they lie this near, in segments' lengths."""
    unnumbered_reach: float = 1.0
    """The same for a lesion whose view gave it an artery and no segment, and so only a rough place."""
    disagreement: float = 30
    """Views that differ by this many percentage points are said to disagree."""
    dominance_confidence: float = 0.6
    """A posterior descending artery decides the dominance only if it is named with this confidence."""


STUDY_PARAMETERS = StudyParameters()
