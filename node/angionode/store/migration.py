"""From format 1, which releases 0.1 and 0.2 wrote, to format 2.

Each step is a rename or a deletion that can be repeated, and a run's facts.json comes last. So the migration can be
killed at any point, and goes on at the next start.
"""

import json
import logging
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from angionode.dicom.read.header import read_header
from angionode.errors import InputError
from angionode.store.job import DAMAGE, Facts, RunJob
from angionode.store.receipts import DeliveryState, History, Receipt, Receipts
from angionode.store.spool import FORMAT, Spool

log = logging.getLogger(__name__)


class FormatOneRun(RunJob):
    """Reads a run's folder at any point before the end of its migration, as it will be after it."""

    @property
    def results(self) -> Path:
        return self.folder / "answer" if (self.folder / "answer").exists() else super().results

    def facts(self) -> Facts:
        received = self.source.stat().st_mtime
        try:
            facts = Facts.of(read_header(self.source)[0], received, analysis="")
        except InputError:
            return Facts.unknown(self.id, received)
        return replace(facts, series=None) if self.results.exists() else facts  # an answered frame stays a still

    def receipts(self) -> Receipts:
        """receipts.json had "stored", "committed", "refused" or "waiting: REASON" for each address and file name."""
        if not (path := self.folder / "receipts.json").exists():
            return super().receipts()
        uids, when, receipts = {each.name: each.uid for each in self.objects()}, path.stat().st_mtime, Receipts()
        for address, states in json.loads(path.read_bytes()).items():
            receipts[address] = History(address, address)
            for name in uids.keys() & states:
                state, _, reason = states[name].partition(": ")
                receipts[address].objects[uids[name]] = Receipt(
                    DeliveryState(state), reason or None, tries=1, tried=when
                )
        return receipts


def as_saved(job: RunJob) -> RunJob:
    """The reader for the format that the folder is in."""
    return job if (job.folder / "facts.json").exists() else FormatOneRun(job.folder)


def migrate_run(spool: Spool, job: RunJob) -> None:
    """Does nothing to a folder in format 2. A damaged one is left as it is, and shows as a failed run."""
    if (old := as_saved(job)) is job:
        return
    try:
        facts, receipts = old.facts(), old.receipts()
    except DAMAGE:
        return
    if receipts:
        spool.save_receipts(job, receipts)
    (job.folder / "receipts.json").unlink(missing_ok=True)
    if old.results != job.results:
        old.results.rename(job.results)
    spool.save(job, "facts.json", asdict(facts))


def _supersede(spool: Spool, copies: list[RunJob]) -> None:
    """Format 1 kept each copy of an instance as a job of its own, and gave all in one study the same result UIDs."""
    *earlier, last = sorted(copies, key=lambda job: (job.facts().received, job.id))
    for job in earlier:
        corrected = job.facts().header != last.facts().header
        if corrected or job.failed():
            spool.mark(job, superseded_by=last.id, corrected=corrected)


def migrate(spool: Spool) -> None:
    copies: dict[tuple[str, str], list[RunJob]] = defaultdict(list)
    folders = sorted(spool.runs.iterdir())
    for count, job in enumerate(map(RunJob, folders)):
        if count % 5000 == 0:
            log.info("migrating to format %s: %d of %d runs", FORMAT, count, len(folders), extra={"event": "migrating"})
        migrate_run(spool, job)
        with suppress(*DAMAGE):
            facts = job.facts()
            copies[facts.instance, facts.provenance["study_instance_uid"]].append(job)
    for jobs in copies.values():
        if len(jobs) > 1:
            _supersede(spool, jobs)
    (spool.root / "wake").unlink(missing_ok=True)
    spool.write("format", FORMAT)
