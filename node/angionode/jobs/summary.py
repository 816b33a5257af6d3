"""Making a study's summary, once its runs have stopped coming."""

import json
import logging
import shutil
import time
from dataclasses import asdict

from angionode.errors import AnalysisError, InputError
from angionode.results.study import summarise_study
from angionode.runtime.process import AnalysisProcess
from angionode.store import queries
from angionode.store.job import DAMAGED, Basis
from angionode.store.spool import publish, sync
from angionode.store.store import Store

log = logging.getLogger(__name__)


def summarise(store: Store, process: AnalysisProcess, quiet_seconds: float, study_id: str) -> None:
    """Append a summary of the study's current runs, unless one has come in the meantime.

    A summary that fails, or that has nothing to say, is appended too, so that it is not due again.
    """
    study, started = store.spool.study(study_id), time.monotonic()
    with store.index.transaction():
        if study_id not in queries.quiet_studies(store.index, time.time() - quiet_seconds):
            return
        runs = {run.id: run.edition or "" for run in store.index.runs_of(study_id) if run.current}
    readable = [each for each in store.statuses(runs) if each.reason != DAMAGED]
    folders = [store.spool.run(each.job.id).results for each in readable]
    earlier = study.revisions()
    previous = next((folder for folder in reversed(earlier) if any(folder.glob("*.dcm"))), None)
    with store.spool.draft() as draft:
        failure = None
        try:
            if len(readable) < len(runs):
                raise AnalysisError("the folder of one of its runs is damaged")
            if folders:
                process.call(summarise_study, folders, draft, previous)
        except (AnalysisError, InputError) as error:
            failure = str(error)
            shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(exist_ok=True)
        (draft / "basis.json").write_text(json.dumps(asdict(Basis(runs, failure)), indent=1))
        study.summaries.mkdir(parents=True, exist_ok=True)
        for folder in (study.folder, store.spool.studies):
            sync(folder)
        with store.editing(study):
            publish(draft, study.summaries / str(len(earlier)))
    status, seconds = "failed" if failure else "summarised", time.monotonic() - started
    fields = {"event": "summary", "job": study_id, "status": status, "seconds": round(seconds, 3)}
    words = f"{study_id} {status} in {seconds:.1f} s: {failure or f'{len(runs)} current runs'}"
    log.log(logging.ERROR if failure else logging.INFO, "%s", words, extra=fields)
