"""Filing a received instance: as a new run, as a copy of one, or as a correction that supersedes one.

A SOP Instance UID has one current job, which is the one for the copy that came last.
"""

import filecmp
import hashlib
import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from angionode.dicom.identity import same_pixels
from angionode.runtime.child import in_child
from angionode.store import actions
from angionode.store.job import DAMAGE, Facts, RunJob, short_hash
from angionode.store.receipts import Receipts
from angionode.store.routing import Sender
from angionode.store.spool import publish
from angionode.store.store import Store

COMPARE_SECONDS = 20
"""The sender is waiting for its response."""
_LOCKS = [threading.Lock() for _ in range(64)]
series_lock = threading.RLock()
"""Held while single frames are joined into runs, or superseded."""


def _same(job: RunJob, facts: Facts, received: Path) -> bool | None:
    """Whether the job holds this very run, in any transfer syntax. None if its pixels cannot be compared."""
    with suppress(*DAMAGE):
        if job.facts().header != facts.header:
            return False
        if filecmp.cmp(job.source, received, shallow=False):
            return True
        return in_child(same_pixels, job.source, received, seconds=COMPARE_SECONDS)
    return None


def _stands(job: RunJob, facts: Facts) -> bool:
    """Whether its results answer a copy too. Other models make new ones, but never in place of a reader's work."""
    return job.facts().analysis == facts.analysis or len(job.revisions()) > 1 or job.corrections.exists()


def _candidates(store: Store, facts: Facts) -> Iterator[RunJob]:
    key = short_hash(facts.header, facts.analysis)
    return (store.spool.run(key if count == 1 else f"{key}-{count}") for count in itertools.count(1))


def file_instance(store: Store, received: Path, facts: Facts, sender: Sender) -> tuple[RunJob, bool]:
    """Take a whole instance into the spool for good.

    Returns:
        Its job, and whether that is new. A copy makes no new job, unless the first failed or had other models.
    """
    with _LOCKS[hash(facts.instance) % len(_LOCKS)]:
        alike = list(itertools.takewhile(lambda job: job.folder.exists(), _candidates(store, facts)))
        indexed = map(store.spool.run, store.index.column("SELECT id FROM runs WHERE instance = ?", [facts.instance]))
        earlier = {job: _same(job, facts, received) for job in {*alike, *indexed} if job.folder.exists()}
        twins = (job for job, same in earlier.items() if same and _stands(job, facts))
        job = max((job for job in twins if not job.failed()), key=lambda job: len(job.revisions()), default=None)
        if new := job is None:
            job = next(job for job in _candidates(store, facts) if not job.folder.exists())
            if any(earlier.get(each) is False for each in alike):
                with received.open("rb") as file:
                    facts = replace(facts, variant=hashlib.file_digest(file, "sha256").hexdigest()[:24])
            _create(store, job, received, facts, sender, [each for each in earlier if earlier[each] is not False])
        assert job is not None
        if not new:
            _take_again(store, job, received, sender)
        for other, same in earlier.items():
            if other != job:
                supersede(store, other, job, corrected=same is False)
        store.refresh(job)
    return job, new


def _create(store: Store, job: RunJob, received: Path, facts: Facts, sender: Sender, copies: list[RunJob]) -> None:
    """The job inherits its copies' senders and receipts, so that an object with the same UID does not go out twice."""
    senders, receipts = [], Receipts()
    for copy in copies:
        with suppress(*DAMAGE):
            senders += copy.senders()
            receipts.inherit(copy.receipts())
    files = {"facts.json": asdict(facts), "senders.json": list(dict.fromkeys([*senders, sender]))}
    store.spool.create(job, received, files | ({"deliveries.json": receipts.to_json()} if receipts else {}))


def _take_again(store: Store, job: RunJob, received: Path, sender: Sender) -> None:
    spool, marks = store.spool, job.marks()
    if sender not in job.senders():
        with spool.editing(job):
            spool.save(job, "senders.json", [*job.senders(), sender])
    if marks.superseded_by:  # a correction has been undone
        with store.editing(job):
            if not job.source.exists():  # it has expired since the two were compared
                publish(received, job.source)
            if job.marks().dismissed:  # its objects have been removed from the destinations
                spool.save_receipts(job, Receipts())
            spool.mark(job, superseded_by=None, corrected=False, resent=time.time(), dismissed=[], part_of=None)
    elif marks.part_of and (run := spool.run(marks.part_of)).failed():
        actions.retry(spool, run)


def supersede(store: Store, job: RunJob, successor: RunJob, corrected: bool) -> None:
    """Mark a job as superseded. A frame's correction holds for its runs, and the other frames are joined anew."""
    with series_lock:
        try:
            marks, series = job.marks(), job.facts().series
        except DAMAGE:
            return
        if (marks.superseded_by, marks.corrected) == (successor.id, corrected):
            return
        joined = store.index.column("SELECT id FROM runs WHERE series = ? AND joined", [series])
        for run in store.statuses(joined):
            if corrected and job.id in run.facts.frames and not run.marks.corrected:
                store.mark(run.job, superseded_by=successor.id, corrected=True, resent=time.time())
            for frame in map(store.spool.run, run.facts.frames if run.job.id == marks.part_of else []):
                if frame != job and frame.source.exists() and frame.marks().part_of == run.job.id:
                    store.mark(frame, part_of=None, still=False)
        store.mark(job, superseded_by=successor.id, corrected=corrected, resent=time.time())
