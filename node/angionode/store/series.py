"""Joining instances that came one for each frame into runs.

Each instance has a job of its own, which holds it and answers for its copies and corrections. A run gets a further
job, which names its frames and has the results.
"""

import shutil
import time
from dataclasses import asdict, replace
from typing import Any

from angionode.dicom.read.series import split_into_runs
from angionode.store.instances import series_lock
from angionode.store.job import Job, RunJob, short_hash
from angionode.store.store import Store


def _run_of(store: Store, frames: list[RunJob]) -> RunJob:
    ids = [frame.id for frame in frames]
    run = store.spool.run(short_hash(ids))
    if not run.folder.exists():
        known = [frame.facts() for frame in frames]
        received, variant = max(each.received for each in known), "".join(each.variant for each in known)
        facts = replace(known[0], instance=run.id, frames=ids, received=received, variant=variant)
        senders = list(dict.fromkeys(sender for frame in frames for sender in frame.senders()))
        with store.spool.draft() as first:
            shutil.copyfile(frames[0].source, first)
            store.spool.create(run, first, {"facts.json": asdict(facts), "senders.json": senders})
    store.mark(run, superseded_by=None, corrected=False)
    return run


def join_series(store: Store, series: str) -> None:
    """Sort the instances with this `series_key` into runs and stills.

    A run that has gained a frame gets a new job, which supersedes the old one. The waiting frames are marked last,
    so that this is done again if it is cut short.
    """
    ids = store.index.column("SELECT id FROM runs WHERE series = ? ORDER BY received", [series])
    current = [each for each in store.statuses(ids) if each.has_source and not each.marks.superseded_by]
    frames = {store.spool.run(each.job.id).source: each for each in current if not each.facts.frames}
    groups = [[RunJob(path.parent) for path in group] for group in split_into_runs(frames)]
    with series_lock:
        if any(each.job.marks() != each.marks for each in current):
            return  # a frame has been superseded in the meantime
        runs = {frame: _run_of(store, group) for group in groups if len(group) > 1 for frame in group[:1]}
        place = {frame.id: runs.get(group[0]) for group in groups for frame in group}
        for old in (each for each in current if each.facts.frames and each.job not in runs.values()):
            shared = [frame for frame in old.facts.frames if frame in place] or list(place)
            successor = next((run.id for frame in shared if (run := place[frame])), shared[0] if shared else None)
            if successor:
                store.mark(old.job, superseded_by=successor, resent=time.time())
        changes: dict[Job, dict[str, Any]] = {}
        for frame in sorted(frames.values(), key=lambda each: each.status == "waiting"):
            run = place.get(frame.job.id)
            part_of, still = (run.id, False) if run else (None, True)
            if (frame.marks.part_of, frame.marks.still) != (part_of, still):
                changes[frame.job] = {"part_of": part_of, "still": still}
        store.mark_each(changes)
