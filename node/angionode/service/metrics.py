"""Prometheus metrics. Their labels come from the code and the settings, never from a run."""

import time
from collections import Counter as Tally
from collections.abc import Iterator

from prometheus_client import Counter, Histogram, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from angionode.service.job import REFUSED
from angionode.service.ledger import WAITING, Ledger
from angionode.service.members import members
from angionode.service.spool import Spool

disable_created_metrics()
INSTANCES = Counter("angionode_instances", "Instances offered to the node", ["protocol", "outcome"])
REJECTIONS = Counter("angionode_rejections", "Associations and requests that were turned away", ["protocol"])
ANSWERS = Counter("angionode_answers", "Runs answered, by the node or a worker", ["status"])
ANSWER_SECONDS = Histogram(
    "angionode_answer_seconds", "From a run's arrival to its answer", buckets=(0.5, 1, 2, 5, 15, 60, 300, 3600)
)
SENT = Counter("angionode_objects_sent", "Attempts to send an object", ["destination", "outcome"])


def _gauges(name: str, meaning: str, label: str, counts: dict[str, int]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family


class SpoolMetrics(Collector):
    """What is read off the spool at each scrape, and so survives a restart."""

    def __init__(self, spool: Spool, ledger: Ledger) -> None:
        self._spool, self._ledger, self._names = spool, ledger, [route.name for route in ledger.router.fixed()]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        entries = self._ledger.entries()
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
