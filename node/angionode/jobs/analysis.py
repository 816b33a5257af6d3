"""Answering the spool's runs, in the node or in a worker."""

import hashlib
import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property

from angionode import about
from angionode.results.folder import write_refusal
from angionode.runtime.process import AnalysisProcess, ProcessSetup
from angionode.settings import Settings
from angionode.store.job import Job
from angionode.store.spool import Spool

log = logging.getLogger(__name__)

MOST_STARTS = 10
"""A run can take the whole container with it, by using up its memory. So many deaths during one run are no chance."""


class AnalysisTask:
    def __init__(self, spool: Spool, worker: AnalysisProcess) -> None:
        self._spool, self._worker = spool, worker

    @property
    def plugins(self) -> str:
        return ", ".join(f"{plugin.name} {plugin.version}" for plugin in self._worker.plugins)

    @cached_property
    def analysis(self) -> str:
        """The release, the models and the options. Waits until the models are warm."""
        return repr([about.VERSION, *((p.name, p.version, p.options) for p in self._worker.plugins)])

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.analysis.encode()).hexdigest()[:24]

    def analyse(self, job: Job) -> None:
        if job.answer.exists():
            return
        plugins, started = self._worker.plugins, time.monotonic()  # a death while they load is not this run's doing
        try:
            with job.starts.open("ab", buffering=0) as starts:
                deaths = starts.tell()
                starts.write(b".")
            with self._spool.answering(job) as folder:
                if deaths < MOST_STARTS:
                    self._worker.analyse(job.source, folder)
                else:
                    reason = f"set aside: the node or a worker died {deaths} times while analysing it"
                    write_refusal(folder, job.source, plugins, "failed", reason)
        finally:
            job.starts.unlink(missing_ok=True)
        (status, why), seconds = job.outcome() or ("failed", None), time.monotonic() - started
        fields = {"event": "analysis", "job": job.id, "status": status, "seconds": round(seconds, 3)}
        level = logging.ERROR if status == "failed" else logging.INFO
        log.log(level, "%s %s in %.1f s%s", job.id, status, seconds, f": {why}" if why else "", extra=fields)


@contextmanager
def analysis_task(settings: Settings, spool: Spool) -> Iterator[AnalysisTask]:
    setup = ProcessSetup(settings.plugins, settings.options, settings.time_limit, settings.device, warm=True)
    with closing(AnalysisProcess(setup)) as worker:
        yield AnalysisTask(spool, worker)
