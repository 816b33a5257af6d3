"""Analysing the spool's runs, in the node or in a worker."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property

from angionode import about
from angionode.inputs import Input
from angionode.results.folder import write_refusal
from angionode.runtime.process import AnalysisProcess, ProcessSetup
from angionode.settings import Settings
from angionode.store.job import short_hash
from angionode.store.spool import Spool, publish

log = logging.getLogger(__name__)

MOST_STARTS = 10
"""A run can take the whole container with it, by using up its memory. So many deaths during one run are no chance."""


class AnalysisTask:
    def __init__(self, spool: Spool, process: AnalysisProcess) -> None:
        self._spool, self.process = spool, process

    @property
    def plugins(self) -> str:
        return ", ".join(f"{plugin.name} {plugin.version}" for plugin in self.process.plugins)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the release, the models and the options. Waits until the models are warm."""
        return short_hash(about.VERSION, *((p.name, p.version, p.options) for p in self.process.plugins))

    def analyse(self, job_id: str) -> bool:
        """Give the run its results. Returns False if it has some already, or has been superseded or deleted."""
        job = self._spool.run(job_id)
        if job.results.exists() or not job.source.exists() or (marks := job.marks()).superseded_by or marks.part_of:
            return False
        plugins, started = self.process.plugins, time.monotonic()  # a death while they load is not this run's doing
        source = Input.of(job.files())
        try:
            with job.starts.open("ab", buffering=0) as starts:
                deaths = starts.tell()
                starts.write(b".")
            with self._spool.draft() as folder:
                if deaths < MOST_STARTS:
                    self.process.analyse(source, folder, marks.forced, job.facts().variant)
                else:
                    reason = f"set aside: the node or a worker died {deaths} times while analysing it"
                    write_refusal(folder, source, plugins, "failed", reason)
                with self._spool.editing(job):
                    publish(folder, job.results)
        finally:
            job.starts.unlink(missing_ok=True)
        (status, why), seconds = job.outcome() or ("failed", None), time.monotonic() - started
        fields = {"event": "analysis", "job": job.id, "status": status, "seconds": round(seconds, 3)}
        level = logging.ERROR if status == "failed" else logging.INFO
        log.log(level, "%s %s in %.1f s%s", job.id, status, seconds, f": {why}" if why else "", extra=fields)
        return True


@contextmanager
def analysis_task(settings: Settings, spool: Spool) -> Iterator[AnalysisTask]:
    setup = ProcessSetup(settings.plugins, settings.options, settings.time_limit, settings.device, warm=True)
    with closing(AnalysisProcess(setup)) as process:
        yield AnalysisTask(spool, process)
