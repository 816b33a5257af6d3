"""What a plugin is given, and returns, when it summarises a study."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from angionode.plugin.findings import Code, Observation
from angionode.plugin.result import SavedResult
from angionode.provenance import Provenance


@dataclass(frozen=True, eq=False)
class StudyRun:
    """One run of a study. `result` is None if it was skipped or failed, and `reason` then says why.

    `name` is short, such as "series 4" or a video's file name. `verified` is True once a reader has signed it.
    """

    name: str
    source: Provenance
    status: str
    reason: str | None
    result: SavedResult | None
    verified: bool = False


@dataclass(frozen=True, eq=False)
class StudyFindings:
    """A plugin's summary of a study.

    `picture` is 8-bit RGB. `summary` goes into study.json. Each observation names, in `run`, the position in the
    study of the run that it points at.
    """

    procedure: Code
    observations: tuple[Observation, ...]
    picture: NDArray[Any]
    summary: Mapping[str, Any] = field(default_factory=dict)
    statements: tuple[str, ...] = ()
