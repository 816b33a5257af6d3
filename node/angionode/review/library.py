"""The studies and runs that the pages show, whether they lie in a node's spool or in a folder that `analyze` wrote."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from angionode.inputs import Input
from angionode.provenance import Provenance
from angionode.results.folder import Record, history, read_record
from angionode.store.job import DAMAGE
from angionode.store.queries import StudySearch


@dataclass(frozen=True)
class RunEntry:
    """One run. `results` is its folder of automatic results, which does not exist while it waits.

    Attributes:
        name: Its series, or its file's name.
        source: Its files; None where its result.json says where they are.
        corrections: The file for its unsigned corrections.
        locked: Why it can be looked at and not changed, if that is so.
        deliveries: Where its objects stand, in sentences.
    """

    id: str
    study: str
    name: str
    origin: Provenance
    status: str
    reason: str | None
    results: Path
    source: Input | None
    corrections: Path
    locked: str | None = None
    deliveries: Sequence[str] = ()

    @property
    def records(self) -> list[Record]:
        """The result.json of each revision, from the automatic one on. Empty while it waits, or if it is damaged."""
        with suppress(*DAMAGE):
            return [read_record(each) for each in history(self.results)]
        return []


@dataclass(frozen=True)
class StudyEntry:
    """One study, with its counts of current runs. `summary` is the folder of its latest summary, if it has one.

    `title` stands in for a patient's name. `pending` is True while a new summary is on its way.
    """

    id: str
    title: str
    origin: Provenance
    worst: float | None
    runs: int
    analysed: int
    signed: int
    waiting: int
    attention: bool
    pending: bool
    summary: Path | None

    @property
    def record(self) -> dict[str, Any]:
        """Its study.json; empty if it has none."""
        with suppress(*DAMAGE):
            return json.loads((self.summary / "study.json").read_bytes()) if self.summary else {}
        return {}


def series_name(origin: Provenance) -> str:
    return "Run" if origin.series_number is None else f"Series {origin.series_number}"


def in_order(runs: Sequence[RunEntry]) -> list[RunEntry]:
    """As they were acquired, with the superseded ones last."""
    timed = all(run.origin.acquired for run in runs)

    def order(run: RunEntry) -> tuple[Any, ...]:
        numbers = run.origin.series_number or 0, run.origin.instance_number or 0
        return run.status == "superseded", run.origin.acquired * timed, numbers, run.name

    return sorted(runs, key=order)


class Library(ABC):
    """Ids come from URLs, so an unknown one gives None."""

    @abstractmethod
    def search(self, search: StudySearch, skip: int, most: int) -> tuple[list[StudyEntry], int]:
        """One page of the studies that match, and the number of all that do."""

    @abstractmethod
    def study(self, study_id: str) -> StudyEntry | None: ...

    @abstractmethod
    def runs_of(self, study_id: str) -> list[RunEntry]:
        """In the order of `in_order`."""

    @abstractmethod
    def run(self, run_id: str) -> RunEntry | None: ...

    @abstractmethod
    def tables(self, search: StudySearch) -> dict[str, bytes]:
        """The three CSV files by name, for the studies that match."""

    @abstractmethod
    def editing(self, run: RunEntry) -> AbstractContextManager[Path]:
        """Keep all others from changing the run. Yields a folder for drafts, on the same file system.

        A revision that is added inside the block is delivered and summarised after it.
        """

    @abstractmethod
    def analyse_anyway(self, run: RunEntry) -> None:
        """Have a skipped run analysed whatever its plugin's gate says."""
