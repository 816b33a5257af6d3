"""`angionode jobs`: the runs and studies of a data folder, in words or as JSON. It reads beside a running node."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from angionode.errors import SetupError
from angionode.settings import Settings
from angionode.store import actions, queries
from angionode.store.index import Index
from angionode.store.job import STUDY_PREFIX, Job, RunJob
from angionode.store.migration import as_saved
from angionode.store.receipts import by_state
from angionode.store.routing import Router
from angionode.store.spool import FORMAT, Spool
from angionode.store.status import JobStatus
from angionode.store.store import INDEX, Store

NEWEST = 100
"""So many are listed in words, unless all are asked for."""
COLUMNS = "id, received, record, patient"
Row = tuple[str, float, str, str]
"""A job's id and time of arrival, and its record and its patient as JSON."""


class Listing:
    """Reads the node's index, and the folders only where that is behind. With no index, it reads them all."""

    def __init__(self, settings: Settings) -> None:
        spool = Spool(settings.data_dir).existing()
        index = Index.existing(spool.root / INDEX) if spool.read("format") == FORMAT else None
        self._store = Store(spool, index or Index.in_memory(), Router(settings))
        if index is None:
            ids = spool.job_ids()
            self._store.put(self._read([each for each in ids if not each.startswith(STUDY_PREFIX)]), ids)
        self._behind = spool.changed() | spool.differing(index.job_ids()) if index else set()

    def _read(self, job_ids: Sequence[str]) -> list[JobStatus]:
        found = []
        for job in map(self._store.spool.job, job_ids):
            with suppress(FileNotFoundError):
                found.append(self._store.status(as_saved(job) if isinstance(job, RunJob) else job))
        return found

    def _find(self, job_id: str) -> Job:
        if (job := self._store.spool.migrated().find(job_id)) is None:
            raise SetupError(f"there is no job {job_id!r} in {self._store.spool.root}")
        return job

    def change(self, retry: Sequence[str], dismiss: Sequence[str]) -> list[Row]:
        """Returns the rows of the changed jobs."""
        retried, dismissed = [*map(self._find, retry)], [*map(self._find, dismiss)]
        for job in retried:
            actions.retry(self._store.spool, job)
        for job in dismissed:
            actions.dismiss(self._store.spool, self._store.status(job))
        return list(map(_row, self._read([*retry, *dismiss])))

    def runs(self, most: int = -1) -> tuple[list[Row], int]:
        """The newest runs, oldest first, and the number of all."""
        index, behind = self._store.index, [each for each in self._behind if not each.startswith(STUDY_PREFIX)]
        where = "listed = 1 AND id NOT IN (SELECT value FROM json_each(?))"
        query = f"SELECT {COLUMNS} FROM runs JOIN details USING (id) WHERE {where}"
        rows = index.rows(f"{query} ORDER BY received DESC LIMIT ?", [json.dumps(behind), most])
        read = [_row(status) for status in self._read(behind) if status.listed]
        count = index.value(f"SELECT count(*) FROM runs WHERE {where}", [json.dumps(behind)]) + len(read)
        return sorted([*rows, *read], key=lambda row: row[1])[-most if most > 0 else 0 :], count

    def studies(self, most: int = -1) -> tuple[list[Row], int]:
        """The newest studies, oldest first, and the number of all."""
        query = f"SELECT {COLUMNS} FROM studies JOIN details USING (id) ORDER BY received DESC LIMIT ?"
        return self._store.index.rows(query, [most])[::-1], self._store.index.value("SELECT count(*) FROM studies")

    def remarks(self) -> Iterator[str]:
        """What an operator should know that no run's lines say."""
        if summaries := queries.summaries_for_attention(self._store.index):
            yield f"Summaries that need attention: {len(summaries)}. --studies lists them."
        if dropped := self._store.dropped.most_common():
            yield f"Acknowledged and dropped: {', '.join(f'{kind} ({count})' for kind, count in dropped)}."


def _row(status: JobStatus) -> Row:
    record = status.record()
    if status.unrouted and status.receipts:  # the command lacks the node's settings, so it goes by the receipts
        stuck = any(r.tries and not r.arrived for known in status.receipts.values() for r in known.objects.values())
        record["needs_attention"] = stuck or bool(status.problems)
    return status.job.id, status.facts.received, json.dumps(record), json.dumps(status.patient())


def as_json(rows: Sequence[Row], with_patients: bool) -> str:
    """The records are JSON already: parsing 50,000 only to write them again would take seconds."""
    records = (f'{record[:-1]}, "patient": {patient}}}' if with_patients else record for _, _, record, patient in rows)
    return "[" + ",\n ".join(records) + "]"


def _lines(job: dict[str, Any]) -> Iterator[str]:
    status = ": ".join(filter(None, (job["status"], job["reason"])))
    if job["status"] == "waiting":
        status = "waiting for its summary" if job["job"] == job["study"] else "waiting for analysis"
    yield f"{job['received'][:19].replace('T', ' ')}  {job['job']}  {status}"
    if patient := job.get("patient"):
        yield f"    {patient['name']!r}, ID {patient['id']!r}"  # quoted, so that no control character gets through
    yield from (f"    {statement}" for statement in job["statements"])
    if job["objects"] and not job["deliveries"] and not job["superseded_by"]:
        yield "    not sent yet"
    for address, states in job["deliveries"].items():
        yield from (f"    {address}: {names} {state}" for state, names in by_state(states).items())
    if job["superseded_by"] or job["status"] != "failed":
        yield from (f"    needs attention: {problem}" for problem in job["problems"])
    if job["source_deleted"]:
        yield "    its source has expired and is deleted; its results are kept"


def in_words(rows: Sequence[Row], with_patients: bool) -> list[str]:
    return [line for job in json.loads(as_json(rows, with_patients)) for line in _lines(job)]
