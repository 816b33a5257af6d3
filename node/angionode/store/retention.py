"""Deleting what is done with, in two steps.

A run's source goes `keep_days` after its last delivery. Its results are small, and stay for as long as its study needs
them: a study is deleted whole, once every run has expired and nothing is owed to any destination.
"""

import time
from contextlib import suppress

from angionode.store.job import RunJob, StudyJob
from angionode.store.store import Store


def _expire_source(store: Store, run: RunJob, before: float) -> None:
    """This writes nothing before it has made room, so it works on a full disk."""
    frames = []
    with suppress(FileNotFoundError), store.spool.locked(run):
        status = store.status(run)
        if status.settled and status.changed < before and not status.awaits_its_run:
            frames = [each for each in store.statuses(status.facts.frames) if each.marks.part_of == run.id]
            for each in (*frames, status):
                store.spool.run(each.job.id).source.unlink(missing_ok=True)
    store.refresh(run, *(each.job for each in frames))


def _delete_study(store: Store, study: StudyJob, before: float) -> None:
    """Runs go first: if this is cut short, the summary is still there, and so no new one is due."""
    with store.index.transaction():  # a run that arrives now is indexed before this or after it
        runs = store.statuses(run.id for run in store.index.runs_of(study.id))
        status = store.status(study)
        if status.finished and status.changed < before and all(run.finished and not run.has_source for run in runs):
            for each in (*runs, status):
                with suppress(FileNotFoundError):
                    store.spool.discard(each.job.folder)
    store.refresh(study, *(run.job for run in runs))


def expire(store: Store, keep_days: float, most: int = -1) -> None:
    """Delete what has expired, the oldest first; at most so many runs and studies, if `most` is given."""
    before = time.time() - keep_days * 86400
    query = "SELECT id FROM {} WHERE expires < ? ORDER BY expires LIMIT ?"
    for run in map(store.spool.run, store.index.column(query.format("runs"), [before, most])):
        _expire_source(store, run, before)
    for study in map(store.spool.study, store.index.column(query.format("studies"), [before, most])):
        _delete_study(store, study, before)
