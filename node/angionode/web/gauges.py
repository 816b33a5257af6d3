"""The metrics that are read from the index at each scrape, and so survive a restart."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import get_args

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from angionode.store import queries
from angionode.store.heartbeats import members
from angionode.store.status import State
from angionode.store.store import Store


def _gauges(name: str, meaning: str, label: str, counts: Mapping[str, int]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"angionode_{name}", meaning, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family


class StoreMetrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        index, spool = self._store.index, self._store.spool
        runs = dict.fromkeys(get_args(State), 0) | queries.runs_by_status(index)
        yield _gauges("runs", "Runs in the spool", "status", runs)
        backlogs = queries.backlogs(index)
        for name, meaning, column in (
            ("undelivered_runs", "Runs not yet stored or committed", "runs"),
            ("undelivered_summaries", "Studies whose summary is not yet stored or committed", "summaries"),
            ("refused_runs", "Runs with an object that was refused", "refused"),
        ):
            counts = Counter({route.name: 0 for route in self._store.router.fixed()})
            for backlog in backlogs:
                counts[backlog.name] += getattr(backlog, column)
            yield _gauges(name, meaning, "destination", counts)
        oldest = queries.oldest_waiting(index)
        attention = queries.attention_count(index)
        for name, meaning, value in (
            ("needing_attention", "Runs and summaries that need an operator", attention),
            ("queue_age_seconds", "Age of the oldest run that awaits analysis", time.time() - oldest if oldest else 0),
            ("disk_free_bytes", "Free space on the data folder's volume", spool.free_mb() * 2**20),
            ("workers", "Processes that analyse, the node included", len(members(spool))),
        ):
            yield GaugeMetricFamily(f"angionode_{name}", meaning, value)
