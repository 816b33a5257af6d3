"""The questions that pages, metrics and the scheduler put to the index. None of them opens a folder."""

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from angionode.store.index import Index, searchable
from angionode.store.routing import Sender

RunFilter = Literal["all", "waiting", "attention"]
StudyFilter = Literal["all", "waiting", "attention", "done", "unsigned", "signed"]
StudyOrder = Literal["received", "date", "worst"]
REFUSALS_KEPT = 100

UNSIGNED = "analyzed 0"
"""The edition of an analysed run that has no revision."""

_QUEUED = "listed = 1 AND status = 'waiting'"
_HELD = "SELECT job FROM outstanding WHERE step != 'refused'"
_RUNS = {
    "all": "listed = 1",
    "waiting": f"id IN (SELECT id FROM runs WHERE {_QUEUED} UNION {_HELD})",
    "attention": "attention",
}
_ANALYSED = "SELECT study FROM runs WHERE status = 'analyzed'"
_UNSIGNED = f"id IN ({_ANALYSED} AND coalesce(edition, '{UNSIGNED}') = '{UNSIGNED}')"
_STUDIES = {
    "all": "1",
    "waiting": "status = 'waiting'",
    "attention": "attention",
    "done": "status != 'waiting' AND NOT attention",
    "unsigned": _UNSIGNED,
    "signed": f"id IN ({_ANALYSED}) AND NOT {_UNSIGNED}",
}


def run_ids(index: Index, show: RunFilter = "all", skip: int = 0, most: int = -1) -> list[str]:
    """Newest first."""
    return index.column(
        f"SELECT id FROM runs WHERE {_RUNS[show]} ORDER BY received DESC LIMIT ? OFFSET ?", [most, skip]
    )


def run_counts(index: Index) -> dict[str, int]:
    """For each `RunFilter`. A run is "waiting" until it is analysed and delivered."""
    return {show: index.value(f"SELECT count(*) FROM runs WHERE {where}") for show, where in _RUNS.items()}


def runs_by_status(index: Index) -> dict[str, int]:
    return dict(index.rows("SELECT status, count(*) FROM runs WHERE listed = 1 GROUP BY status"))


def oldest_waiting(index: Index) -> float | None:
    return index.value(f"SELECT min(received) FROM runs WHERE {_QUEUED}")


def queue_length(index: Index) -> int:
    """The runs that await analysis."""
    return index.value(f"SELECT count(*) FROM runs WHERE {_QUEUED}")


def attention_count(index: Index) -> int:
    """The runs and summaries that need an operator."""
    return index.value("SELECT count(*) FROM runs WHERE attention") + len(summaries_for_attention(index))


def summaries_for_attention(index: Index) -> list[str]:
    """The studies whose own summary needs attention, whatever their runs do. Newest first."""
    return index.column("SELECT id FROM studies WHERE own_attention ORDER BY received DESC")


class StudyRow(NamedTuple):
    """`runs` counts the current ones, and `worst` is their tightest stenosis in percent."""

    id: str
    status: str
    worst: float | None
    runs: int
    waiting: int
    attention: bool


@dataclass(frozen=True)
class StudySearch:
    """Each of `words` must be in the patient's name, the patient ID or the accession number, in either case."""

    words: str = ""
    since: date | None = None
    until: date | None = None
    show: StudyFilter = "all"
    order: StudyOrder = "received"


def find_studies(index: Index, search: StudySearch, skip: int = 0, most: int = -1) -> tuple[list[StudyRow], int]:
    """One page of the studies that match, the latest or the worst first, and the number of all that do."""
    tests = [("instr(search, ?)", word) for word in searchable(search.words).split()[:20]]
    dates = (("date >= ?", search.since), ("date != '' AND date <= ?", search.until))
    tests += [(test, day.isoformat()) for test, day in dates if day]
    where = " AND ".join(["(runs OR attention)", _STUDIES[search.show], *(test for test, _ in tests)])
    values = [value for _, value in tests]
    order = {"received": "", "date": "date DESC,", "worst": "worst DESC,"}[search.order]
    query = f"SELECT {', '.join(StudyRow._fields)} FROM studies WHERE {where} ORDER BY {order} received DESC"
    rows = index.rows(f"{query} LIMIT ? OFFSET ?", [*values, most, skip])
    return list(map(StudyRow._make, rows)), index.value(f"SELECT count(*) FROM studies WHERE {where}", values)


def study_row(index: Index, study_id: str) -> StudyRow | None:
    rows = index.rows(f"SELECT {', '.join(StudyRow._fields)} FROM studies WHERE id = ?", [study_id])
    return StudyRow._make(rows[0]) if rows else None


def runs_to_show(index: Index, study_id: str) -> list[str]:
    """A study's current runs, and those superseded ones that are no mere frames of another and have not expired."""
    return index.column("SELECT id FROM runs WHERE study = ? AND (listed = 1 OR status != 'superseded')", [study_id])


class Backlog(NamedTuple):
    """For one destination: the runs and summaries not yet stored or committed, and the runs with a refused object."""

    key: str
    name: str
    address: str
    runs: int
    summaries: int
    refused: int


def backlogs(index: Index) -> list[Backlog]:
    query = """SELECT destination, name, address,
                      count(DISTINCT job) FILTER (WHERE step != 'refused' AND NOT is_study),
                      count(DISTINCT job) FILTER (WHERE step != 'refused' AND is_study),
                      count(DISTINCT job) FILTER (WHERE step = 'refused' AND NOT is_study)
               FROM outstanding GROUP BY destination"""
    return list(map(Backlog._make, index.rows(query)))


def destinations_owed(index: Index) -> list[str]:
    """Their keys."""
    return index.column("SELECT DISTINCT destination FROM outstanding")


def next_unsent(index: Index, destination: str) -> str | None:
    """The oldest job with an object that has never been tried."""
    query = "SELECT job FROM outstanding WHERE destination = ? AND step = 'send' ORDER BY received LIMIT 1"
    return index.value(query, [destination])


def next_due(index: Index, destination: str, since: float, kinds: Collection[str]) -> str | None:
    """The job that has waited longest for another try, of those for which `Receipt.is_due` holds.

    Last of all come those with a refused object of one of these `kinds`.
    """
    query = """SELECT job FROM outstanding WHERE destination = :destination AND step = :step
               AND (due <= :now OR tried NOT BETWEEN :since AND :now) ORDER BY tried LIMIT 1"""
    for step in ("commit", "retry"):
        if job := index.value(query, {"destination": destination, "step": step, "now": time.time(), "since": since}):
            return job
    query = """SELECT job FROM outstanding INDEXED BY outstanding_by_kind
               WHERE destination = ? AND step = 'refused' AND kind = ? AND tried < ? LIMIT 1"""
    return next(filter(None, (index.value(query, [destination, kind, since]) for kind in kinds)), None)


def awaiting_analysis(index: Index, most: int) -> list[str]:
    """Oldest first."""
    return index.column("SELECT id FROM runs WHERE queue = 'analysis' ORDER BY received LIMIT ?", [most])


def quiet_series(index: Index, before: float) -> list[str]:
    """The keys of the series that have single frames waiting, and have had no instance since that time."""
    query = """SELECT series FROM runs WHERE series IN (SELECT series FROM runs WHERE queue = 'series')
               GROUP BY series HAVING max(active) <= ?"""
    return index.column(query, [before])


def quiet_studies(index: Index, before: float, most: int = -1) -> list[str]:
    """The studies that are due a summary, and have had no run since that time."""
    return index.column("SELECT id FROM studies WHERE due <= ? ORDER BY due LIMIT ?", [before, most])


def next_to_be_quiet(index: Index, after: float) -> float | None:
    """Of the studies that are due a summary and have had a run since that time, the earliest of their last arrivals."""
    return index.value("SELECT min(due) FROM studies WHERE due > ?", [after])


class Refusal(NamedTuple):
    """An instance that was answered with a failure. The reason holds no patient data."""

    time: float
    sender: str
    address: str
    reason: str


def note_refusal(index: Index, sender: Sender, reason: str) -> None:
    with suppress(OSError), index.transaction():  # a full disk is one of the reasons
        index.rows("INSERT INTO refusals VALUES (?, ?, ?, ?)", [time.time(), *sender, reason])
        index.rows("DELETE FROM refusals WHERE rowid <= last_insert_rowid() - ?", [REFUSALS_KEPT])


def refusals(index: Index) -> list[Refusal]:
    """Newest first."""
    return list(map(Refusal._make, index.rows("SELECT * FROM refusals ORDER BY rowid DESC")))
