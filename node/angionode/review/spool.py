"""A node's spool as a library."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from angionode.batch.tables import TableRun, make_tables
from angionode.inputs import Input
from angionode.provenance import Provenance
from angionode.review.library import Library, RunEntry, StudyEntry, in_order, series_name
from angionode.store import actions, queries
from angionode.store.job import DAMAGED, RunJob
from angionode.store.receipts import by_state
from angionode.store.status import JobStatus
from angionode.store.store import Store


def origin_of(saved: dict[str, Any]) -> Provenance:
    return Provenance(**{field.name: saved[field.name] for field in fields(Provenance) if field.name in saved})


def delivery_lines(status: JobStatus) -> list[tuple[str, str, str]]:
    """For each destination and state: the destination's name, the objects, and the state in words."""
    names = {route.address: route.name for route in status.routes}
    return [
        (names.get(address, address), objects, state)
        for address, states in status.record()["deliveries"].items()
        for state, objects in by_state(states).items()
    ]


class SpoolLibrary(Library):
    def __init__(self, store: Store) -> None:
        self._store = store

    def _summary(self, study_id: str) -> Path | None:
        return next(reversed(self._store.spool.study(study_id).revisions()), None)

    def _study(self, row: queries.StudyRow) -> StudyEntry:
        runs = self._store.index.runs_of(row.id)
        origin = origin_of(max(runs, key=lambda run: (run.current, run.received)).provenance if runs else {})
        editions = [run.edition for run in runs if run.status == "analyzed"]
        signed = sum(edition not in (None, queries.UNSIGNED) for edition in editions)
        counts = row.runs, len(editions), signed, row.waiting
        pending, summary = row.status == "waiting", self._summary(row.id)
        return StudyEntry(row.id, "No name", origin, row.worst, *counts, bool(row.attention), pending, summary)

    def search(self, search: queries.StudySearch, skip: int, most: int) -> tuple[list[StudyEntry], int]:
        rows, count = queries.find_studies(self._store.index, search, skip, most)
        return list(map(self._study, rows)), count

    def study(self, study_id: str) -> StudyEntry | None:
        row = queries.study_row(self._store.index, study_id)
        return row and self._study(row)

    def _run(self, status: JobStatus) -> RunEntry:
        job, origin, locked = self._store.spool.run(status.job.id), origin_of(status.facts.provenance), None
        if status.status == "superseded":
            locked = "A later copy has replaced this run."
        elif not status.has_source:
            locked = "Its source has expired and is deleted, so it can no longer be played or corrected."
        source = Input(job.source, fault="its source has expired")
        if status.has_source:
            source = Input.of([job.source] if status.reason == DAMAGED else job.files())
        sent = [f"{name}: {objects} {state}" for name, objects, state in delivery_lines(status)]
        sent += ["No destination takes this run, so its results are kept."] * status.unrouted
        known = job.id, status.facts.study, series_name(origin), origin, status.status, status.reason
        return RunEntry(*known, job.results, source, job.corrections, locked, sent)

    def runs_of(self, study_id: str) -> list[RunEntry]:
        ids = queries.runs_to_show(self._store.index, study_id)
        return in_order([self._run(status) for status in self._store.statuses(ids)])

    def run(self, run_id: str) -> RunEntry | None:
        found = self._store.statuses([run_id]) if isinstance(self._store.spool.find(run_id), RunJob) else []
        return self._run(found[0]) if found else None

    def tables(self, search: queries.StudySearch) -> dict[str, bytes]:
        index, spool = self._store.index, self._store.spool
        studies = [row.id for row in queries.find_studies(index, search)[0]]
        jobs = [(spool.run(run.id), study) for study in studies for run in index.runs_of(study) if run.current]
        runs = [
            TableRun(job.id, job.results, study)
            for job, study in jobs
            if job.outcome() not in (None, ("failed", DAMAGED))
        ]
        return make_tables(runs, {study: folder for study in studies if (folder := self._summary(study))})

    @contextmanager
    def editing(self, run: RunEntry) -> Iterator[Path]:
        with self._store.editing(self._store.spool.run(run.id)):
            yield self._store.spool.incoming

    def analyse_anyway(self, run: RunEntry) -> None:
        actions.analyse_anyway(self._store.spool, job := self._store.spool.run(run.id))
        self._store.refresh(job)
