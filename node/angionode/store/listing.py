"""`angionode jobs`: what the status page shows, in words or as JSON."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from angionode.errors import SetupError
from angionode.settings import Settings
from angionode.store.job import by_state
from angionode.store.routing import Router
from angionode.store.spool import Spool
from angionode.store.status import WAITING, JobStatus, StatusReader


def record(entry: JobStatus, with_patient: bool) -> dict[str, Any]:
    return {
        "job": entry.job.id,
        "received": datetime.fromtimestamp(entry.received).astimezone().isoformat(timespec="seconds"),
        "senders": [sender.ae_title for sender in entry.senders],
        "status": entry.status,
        "reason": entry.reason,
        "statements": entry.statements,
        "objects": entry.objects,
        "deliveries": {address: each.states for address, each in entry.deliveries.items()},
    } | ({"patient": entry.patient()} if with_patient else {})


def records(settings: Settings, with_patients: bool) -> list[dict[str, Any]]:
    """Without the node's settings, the receipts are all that is known of the destinations."""
    statuses = StatusReader(Spool(settings.data_dir).existing(), Router(settings))
    return [
        record(entry, with_patients) | ({} if entry.deliveries else {"deliveries": entry.receipts})
        for entry in statuses.entries()
    ]


def in_words(run: dict[str, Any]) -> Iterator[str]:
    status = (
        "waiting for analysis" if run["status"] == WAITING else ": ".join(filter(None, (run["status"], run["reason"])))
    )
    yield f"{run['received'][:19].replace('T', ' ')}  {run['job']}  {status}"
    if patient := run.get("patient"):
        yield f"    {patient['name']!r}, ID {patient['id']!r}"  # quoted, so that no control character gets through
    yield from (f"    {statement}" for statement in run["statements"])
    if run["objects"] and not run["deliveries"]:
        yield "    not sent yet"
    for address, states in run["deliveries"].items():
        yield from (f"    {address}: {names} {state}" for state, names in by_state(states).items())


def retry(settings: Settings, job_id: str) -> None:
    spool = Spool(settings.data_dir).existing()
    if (job := spool.find(job_id)) is None:
        raise SetupError(f"there is no job {job_id!r} in {spool.root}")
    spool.retry(job)
