"""A folder that `analyze` wrote, as a library."""

import fcntl
import logging
import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from angionode import batch
from angionode.batch.output import STUDIES, Entry, read_entries
from angionode.batch.tables import TableRun, make_tables
from angionode.errors import AngionodeError, CorrectionError
from angionode.logs import describe_bug
from angionode.provenance import Provenance
from angionode.results.folder import CORRECTIONS, history, read_record
from angionode.review import tasks
from angionode.review.library import Library, RunEntry, StudyEntry, in_order, series_name
from angionode.review.process import ReviewProcess
from angionode.store.index import searchable
from angionode.store.job import DAMAGE, STUDY_PREFIX, short_hash
from angionode.store.queries import StudySearch

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Study:
    entry: StudyEntry
    name: str | None
    runs: list[RunEntry]
    changed: float

    def matches(self, search: StudySearch) -> bool:
        study, origin = self.entry, self.entry.origin
        text = searchable(origin.patient_name or study.title, origin.patient_id, origin.accession_number)
        states = {"attention": study.attention, "waiting": False, "unsigned": study.signed < study.analysed}
        states["signed"] = 0 < study.signed == study.analysed
        return (
            all(word in text for word in searchable(search.words).split())
            and (not search.since or origin.study_date >= search.since.isoformat())
            and (not search.until or "" < origin.study_date <= search.until.isoformat())
            and states.get(search.show, True)
        )


def _run(entry: Entry) -> RunEntry:
    record, folder = entry.record, entry.folder
    origin = Provenance(**record.get("source") or {})
    name = series_name(origin) if record.get("source") else _text(Path(record["input"]).name)
    study = STUDY_PREFIX + short_hash(entry.study or [folder.name])
    known = short_hash(folder.name), study, name, origin, record["status"], record["reason"]
    return RunEntry(*known, folder, None, folder / CORRECTIONS)


def _text(name: str) -> str:
    """A file's name is any bytes, and a page is UTF-8."""
    return os.fsencode(name).decode(errors="replace")


class FolderLibrary(Library):
    """A still picture, which belongs to no study, is listed as a study of its own."""

    def __init__(self, out: Path, process: ReviewProcess) -> None:
        self._out, self._process = out, process
        self._lock, self._read_at = threading.Lock(), -1
        self._known: dict[str, _Study] = {}
        self._summaries = ThreadPoolExecutor(1)
        self._refreshing: Future[None] = self._summaries.submit(self._refresh)  # a signature may have been cut short

    def close(self) -> None:
        """Waits until the summaries and the tables are up to date."""
        self._summaries.shutdown()

    def _refresh(self) -> None:
        try:
            batch.refresh(self._out)
        except Exception as error:
            cause = error if isinstance(error, AngionodeError | OSError) else describe_bug(error)
            log.warning("the summaries and tables are not up to date: %s", cause)

    def _changed(self) -> None:
        self._read_at, self._refreshing = -1, self._summaries.submit(self._refresh)

    def _study(self, name: str | None, runs: list[RunEntry]) -> _Study:
        latest, damaged = [], False
        for run in runs:
            try:
                latest.append(read_record(history(run.results)[-1]))
            except DAMAGE:
                damaged = True
        analysed = [record for record in latest if record["status"] == "analyzed"]
        worst = max((each for record in analysed if (each := record.get("worst_percent")) is not None), default=None)
        counts = len(runs), len(analysed), sum(bool(record.get("verified")) for record in analysed), 0
        attention = damaged or any(run.status == "failed" for run in runs)
        summary, title = (self._out / STUDIES / Path(name).name, _text(name)) if name else (None, runs[0].name)
        title = "No name" if runs[0].origin.study_instance_uid else title
        entry = StudyEntry(runs[0].study, title, runs[0].origin, worst, *counts, attention, False, summary)
        return _Study(entry, name, in_order(runs), max(run.results.stat().st_mtime for run in runs))

    def _studies(self) -> dict[str, _Study]:
        """Read again whenever `analyze` or a signature has worked in the folder."""
        with self._lock:
            if (now := self._out.stat().st_mtime_ns) != self._read_at:
                self._read_at, found = now, defaultdict(list)
                for entry in read_entries(self._out):
                    with suppress(*DAMAGE):
                        run = _run(entry)
                        found[run.study, entry.study].append(run)
                self._known = {key: self._study(name, runs) for (key, name), runs in found.items()}
            return self._known

    def _matching(self, search: StudySearch) -> list[_Study]:
        def order(study: _Study) -> tuple[str, float, float]:
            worst = study.entry.worst if search.order == "worst" and study.entry.worst is not None else -1
            return study.entry.origin.study_date * (search.order == "date"), worst, study.changed

        return sorted((each for each in self._studies().values() if each.matches(search)), key=order, reverse=True)

    def search(self, search: StudySearch, skip: int, most: int) -> tuple[list[StudyEntry], int]:
        found = self._matching(search)
        return [each.entry for each in found[skip : skip + most]], len(found)

    def study(self, study_id: str) -> StudyEntry | None:
        found = self._studies().get(study_id)
        return replace(found.entry, pending=bool(found.name) and not self._refreshing.done()) if found else None

    def runs_of(self, study_id: str) -> list[RunEntry]:
        return found.runs if (found := self._studies().get(study_id)) else []

    def run(self, run_id: str) -> RunEntry | None:
        return next((run for study in self._studies().values() for run in study.runs if run.id == run_id), None)

    def tables(self, search: StudySearch) -> dict[str, bytes]:
        found = self._matching(search)
        runs = [
            TableRun(run.results.name, run.results, each.name) for each in found for run in each.runs if run.records
        ]
        return make_tables(runs, {each.name: each.entry.summary for each in found if each.name and each.entry.summary})

    @contextmanager
    def editing(self, run: RunEntry) -> Iterator[Path]:
        descriptor = os.open(run.results, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            before = len(history(run.results))
            yield run.results
            if len(history(run.results)) != before:
                self._changed()
        finally:
            os.close(descriptor)

    def analyse_anyway(self, run: RunEntry) -> None:
        if run.status != "skipped":
            raise CorrectionError("Only a skipped run can be analysed anyway.")
        self._process.call(tasks.analyse_anyway, run.results, self._process.options)
        self._changed()
