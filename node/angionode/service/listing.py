"""The spool's runs in words."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from angionode.errors import SetupError
from angionode.service.spool import Spool


def describe_jobs(data_dir: Path) -> Iterator[str]:
    spool = Spool(data_dir)
    if not spool.incoming.exists():
        raise SetupError(f"{spool.root} is not a node's data folder; name it with --data-dir")
    jobs = spool.jobs()
    for job in jobs:
        status, reason = job.outcome() or ("waiting for analysis", None)
        received = datetime.fromtimestamp(job.received).astimezone()
        yield f"{received:%Y-%m-%d %H:%M:%S}  {job.id}  {status}{f': {reason}' if reason else ''}"
        receipts = job.receipts()
        if job.objects() and not receipts:
            yield "    not sent yet"
        for destination, states in receipts.items():
            for state in sorted(set(states.values())):
                yield f"    {destination}: {', '.join(name for name in states if states[name] == state)} {state}"
    yield f"{len(jobs)} in {spool.root}"
