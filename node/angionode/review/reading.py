"""A reader's work on a run: corrections that wait in its folder, and the signature that makes them a revision.

A run has one list of unsigned corrections, which every tab shares and which survives a restart. A correction is added
to whatever the list then holds, so none is lost. Undoing and signing name the version that the reader saw.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from angionode.errors import AngionodeError, CorrectionError
from angionode.results.folder import Record
from angionode.results.revisions import Corrections, StaleRevisionError, checked_name
from angionode.review import tasks
from angionode.review.library import Library, RunEntry
from angionode.review.process import ReviewProcess
from angionode.store.job import DAMAGE, short_hash
from angionode.store.spool import publish

CHANGED = "This run was changed in another tab or by another reader. Check what it shows now, and try again."


@dataclass(frozen=True)
class Unsigned:
    """corrections.json: the corrections to revision `base` of the automatic result with this `digest`."""

    digest: str | None
    base: int
    corrections: Corrections = ()

    @property
    def version(self) -> str:
        return short_hash(json.dumps([self.digest, self.base, self.corrections], sort_keys=True))


def _signed_from(record: Record) -> Unsigned:
    return Unsigned(record["digest"], record["revision"] - 1, record["verified"]["corrections"])


def _unsigned(run: RunEntry, records: list[Record]) -> tuple[Unsigned, str | None]:
    """The run's waiting corrections, and what keeps them from being used, if anything does."""
    none = Unsigned(records[0].get("digest") if records else None, max(len(records) - 1, 0))
    try:
        saved = Unsigned(**json.loads(run.corrections.read_bytes()))
    except FileNotFoundError:
        return none, None
    except DAMAGE:
        return none, "The file of unsigned corrections is damaged."
    if any(_signed_from(record).version == saved.version for record in records[1:]):
        return none, None  # the node was stopped between the signature and the file's removal
    if saved.digest != none.digest:
        return none, "There are unsigned corrections to an earlier analysis of this run."
    return replace(saved, base=none.base), None


def _save(run: RunEntry, unsigned: Unsigned, scratch: Path) -> None:
    if not unsigned.corrections:
        return run.corrections.unlink(missing_ok=True)
    (draft := scratch / f".{run.id}.json").touch(0o600)
    draft.write_text(json.dumps(asdict(unsigned), indent=1))
    publish(draft, run.corrections)


def _history(records: list[Record]) -> list[dict[str, Any]]:
    keys = ("reader", "time", "changes")
    return [{"revision": r["revision"], **{key: r["verified"][key] for key in keys}} for r in reversed(records[1:])]


class Reading:
    """The methods that change a run raise CorrectionError, with words for the reader."""

    def __init__(self, library: Library, process: ReviewProcess) -> None:
        self._library, self._process = library, process

    def work(self, run: RunEntry, unsigned: Unsigned | None = None) -> tasks.Work:
        unsigned = unsigned or _unsigned(run, run.records)[0]
        place = tasks.Place(run.results, run.source)
        return tasks.Work(place, unsigned.base, unsigned.corrections, self._process.options)

    def state(self, run: RunEntry, known: str = "") -> dict[str, Any] | None:
        """All that a run's page shows but its frames; None if that is still what had the `stamp` `known`."""
        records = run.records
        unsigned, problem = _unsigned(run, records)
        stamp = short_hash(unsigned.version, problem, run.status, run.locked, run.deliveries, len(records))
        if stamp == known:
            return None
        draft: dict[str, Any] = {"changes": [], "review": None}
        locked = run.locked
        if records and records[-1]["status"] == "analyzed":
            try:
                draft = self._process.call(tasks.draft, self.work(run, unsigned))
            except AngionodeError as error:
                if unsigned.corrections:
                    problem = f"The unsigned corrections cannot be applied: {error}"
                else:
                    locked = f"It cannot be corrected: {error}."
        return {
            "stamp": stamp,
            "version": unsigned.version,
            "status": run.status,
            "reason": run.reason,
            "statements": records[-1].get("statements", []) if records else [],
            "locked": locked,
            "problem": problem,
            "history": _history(records),
            "deliveries": run.deliveries,
            **draft,
        }

    @contextmanager
    def _editing(self, run: RunEntry) -> Iterator[tuple[Unsigned, Path]]:
        with self._library.editing(run) as scratch:
            now = self._library.run(run.id)
            if now is None or now.locked or now.status != "analyzed":
                raise CorrectionError((now and now.locked) or "Only an analysed run can be corrected or signed.")
            unsigned, problem = _unsigned(now, now.records)
            if problem:
                raise CorrectionError(f"{problem} Discard them first.")
            yield unsigned, scratch

    def correct(self, run: RunEntry, correction: Mapping[str, Any]) -> None:
        """Add a correction, if it can be applied. It is on disk when this returns."""
        with self._editing(run) as (unsigned, scratch):
            longer = replace(unsigned, corrections=[*unsigned.corrections, correction])
            self._process.call(tasks.check, self.work(run, longer))
            _save(run, longer, scratch)

    def undo(self, run: RunEntry, version: str) -> None:
        """Take back the last unsigned correction."""
        with self._editing(run) as (unsigned, scratch):
            if unsigned.version != version:
                raise StaleRevisionError(CHANGED)
            _save(run, replace(unsigned, corrections=unsigned.corrections[:-1]), scratch)

    def discard(self, run: RunEntry, version: str) -> None:
        """Take back every unsigned correction, even of a run that can no longer be corrected."""
        with self._library.editing(run):
            if _unsigned(run, run.records)[0].version != version:
                raise StaleRevisionError(CHANGED)
            run.corrections.unlink(missing_ok=True)

    def sign(self, run: RunEntry, version: str, reader: str) -> None:
        """Make a revision of the corrections that had this `version`. The same request again changes nothing."""
        reader = checked_name(reader)
        with self._editing(run) as (unsigned, scratch):
            own = [record for record in run.records[1:] if record["verified"]["reader"] == reader]
            if any(_signed_from(record).version == version for record in own):
                return
            if unsigned.version != version:
                raise StaleRevisionError(CHANGED)
            if unsigned.corrections or not any(record["revision"] == unsigned.base for record in own):
                self._process.call(tasks.sign, self.work(run, unsigned), reader, scratch)
            run.corrections.unlink(missing_ok=True)
