"""An SQLite index of the spool, so that nothing has to read every folder. It can be deleted, and is then rebuilt.

Only the node writes it. Workers and commands change the spool, which tells the node what to read again.
"""

import errno
import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from angionode.store.job import StudyJob
from angionode.store.receipts import DeliveryState
from angionode.store.status import JobStatus, StudyRun

VERSION = 1
"""Raise it whenever the tables, or the meaning of a column, change. An index of another version is rebuilt."""
SCHEMA = f"""
BEGIN;
CREATE TABLE runs (
    id TEXT PRIMARY KEY, study, instance, series, joined, status, edition, corrected, listed, attention, worst,
    queue,      -- 'analysis', or 'series' while a single frame waits for the others
    received,
    active,     -- when it arrived, or was last superseded or made current
    expires,    -- when keep_days began to count for its source, if they have
    routing     -- a hash of the destinations and rules under which this row was made
);
CREATE INDEX runs_by_study ON runs (study);
CREATE INDEX runs_by_instance ON runs (instance);
CREATE INDEX runs_by_series ON runs (series) WHERE series IS NOT NULL;
CREATE INDEX runs_by_time ON runs (listed, received, id);
CREATE INDEX runs_by_status ON runs (listed, status, received);
CREATE INDEX runs_in_queue ON runs (queue, received) WHERE queue IS NOT NULL;
CREATE INDEX runs_for_attention ON runs (received) WHERE attention;
CREATE INDEX runs_by_expiry ON runs (expires) WHERE expires IS NOT NULL;
CREATE TABLE studies (
    id TEXT PRIMARY KEY, status, has_folder, search, date, received, worst, runs, waiting, attention, own_attention,
    due,        -- when its last run came, if a summary is due and no run is waiting
    expires,    -- when keep_days began to count, if the study and all its runs are finished and expired
    routing
);
CREATE INDEX studies_by_time ON studies (received);
CREATE INDEX studies_due ON studies (due) WHERE due IS NOT NULL;
CREATE INDEX studies_by_expiry ON studies (expires) WHERE expires IS NOT NULL;
CREATE INDEX studies_for_attention ON studies (received) WHERE own_attention;
CREATE TABLE details (id TEXT PRIMARY KEY, record, patient, provenance, routes);
CREATE TABLE outstanding (
    job, is_study, destination, name, address, kind, received, tried, due,
    step        -- 'send', 'retry', 'commit' or 'refused'
);
CREATE INDEX outstanding_by_job ON outstanding (job);
CREATE INDEX outstanding_by_age ON outstanding (destination, step, received);
CREATE INDEX outstanding_by_try ON outstanding (destination, step, tried);
CREATE INDEX outstanding_by_kind ON outstanding (destination, kind, tried) WHERE step = 'refused';
CREATE TABLE refusals (time, sender, address, reason);
PRAGMA user_version = {VERSION};
COMMIT;
"""
Arguments = Sequence[Any] | Mapping[str, Any]


class Index:
    """One connection, for all threads. A fault of the database or its disk is raised as OSError."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._lock = connection, threading.RLock()

    @classmethod
    def in_memory(cls) -> Self:
        connection = sqlite3.connect(":memory:", isolation_level=None)
        connection.executescript(SCHEMA)
        return cls(connection)

    @classmethod
    def existing(cls, path: Path, check: bool = False) -> Self | None:
        """None unless the file holds an index of this version. `check` also looks for damage, and takes longer."""
        if not path.exists():
            return None
        index = cls(sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False))
        try:
            sound = not check or index.value("PRAGMA quick_check") == "ok"
            if sound and index.value("PRAGMA user_version") == VERSION:
                return index
        except OSError as error:
            if error.errno != errno.EBADMSG:
                raise
        index.close()
        return None

    @classmethod
    def for_node(cls, path: Path, shared: bool) -> Self:
        """Opens the index, or starts an empty one. `shared` is for a folder that other machines may have mounted."""
        if (index := cls.existing(path, check=True)) is None:
            for stale in path.parent.glob(f"{path.name}*"):
                stale.unlink()
            path.touch(0o600)
            index = cls(sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False))
            with index._using() as connection:
                connection.executescript(SCHEMA)
        index.rows(f"PRAGMA journal_mode = {'TRUNCATE' if shared else 'WAL'}")  # WAL needs shared memory
        index.rows("PRAGMA synchronous = FULL")
        return index

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection
            except sqlite3.DatabaseError as error:
                damaged = type(error) is sqlite3.DatabaseError
                advice = "; it is rebuilt at the next start" if damaged else ""
                raise OSError(errno.EBADMSG if damaged else errno.EIO, f"the index: {error}{advice}") from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Other threads wait for its end, so they never see half of it."""
        with self._using() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield

    def rows(self, query: str, arguments: Arguments = ()) -> list[tuple[Any, ...]]:
        with self._using() as connection:
            return connection.execute(query, arguments).fetchall()

    def column(self, query: str, arguments: Arguments = ()) -> list[Any]:
        return [row[0] for row in self.rows(query, arguments)]

    def value(self, query: str, arguments: Arguments = ()) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(query, arguments)), None)

    def _insert(self, table: str, **values: Any) -> None:
        self.rows(f"INSERT INTO {table} ({', '.join(values)}) VALUES (:{', :'.join(values)})", values)

    def job_ids(self) -> set[str]:
        """Those that have a folder."""
        return set(self.column("SELECT id FROM runs UNION ALL SELECT id FROM studies WHERE has_folder"))

    def study_of(self, run_id: str) -> str | None:
        return self.value("SELECT study FROM runs WHERE id = ?", [run_id])

    def runs_of(self, study_id: str) -> list[StudyRun]:
        """Superseded and expired ones too, in the order of their arrival."""
        query = """SELECT id, status, edition, corrected, received, routes, provenance
                   FROM runs JOIN details USING (id) WHERE study = ? ORDER BY received"""
        return [
            StudyRun(*row[:5], routes=json.loads(row[5]), provenance=json.loads(row[6]))  # type: ignore[misc]
            for row in self.rows(query, [study_id])
        ]

    def remove(self, job_id: str) -> None:
        for table, column in (("runs", "id"), ("studies", "id"), ("details", "id"), ("outstanding", "job")):
            self.rows(f"DELETE FROM {table} WHERE {column} = ?", [job_id])

    def put_run(self, run: JobStatus, routing: str) -> None:
        facts, marks = run.facts, run.marks
        held = facts.series and not (facts.frames or marks.still)
        self._put(run)
        self._insert(
            "runs",
            id=run.job.id,
            study=facts.study,
            instance=facts.instance,
            series=facts.series,
            joined=bool(facts.frames),
            status=run.status,
            edition=run.edition,
            corrected=marks.corrected,
            listed=run.listed,
            attention=run.needs_attention,
            worst=run.worst_percent,
            queue=("series" if held else "analysis") if run.status == "waiting" else None,
            received=facts.received,
            active=max(facts.received, marks.resent),
            expires=run.changed if run.settled and run.has_source and not run.awaits_its_run else None,
            routing=routing,
        )

    def put_study(self, study: JobStatus, routing: str) -> None:
        """Its runs must be in the index already."""
        query = """SELECT count(*) FILTER (WHERE status != 'superseded'), count(queue), coalesce(max(active), 0),
                          max(worst) FILTER (WHERE status != 'superseded'), coalesce(max(attention), 0),
                          count(*) FILTER (WHERE listed OR expires IS NOT NULL) FROM runs WHERE study = ?"""
        ((runs, waiting, active, worst, attention, unexpired),) = self.rows(query, [study.job.id])
        origin = study.facts.provenance
        self._put(study)
        self._insert(
            "studies",
            id=study.job.id,
            status=study.status,
            has_folder=study.job.folder.exists(),
            search=searchable(*(origin.get(key) or "" for key in ("patient_name", "patient_id", "accession_number"))),
            date=origin.get("study_date", ""),
            received=study.facts.received,
            worst=worst,
            runs=runs,
            waiting=waiting,
            attention=attention or study.needs_attention,
            own_attention=study.needs_attention,
            due=active if study.status == "waiting" and not waiting else None,
            expires=study.changed if study.finished and not unexpired else None,
            routing=routing,
        )

    def _put(self, status: JobStatus) -> None:
        self.remove(status.job.id)
        self._insert(
            "details",
            id=status.job.id,
            record=json.dumps(status.record()),
            patient=json.dumps(status.patient()),
            provenance=json.dumps(status.facts.provenance),
            routes=json.dumps([(route.name, route.address) for route in status.routes]),
        )
        for delivery in status.deliveries:
            for each in delivery.pending + delivery.having(DeliveryState.REFUSED):
                receipt, route = delivery.objects[each], delivery.route
                if each.revision not in status.withdrawn:
                    self._insert(
                        "outstanding",
                        job=status.job.id,
                        is_study=isinstance(status.job, StudyJob),
                        destination=route.key,
                        name=route.name,
                        address=route.address,
                        kind=each.kind,
                        received=status.facts.received,
                        tried=receipt.tried,
                        due=receipt.due,
                        step=receipt.step,
                    )


def searchable(*texts: str) -> str:
    """Text as a search compares it: without case, and with a name's separators as spaces."""
    return " ".join(" ".join(texts).replace("^", " ").replace("=", " ").replace(",", " ").casefold().split())
