"""Delivering results. Each destination has one task, which sends job after job until nothing is due.

Objects that have never been tried go first. Every other object has a backoff of its own, so that neither an object nor
a run that the destination fails holds up another.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from angionode import metrics
from angionode.logs import describe_bug
from angionode.net import dimse, stow
from angionode.net.commitment import Commitments
from angionode.net.states import AwayError, log_replies, waiting
from angionode.settings import Settings
from angionode.store import queries
from angionode.store.job import Job, ResultObject
from angionode.store.receipts import DeliveryState, Receipt, Reply
from angionode.store.routing import Route
from angionode.store.status import Delivery
from angionode.store.store import Store

log = logging.getLogger(__name__)

FIRST_WAIT_SECONDS = 0.5
Change = Callable[[ResultObject, Receipt], Receipt]


def echo(route: Route, settings: Settings) -> str:
    return (dimse if route.peer else stow).echo(route, settings)


@dataclass
class Contact:
    """What has been learnt of one destination since the node started."""

    away: str | None = None
    """Why it takes nothing just now."""
    last_contact: float | None = None
    """When it last answered, in seconds since the epoch."""
    misses: int = 0
    paused_until: float = 0
    """While it is away, further tries wait for this monotonic time."""
    since: float = field(default_factory=time.time)
    """The start, or the last Retry: whatever was tried before it is due."""
    refuses: set[str] = field(default_factory=set)
    """The kinds that it has refused since. One refusal speaks for all older objects of the kind."""


class DeliveryTask:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store
        self.commitments = Commitments(settings)
        self.contacts: dict[str, Contact] = defaultdict(Contact)
        """By `Route.key`."""
        self.stopping = False

    def retry(self, destination: str) -> None:
        """Offer this destination, named by its key, all that it is owed or has refused, at once."""
        contact = self.contacts[destination]
        contact.since, contact.paused_until, contact.refuses = time.time(), 0, set()
        self._store.changed.set()

    def next_job(self, destination: str) -> str | None:
        contact, index = self.contacts[destination], self._store.index
        if (job := queries.next_unsent(index, destination)) or time.monotonic() < contact.paused_until:
            return job
        return queries.next_due(index, destination, contact.since, dimse.CLASSES.keys() - contact.refuses)

    def run(self, destination: str) -> None:
        while not self.stopping and (job_id := self.next_job(destination)):
            job = self._store.spool.job(job_id)
            if not self._deliver(job, destination):
                self._store.refresh(job)  # the index was behind
                if self.next_job(destination) == job_id:
                    return

    def _delivery(self, job: Job, destination: str) -> Delivery | None:
        deliveries = (delivery for status in self._store.statuses([job.id]) for delivery in status.deliveries)
        return next((each for each in deliveries if each.route.key == destination), None)

    def _deliver(self, job: Job, destination: str) -> bool:
        """Returns whether anything was due."""
        contact = self.contacts[destination]

        def due(each: ResultObject, receipt: Receipt) -> bool:
            if receipt.state is DeliveryState.REFUSED:
                return receipt.tried < contact.since and each.kind not in contact.refuses
            return receipt.state is DeliveryState.WAITING and receipt.is_due(time.time(), contact.since)

        delivery = self._delivery(job, destination)
        objects = [each for each, receipt in delivery.objects.items() if due(each, receipt)] if delivery else []
        if delivery and objects:
            self._send(job, delivery, objects)
            delivery = self._delivery(job, destination)
        if delivery and any(delivery.objects[e].is_due(time.time(), contact.since) for e in delivery.uncommitted):
            self._ask_for_commitment(job, delivery)
            return True
        return bool(objects)

    def _backoff(self, tries: int) -> float:
        return min(FIRST_WAIT_SECONDS * 2 ** min(tries - 1, 20), self._settings.retry_seconds)

    def _note(self, job: Job, route: Route, objects: Sequence[ResultObject], change: Change) -> None:
        self._save(job, route, objects, change)
        self._store.refresh(job)

    def _save(self, job: Job, route: Route, objects: Sequence[ResultObject], change: Change) -> None:
        """Change the objects' receipts in the spool, without waiting for the index."""
        with self._store.spool.editing(job):
            receipts = job.receipts()
            known = receipts.of(route)
            receipts.put(route, {each.uid: change(each, known.get(each.uid, Receipt())) for each in objects})
            self._store.spool.save_receipts(job, receipts)

    def _note_replies(
        self, job: Job, route: Route, unanswered: Sequence[ResultObject], replies: Mapping[ResultObject, Reply]
    ) -> None:
        """`unanswered` are the objects that the destination may have from an earlier try."""

        def change(each: ResultObject, old: Receipt) -> Receipt:
            reply, tries, now = replies[each], old.tries + 1, time.time()
            due = now + self._backoff(tries) if reply.state is DeliveryState.WAITING else 0
            return Receipt(reply.state, reply.reason, reply.unanswered or each in unanswered, tries, now, due)

        with suppress(FileNotFoundError):  # the job has been deleted
            self._note(job, route, list(replies), change)
        log_replies(job, route.address, {each.name: reply for each, reply in replies.items()})

    def _send(self, job: Job, delivery: Delivery, objects: list[ResultObject]) -> None:
        route, contact = delivery.route, self.contacts[delivery.route.key]
        objects.sort(key=lambda each: (delivery.objects[each].tries, each.revision, each.kind == "seg"))
        unanswered = [each for each in objects if delivery.objects[each].unanswered]
        if unanswered != objects:  # should the node be killed now, a later correction must know that these went out
            self._save(job, route, objects, lambda _, receipt: replace(receipt, unanswered=True))
        replies: list[Reply] = []
        try:
            for reply in (dimse if route.peer else stow).send([each.path for each in objects], route, self._settings):
                replies.append(reply)  # those before an error count
            contact.away, contact.last_contact, contact.misses, contact.paused_until = None, time.time(), 0, 0
        except AwayError as error:
            replies += [waiting(error)] * len(objects)
            contact.away, contact.misses = str(error), contact.misses + 1
            contact.paused_until = time.monotonic() + self._backoff(contact.misses)
        except Exception as error:
            replies += [waiting(f"it could not be sent: {describe_bug(error)}")] * len(objects)
        outcome = dict(zip(objects, replies, strict=False))
        for each, reply in outcome.items():
            metrics.SENT.labels(route.name, reply.state).inc()
            if reply.state is DeliveryState.REFUSED:
                contact.refuses.add(each.kind)
            elif reply.state is DeliveryState.STORED and each.kind in contact.refuses:
                contact.refuses.discard(each.kind)
                contact.since = time.time()
        self._note_replies(job, route, unanswered, outcome)

    def _ask_for_commitment(self, job: Job, delivery: Delivery) -> None:
        route, objects = delivery.route, delivery.uncommitted

        def ask_again_in(seconds: float) -> None:
            self._note(job, route, objects, lambda _, old: replace(old, tried=time.time(), due=time.time() + seconds))

        ask_again_in(self.commitments.patience)
        try:
            self.commitments.ask(route, objects, partial(self._note_replies, job, route, []))
        except AwayError as error:
            ask_again_in(self._settings.retry_seconds)
            fields = {"event": "commitment", "job": job.id, "destination": route.address}
            log.warning("%s to %s: no storage commitment yet: %s", job.id, route.address, error, extra=fields)
