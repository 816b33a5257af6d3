"""What a person can ask for. These change only the spool, so a command can do them beside the running node."""

from dataclasses import replace

from angionode.errors import SetupError
from angionode.store.job import Job, RunJob, StudyJob
from angionode.store.receipts import Receipt
from angionode.store.spool import Spool
from angionode.store.status import JobStatus


def _undo_failure(spool: Spool, job: Job) -> None:
    """Results with objects stay: those may have been sent."""
    if isinstance(job, StudyJob):
        if any(basis.failure for basis in job.bases()[-1:]):
            spool.discard(job.revisions()[-1])
    elif isinstance(job, RunJob) and job.failed() and job.source.exists() and not any(job.results.rglob("*.dcm")):
        spool.discard(job.results)


def retry(spool: Spool, job: Job) -> None:
    """Analyse a failed run or make a failed summary again, and send at once whatever is waiting or was refused.

    A superseded run is not analysed again.
    """
    with spool.editing(job):
        marks, receipts = job.marks(), job.receipts()
        if not marks.superseded_by:
            _undo_failure(spool, job)
            spool.mark(job, dismissed=[])
        for history in receipts.values():
            for uid, receipt in history.objects.items():
                unsent = Receipt(unanswered=receipt.unanswered)
                history.objects[uid] = replace(receipt, due=0) if receipt.arrived else unsent
        if receipts:
            spool.save_receipts(job, receipts)


def dismiss(spool: Spool, status: JobStatus) -> None:
    """Note that the job's present `problems` have been dealt with. It can then expire."""
    with spool.editing(status.job):
        spool.mark(status.job, dismissed=[*status.job.marks().dismissed, *status.problems])


def analyse_anyway(spool: Spool, job: RunJob) -> None:
    """Have a skipped run analysed whatever the plugin's gate says. Raises SetupError for any other run."""
    with spool.editing(job):
        marks = job.marks()
        if (job.outcome() or ("waiting",))[0] != "skipped" or marks.superseded_by or not job.source.exists():
            raise SetupError("only a skipped run that is current, and still has its source, can be analysed anyway")
        spool.mark(job, forced=True)
        spool.discard(job.results)
