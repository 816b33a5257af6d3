"""Delivering one run's results to one destination."""

import logging
import threading

from angionode import metrics
from angionode.net import dimse, stow
from angionode.net.commitment import Commitments
from angionode.net.states import AwayError, log_states
from angionode.settings import Settings
from angionode.store.job import Job
from angionode.store.routing import Route
from angionode.store.spool import Spool
from angionode.store.status import UNSENT, Delivery, StatusReader

log = logging.getLogger(__name__)

FIRST_TRIES = 4


def echo(route: Route, settings: Settings) -> str:
    return (dimse if route.peer else stow).echo(route, settings)


class DeliveryTask:
    def __init__(self, settings: Settings, spool: Spool, statuses: StatusReader) -> None:
        self._settings, self._spool, self._statuses = settings, spool, statuses
        self.commitments = Commitments(settings, spool)
        self.away: dict[str, str] = {}
        """The destinations that take nothing just now, with the reason."""
        self._nudged = threading.Condition()
        self._stopping = False

    def nudge(self, stop: bool = False) -> None:
        """End every wait between two tries."""
        with self._nudged:
            self._stopping |= stop
            self._nudged.notify_all()

    def has_work(self, job: Job, delivery: Delivery) -> bool:
        return bool(delivery.owed or (delivery.uncommitted and self.commitments.due(job, delivery.route.address)))

    def deliver(self, job: Job, address: str) -> None:
        """Waits for as long as the destination is away. One that is there but fails this run gets the next."""
        delivery = self._statuses.entry(job).deliveries.get(address)
        if delivery is None:
            return
        wait, tries = 0.5, FIRST_TRIES if UNSENT in delivery.states.values() else 1
        while delivery.owed and not self._stopping:
            tries -= self._send(job, delivery)
            delivery = self._statuses.entry(job).deliveries[address]
            if not (delivery.owed and tries):
                break
            with self._nudged:
                self._nudged.wait(0 if self._stopping else wait)
            wait = min(2 * wait, self._settings.retry_seconds)
        if delivery.uncommitted and self.commitments.due(job, address) and not self._stopping:
            try:
                self.commitments.ask(job, delivery.route, delivery.uncommitted)
            except AwayError as error:
                fields = {"event": "commitment", "job": job.id, "destination": address}
                log.warning("%s to %s: no storage commitment yet: %s", job.id, address, error, extra=fields)

    def _send(self, job: Job, delivery: Delivery) -> bool:
        """Returns whether the destination was there."""
        route, files = delivery.route, {name: job.answer / name for name in delivery.owed}
        try:
            states = (dimse if route.peer else stow).send(files, route, self._settings)
            self.away.pop(route.address, None)
        except AwayError as error:
            states = dict.fromkeys(files, f"waiting: {error}")
            self.away[route.address] = str(error)
        self._spool.note(job, route.address, states)
        log_states(job, route.address, states)
        for state in states.values():
            metrics.SENT.labels(route.name, state.partition(":")[0]).inc()
        return route.address not in self.away
