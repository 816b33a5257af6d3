"""Where a job stands: its folder, read against today's destinations."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from pydicom import Dataset

from angionode.dicom.read.header import read_header
from angionode.errors import InputError
from angionode.provenance import Provenance
from angionode.results.folder import RESULT, history, overall, read_record
from angionode.store.job import DAMAGE, DAMAGED, Facts, Job, Marks, ResultObject, RunJob, StudyJob
from angionode.store.receipts import DeliveryState, Receipt, Receipts
from angionode.store.routing import Route, Router, Sender

State = Literal["waiting", "analyzed", "skipped", "failed", "superseded"]


@dataclass(frozen=True)
class Delivery:
    """The objects that one route takes, each with its receipt."""

    route: Route
    objects: dict[ResultObject, Receipt]

    def having(self, state: DeliveryState) -> list[ResultObject]:
        return [each for each, receipt in self.objects.items() if receipt.state is state]

    @property
    def uncommitted(self) -> list[ResultObject]:
        return self.having(DeliveryState.STORED) if self.route.destination.commitment else []

    @property
    def pending(self) -> list[ResultObject]:
        return self.having(DeliveryState.WAITING) + self.uncommitted


@dataclass(frozen=True)
class JobStatus:
    """A run, or a study's summaries. A study is "analyzed" once it has a summary, and "waiting" while one is due."""

    job: Job
    facts: Facts
    status: State
    reason: str | None = None
    marks: Marks = field(default_factory=Marks)
    statements: list[str] = field(default_factory=list)
    worst_percent: float | None = None
    senders: list[Sender] = field(default_factory=list)
    objects: list[ResultObject] = field(default_factory=list)
    receipts: Receipts = field(default_factory=Receipts)
    routes: list[Route] = field(default_factory=list)
    withdrawn: Collection[int] = ()
    """The revisions that must not be sent any more."""
    wrong: Collection[int] = ()
    """Those of them that were made from data that has been corrected since."""
    edition: str | None = None
    """Names a run's present results, for its study's summary. None for results of a release that saved too little."""
    written: float = 0
    """When the last revision was made."""
    has_source: bool = False
    has_corrections: bool = False

    @property
    def deliveries(self) -> list[Delivery]:
        return [Delivery(route, self._receipts_of(route)) for route in self.routes] if self.objects else []

    def _receipts_of(self, route: Route) -> dict[ResultObject, Receipt]:
        known, found = self.receipts.of(route), {}
        for each in self.objects:
            if each.kind in route.destination.objects:
                receipt = known.get(each.uid, Receipt())
                if each.revision in self.withdrawn and not receipt.arrived:
                    receipt = replace(receipt, state=DeliveryState.WITHHELD, reason=None)
                found[each] = receipt
        return found

    def _pending(self, delivery: Delivery) -> bool:
        return any(each.revision not in self.withdrawn for each in delivery.pending)

    def _holds_source(self, delivery: Delivery) -> bool:
        """An object that a destination fails, while it takes the others, is as good as refused: it may never arrive."""
        works = any(receipt.arrived for receipt in delivery.objects.values())
        waiting = [e for e in delivery.having(DeliveryState.WAITING) if not (works and delivery.objects[e].tries)]
        return any(each.revision not in self.withdrawn for each in waiting + delivery.uncommitted)

    @property
    def problems(self) -> list[str]:
        """What an operator must deal with and then dismiss, in words."""
        found = ["it failed"] if self.status == "failed" else []
        for known in self.receipts.values():
            got = {uid for uid, receipt in known.objects.items() if receipt.arrived or receipt.unanswered}
            if out := [each.name for each in self.objects if each.revision in self.wrong and each.uid in got]:
                found.append(f"{known.address} got {', '.join(out)} before the run was corrected: remove them there")
        return [problem for problem in dict.fromkeys(found) if problem not in self.marks.dismissed]

    @property
    def unrouted(self) -> bool:
        """It has results, and no destination takes the run. A summary's runs say so themselves."""
        return self.has_source and not self.routes and any(e.revision not in self.withdrawn for e in self.objects)

    @property
    def refused(self) -> bool:
        return any(delivery.having(DeliveryState.REFUSED) for delivery in self.deliveries)

    @property
    def can_retry(self) -> bool:
        tried = (receipt for delivery in self.deliveries for receipt in delivery.objects.values() if receipt.tries)
        failed = self.status == "failed" and (isinstance(self.job, StudyJob) or (self.has_source and not self.objects))
        return failed or self.refused or any(receipt.state is DeliveryState.WAITING for receipt in tried)

    @property
    def needs_attention(self) -> bool:
        return bool(self.problems) or self.unrouted or (self.can_retry and self.status != "failed")

    @property
    def settled(self) -> bool:
        """Nothing more is to be done that needs the source."""
        if self.status == "waiting" or self.unrouted or (self.status == "failed" and self.problems):
            return False
        return not (self.has_corrections and not self.withdrawn) and not any(map(self._holds_source, self.deliveries))

    @property
    def awaits_its_run(self) -> bool:
        """A frame's source expires with the run that it is part of."""
        run = self.marks.part_of
        return bool(run and not self.marks.superseded_by and RunJob(self.job.folder.with_name(run)).source.exists())

    @property
    def finished(self) -> bool:
        """Nothing more is to be done at all."""
        return self.settled and not (self.refused or self.problems or any(map(self._pending, self.deliveries)))

    @property
    def listed(self) -> bool:
        """A finished run that has expired, or is a frame of another, is kept only for its study."""
        frame = self.facts.series and not self.facts.frames and self.status == "superseded"
        return not self.finished or (self.has_source and not frame)

    @property
    def changed(self) -> float:
        """When it last arrived, got results or was delivered. `keep_days` count from here."""
        receipts = (receipt for known in self.receipts.values() for receipt in known.objects.values())
        return max(self.facts.received, self.marks.resent, self.written, *(r.tried for r in receipts if r.arrived))

    def patient(self) -> dict[str, str]:
        """For people's eyes only: never log it."""
        origin = self.facts.provenance
        name, patient_id, series = (str(origin.get(k) or "") for k in ("patient_name", "patient_id", "series_number"))
        return {"name": Provenance(patient_name=name).written_name[:200], "id": patient_id[:64], "series": series[:12]}

    def record(self) -> dict[str, Any]:
        """What `angionode jobs --json` prints, without the patient. With no route, it shows the saved receipts."""
        deliveries = {d.route.address: {e.name: str(r) for e, r in d.objects.items()} for d in self.deliveries} or {
            known.address: {e.name: str(known.objects[e.uid]) for e in self.objects if e.uid in known.objects}
            for known in self.receipts.values()
            if self.objects
        }
        return {
            "job": self.job.id,
            "received": datetime.fromtimestamp(self.facts.received).astimezone().isoformat(timespec="seconds"),
            "senders": [sender.ae_title for sender in self.senders],
            "status": self.status,
            "reason": self.reason,
            "statements": self.statements,
            "objects": [each.name for each in self.objects],
            "deliveries": deliveries,
            "study": self.facts.study,
            "superseded_by": self.marks.superseded_by,
            "needs_attention": self.needs_attention,
            "problems": self.problems,
            "source_deleted": isinstance(self.job, RunJob) and not self.has_source,
        }


def _routes(job: RunJob, senders: Sequence[Sender], receipts: Receipts, router: Router) -> list[Route]:
    """Rules need the header, so a run whose source has expired goes to no new destination."""
    if not job.source.exists():
        return router.recognised((known.name, known.address) for known in receipts.values())
    header = Dataset()
    if router.reads_headers:
        with suppress(InputError):
            header = read_header(job.source)[0]
    return router.routes(senders, header)


def _read_run(job: RunJob, router: Router) -> JobStatus:
    facts, marks, senders, receipts = job.facts(), job.marks(), job.senders(), job.receipts()
    histories, has_source = [history(own) for own in job.plugin_folders()], job.source.exists()
    results, revisions = [read_record(each[-1]) for each in histories], sum(len(each) - 1 for each in histories)
    if not (results or has_source or marks.superseded_by or marks.part_of):
        raise FileNotFoundError
    status: State
    status, reason = overall(results) if results else ("waiting", None)
    edition = f"{status} {revisions}" if results and "source" in results[0] else None
    every = range(revisions + 1)
    withdrawn = every if marks.corrected or (marks.superseded_by and status == "failed") else ()
    if marks.superseded_by:
        status, reason = "superseded", f"{'corrected' if marks.corrected else 'replaced'} by job {marks.superseded_by}"
    elif marks.part_of:
        status, reason = "superseded", f"a frame of job {marks.part_of}"
    return JobStatus(
        job,
        facts,
        status,
        reason,
        marks,
        statements=[line for result in results for line in result.get("statements", [])],
        worst_percent=results[0].get("worst_percent") if results else None,
        senders=senders,
        objects=job.objects(),
        receipts=receipts,
        routes=_routes(job, senders, receipts, router) if results else [],
        withdrawn=withdrawn,
        wrong=every if marks.corrected else (),
        edition=edition,
        written=max(((each[-1] / RESULT).stat().st_mtime for each in histories), default=0),
        has_source=has_source,
        has_corrections=job.corrections.exists(),
    )


def _damaged(job: Job, facts: Facts) -> JobStatus:
    marks = Marks()
    with suppress(*DAMAGE):
        marks = job.marks()
    state: State = "superseded" if marks.superseded_by else "failed"
    has_source = isinstance(job, RunJob) and job.source.exists()
    return JobStatus(job, facts, state, DAMAGED, marks, has_source=has_source)


def run_status(job: RunJob, router: Router) -> JobStatus:
    """A damaged folder is a failed run, so that it stops no other. Raises FileNotFoundError if there is no folder."""
    try:
        return _read_run(job, router)
    except DAMAGE:
        facts = Facts.unknown(job.id, job.folder.stat().st_mtime)
        with suppress(*DAMAGE):
            facts = job.facts()
        return _damaged(job, facts)


@dataclass(frozen=True)
class StudyRun:
    """What a study's status needs to know of one of its runs. The index holds it."""

    id: str
    status: State
    edition: str | None
    corrected: bool
    received: float
    routes: list[tuple[str, str]]
    provenance: dict[str, Any]

    @property
    def current(self) -> bool:
        return self.status != "superseded"


def _read_study(job: StudyJob, facts: Facts, runs: Sequence[StudyRun], router: Router) -> JobStatus:
    revisions, bases = job.revisions(), job.bases()
    cited, failure = (bases[-1].runs, bases[-1].failure) if bases else ({}, None)
    # A run that has been deleted makes no summary due: the one that cites it is the better one.
    due = any(
        (run.status == "waiting" or (run.edition and cited.get(run.id) != run.edition))
        if run.current
        else run.id in cited
        for run in runs
    )
    path = revisions[-1] / "study.json" if revisions else None
    summary = json.loads(path.read_bytes()) if path and path.exists() else {}
    corrected = {run.id for run in runs if run.corrected}
    wrong = [number for number, basis in enumerate(bases) if corrected & set(basis.runs)]
    return JobStatus(
        job,
        facts,
        "waiting" if due else "failed" if failure else "analyzed" if summary else "skipped",
        None if due or summary else failure or "it has no run that a plugin can summarise",
        job.marks(),
        statements=summary.get("statements", []),
        worst_percent=summary.get("worst_percent"),
        objects=job.objects(),
        receipts=job.receipts(),
        routes=router.recognised(route for run in runs if run.current for route in run.routes),
        withdrawn=wrong,
        wrong=wrong,
        written=(revisions[-1] / "basis.json").stat().st_mtime if revisions else 0,
    )


def study_status(job: StudyJob, runs: Sequence[StudyRun], router: Router) -> JobStatus:
    """The study goes by the patient's details in its latest run, and to every destination of its current runs."""
    latest = max(runs, key=lambda run: (run.current, run.received), default=None)
    facts = Facts(latest.received if latest else 0, job.id, job.id, provenance=latest.provenance if latest else {})
    try:
        return _read_study(job, facts, runs, router)
    except DAMAGE:
        return _damaged(job, facts)
