"""The metrics that are read from the data folder at each scrape."""

import time
from collections import Counter as Tally
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from angionode.store.heartbeats import members
from angionode.store.job import REFUSED
from angionode.store.spool import Spool
from angionode.store.status import WAITING, StatusReader


def _gauges(name: str, meaning: str, label: str, counts: dict[str, int]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family


class SpoolMetrics(Collector):
    """What is read off the spool at each scrape, and so survives a restart."""

    def __init__(self, spool: Spool, statuses: StatusReader) -> None:
        self._spool, self._statuses, self._names = spool, statuses, [route.name for route in statuses.router.fixed()]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        entries = self._statuses.entries()
        runs = Tally(dict.fromkeys((WAITING, "analyzed", "skipped", "failed"), 0))
        runs.update(entry.status for entry in entries)
        undelivered, refused = (Tally(dict.fromkeys(self._names, 0)) for _ in range(2))
        for delivery in (each for entry in entries for each in entry.deliveries.values()):
            undelivered[delivery.route.name] += bool(delivery.owed or delivery.uncommitted)
            refused[delivery.route.name] += REFUSED in delivery.states.values()
        oldest = min((entry.received for entry in entries if entry.status == WAITING), default=None)
        yield _gauges("angionode_runs", "Runs in the spool", "status", runs)
        yield _gauges("angionode_undelivered_runs", "Runs not yet stored or committed", "destination", undelivered)
        yield _gauges("angionode_refused_runs", "Runs with an object that was refused", "destination", refused)
        for name, meaning, value in (
            ("queue_age_seconds", "Age of the oldest run that awaits analysis", time.time() - oldest if oldest else 0),
            ("disk_free_bytes", "Free space on the data folder's volume", self._spool.free_mb() * 2**20),
            ("workers", "Processes that analyse, the node included", len(members(self._spool))),
        ):
            yield GaugeMetricFamily(f"angionode_{name}", meaning, value)
