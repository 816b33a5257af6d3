"""Ten senders against a node that is killed and whose disk fills: python -m benchmarks.soak.

The PACS goes away, refuses SEG for a while, and aborts at random. Some runs are sent again under another patient,
before or after their results go out, and some of those once more under the first.
Every run must be answered once, under the patient that it last had.

It mounts a small disk of its own in a user namespace, so it needs Linux but not root. The faults fall in the first
60% of the runs; memory is watched over the rest, in one unbroken process.
"""

import argparse
import contextlib
import copy
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from pydicom import dcmread, uid

from angionode.store import actions
from benchmarks.memory import resident_mb
from tests.support.files import NAME, PATIENT_ID, xa
from tests.support.network import NodeProcess, Pacs, assert_private, store, wait_for

SENDERS, BACKLOG = 10, 12
TROUBLED = 0.6
CORRECTED, ABORTED = 0.15, 0.03


class Soak:
    def __init__(self, folder, template, plugin):
        self.template, self.pacs = template, Pacs().start()
        self.statuses, self.acknowledged, self.answers = Counter(), [], defaultdict(set)
        self.summaries, self.refusing, self.aborts = defaultdict(set), False, 0
        self.pacs.respond, self.in_doubt = self._note, set()
        (folder / "data").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1g", "soak", folder / "data"], check=True)
        settings = {"plugins": plugin, "keep_days": 0, "retry_seconds": 2, "min_free_mb": 16, "study_quiet_seconds": 1}
        self.node = NodeProcess(folder, f"--to={self.pacs.address}", **settings)
        self.allowed = 0

    def _note(self, event):
        self.pacs.received.clear()
        result = event.dataset
        if self.refusing and result.Modality == "SEG":
            return 0x0122
        kept = self.summaries if "study" in result.SeriesDescription else self.answers
        if kept is self.summaries and result.StudyInstanceUID in self.in_doubt:
            return 0xA700  # or, with keep_days = 0, the node would have forgotten the study before its correction
        kept[result.StudyInstanceUID, result.PatientID].add(result.SOPInstanceUID)
        if random.random() < ABORTED:  # having stored it, which the node cannot know
            self.aborts += 1
            event.assoc.abort()
        return 0

    def answered(self):
        return sum(len(self.answers[study]) >= 3 for study in list(self.acknowledged))

    def _store(self, run, number):
        """As a PACS does: until the node says Success."""
        while True:
            status = None
            with contextlib.suppress(RuntimeError):
                status = store(self.node.port, run, calling=f"LAB{number % SENDERS}")[0].get("Status")
            self.statuses[status] += 1
            if status == 0:
                return
            time.sleep(0.5)

    def send(self, number):
        wait_for(lambda: number < self.allowed, 3600)
        run, dice = copy.deepcopy(self.template), random.Random(number)
        run.StudyInstanceUID, run.SOPInstanceUID = uid.generate_uid(), uid.generate_uid()
        self.in_doubt.add(run.StudyInstanceUID)
        self._store(run, number)
        for patient in (f"{PATIENT_ID}-B", PATIENT_ID)[: dice.choice((1, 1, 2)) * (dice.random() < CORRECTED)]:
            if dice.random() < 0.5:  # once the wrong results have begun to go out
                wait_for(lambda: self.answers[run.StudyInstanceUID, run.PatientID], 3600)
            else:
                time.sleep(dice.uniform(0, 2))
            run.PatientID = patient
            self._store(run, number)
        self.in_doubt.remove(run.StudyInstanceUID)
        self.acknowledged.append((run.StudyInstanceUID, run.PatientID))

    def refusal(self):
        """Until the PACS has been set up for SEG, and the operator has pressed Retry."""
        self.refusing = True
        self.allowed += 3
        time.sleep(2)
        self.refusing = False
        time.sleep(0.5)
        for record in self.node.records():
            if "refused" in str(record["deliveries"]):
                with contextlib.suppress(FileNotFoundError):  # it has gone out since, and expired
                    actions.retry(self.node.spool, self.node.spool.job(record["job"]))

    def misfiled(self):
        """The runs whose objects the PACS has under a wrong patient, and those of them that the node does not flag."""
        wrong = {study for kept in (self.answers, self.summaries) for study in list(kept) if kept[study]}
        wrong -= set(self.acknowledged)
        flagged = (
            self.node.spool.run(each["job"]).facts().provenance for each in self.node.records() if each["problems"]
        )
        return wrong, wrong - {(each["study_instance_uid"], each["patient_id"]) for each in flagged}

    def emptied(self):
        """Whether all has expired, once the operator has dismissed what went out under a wrong patient."""
        records = self.node.records() + self.node.records(studies=True)
        for record in records:
            if record["problems"] and record["status"] != "failed":
                self.node.signed_in("POST", f"/runs/{record['job']}/dismiss")
        return not records and not self.node.spool.job_ids()

    def kill(self):
        """The node alone, its analysis process alone, or both."""
        self.allowed += 4  # so that some are being received
        time.sleep(random.uniform(0, 0.1))
        children, kind = psutil.Process(self.node.process.pid).children(), random.randrange(4)
        for child in children if kind < 2 else []:
            child.kill()
        if kind:
            self.node.kill()
            self.node.start()

    def outage(self):
        self.pacs.stop()
        self.allowed += BACKLOG
        time.sleep(3)
        self.pacs.start()

    def full_disk(self):
        filler, refused = self.node.spool.root / "filler", self.statuses[0xA700]

        def refusing():
            with contextlib.suppress(OSError), filler.open("ab", buffering=0) as file:
                while file.write(bytes(2**22)):
                    pass
            self.allowed = max(self.allowed, len(self.acknowledged) + 3)
            return self.statuses[0xA700] > refused + 5

        wait_for(refusing)
        filler.unlink()

    def run(self, runs, kills):
        """Returns the resident memory after each answer of the quiet part."""
        faults = [self.kill] * kills + [self.outage, self.full_disk, self.refusal] * max(kills // 7, 1)
        schedule = sorted(((random.uniform(0, TROUBLED * runs), fault) for fault in faults), key=lambda each: each[0])
        memory, progress = {}, (0, time.monotonic())
        pool = ThreadPoolExecutor(SENDERS)
        senders = [pool.submit(self.send, number) for number in range(runs)]
        while (answered := self.answered()) < runs and time.monotonic() - progress[1] < 90:
            progress = progress if answered == progress[0] else (answered, time.monotonic())
            self.allowed = max(
                self.allowed, min(answered + BACKLOG, int(schedule[0][0]) + BACKLOG if schedule else runs)
            )
            time.sleep(random.uniform(0, 0.2))
            if schedule and answered >= schedule[0][0]:
                schedule.pop(0)[1]()
            elif not schedule:
                memory[answered] = resident_mb(self.node.process.pid)
            for sender in filter(lambda sender: sender.done(), senders):
                sender.result()
        return list(memory.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help="an XA run that the plugin answers; by default a small drawn one")
    parser.add_argument("--plugin", default="coronary")
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.folder is None:
        with tempfile.TemporaryDirectory() as folder:
            inner = ["unshare", "-rm", sys.executable, "-m", __spec__.name, *sys.argv[1:], f"--folder={folder}"]
            sys.exit(subprocess.run(inner).returncode)
    random.seed(given.seed)
    template = dcmread(given.file) if given.file else xa()
    template.PatientName, template.PatientID = NAME, PATIENT_ID
    soak = Soak(given.folder, template, given.plugin)
    sound = False
    try:
        memory = soak.run(given.runs, given.kills)
        once = sum(len(soak.answers[study]) == 3 for study in soak.acknowledged)
        print(f"{once} of {len(soak.acknowledged)} acknowledged runs answered once, under their last patient")
        wrong, unflagged = soak.misfiled()
        print(f"{len(wrong)} went out before their correction, of which {len(unflagged)} are not flagged")
        print(f"{given.kills} kills and {soak.aborts} aborts")
        print(f"{soak.statuses[0xA700]} stores answered A700, {soak.statuses[None]} not at all")
        thirds = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(memory, 3) if len(part))
        print(f"Resident memory of both processes over thirds of the quiet part: {thirds} MB")
        wait_for(soak.emptied, 60)
        summarised = sum(len(soak.summaries[study]) >= 2 for study in soak.acknowledged)
        print(f"{summarised} studies summarised; the data folder is empty again")
        assert_private(soak.node.log + soak.node.http("GET", "/metrics").data.decode())
        sound = once == given.runs and summarised in (0, once) and not unflagged
        sound &= set(soak.statuses) <= {0, 0xA700, None}
    finally:
        soak.node.kill()
        if not sound:
            errors = [line for line in soak.node.log.splitlines() if " ERROR " in line]
            print(*errors[-30:], soak.node.run("jobs").stdout[-3000:], repr(sys.exception()), sep="\n")
        sys.stdout.flush()
        os._exit(not sound)  # senders may still be trying


if __name__ == "__main__":
    main()
