"""A node with a large spool: python -m benchmarks.backlog RUN.dcm [--runs 50000].

It fills a data folder with copies of one analysed run, eight to a study; a tenth of them wait for a PACS that is away,
and another tenth have a refused SEG. Then it times a start, pages, a scrape and `jobs`, beside an empty node.
"""

import argparse
import json
import os
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path

import psutil

from angionode.cli import listing
from angionode.results.folder import read_record
from angionode.settings import Settings
from angionode.store.job import STUDY_PREFIX, short_hash
from angionode.store.receipts import DeliveryState, Receipt
from angionode_coronary.research.evaluation.tables import print_table
from benchmarks.timing import seconds_of
from tests.support.files import xa
from tests.support.network import NodeProcess, Pacs, owed, store, wait_for


def fill(node, count):
    """The copies share the first run's files, and count as an earlier release's, so that no summary is due."""
    (job,) = node.jobs()
    facts, seg = job.facts(), next(each.uid for each in job.objects() if each.kind == "seg")
    result = read_record(job.results)
    del result["source"]
    (job.results / "result.json").write_text(json.dumps(result))
    stored, refused = job.receipts(), job.receipts()
    next(iter(refused.values())).objects[seg] = Receipt(DeliveryState.REFUSED, None, tries=1)
    files = [path.relative_to(job.folder) for path in (job.source, job.folder / "senders.json", *job.results.iterdir())]
    for number in range(1, count):
        copy = node.spool.run(short_hash(number))
        copy.results.mkdir(parents=True)
        for name in files:
            os.link(job.folder / name, copy.folder / name)
        own = replace(facts, instance=copy.id, study=STUDY_PREFIX + short_hash(number // 8), received=time.time())
        (copy.folder / "facts.json").write_text(json.dumps(asdict(own)))
        if number % 10:
            (copy.folder / "deliveries.json").write_text(json.dumps((stored if number % 10 > 1 else refused).to_json()))


def node_cpu(node):
    return sum(psutil.Process(node.process.pid).cpu_times()[:2])


def restart(node):
    """The seconds until it is ready, by the clock and of the node's own CPU."""
    node.kill()
    return seconds_of(node.start), node_cpu(node)


def timed(node, action, repeats=5):
    """The least seconds by the clock, and the mean of this process's and the node's CPU."""
    before = time.process_time() + node_cpu(node)
    least = min(seconds_of(action) for _ in range(repeats))
    return least, (time.process_time() + node_cpu(node) - before) / repeats


def measure(node):
    settings = Settings.model_construct(data_dir=node.spool.root)
    actions = {
        "The first page": lambda: node.signed_in("GET", "/"),
        "The studies to review, worst first": lambda: node.signed_in("GET", "/?show=unsigned&order=worst"),
        "The status page": lambda: node.signed_in("GET", "/status"),
        "A scrape": lambda: node.http("GET", "/metrics"),
        "`jobs`, without Python's start": lambda: listing.in_words(
            listing.Listing(settings).runs(listing.NEWEST)[0], False
        ),
        "`jobs --json`, likewise": lambda: listing.as_json(listing.Listing(settings).runs()[0], False),
    }
    return {"Ready": restart(node)} | {name: timed(node, action) for name, action in actions.items()}


def main(folder):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.backlog", description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="an XA run that the plugin answers")
    parser.add_argument("--runs", type=int, default=50_000, help="at most 60,000: files take only so many links")
    parser.add_argument("--plugin", default="coronary")
    given, pacs = parser.parse_args(), Pacs().start()
    node = NodeProcess(folder, f"--to={pacs.address}", plugins=given.plugin)
    try:
        store(node.port, given.file or xa())
        wait_for(lambda: node.jobs()[0].outcome() and not owed(node.jobs()[0], pacs.address))
        pacs.stop()
        empty = measure(node)
        node.kill()
        fill(node, given.runs)
        node.patience = 3600
        print("Building the index took {:.0f} s, and {:.0f} s of CPU".format(*restart(node)))
        full = measure(node)
    finally:
        node.kill()
    rows = [(name, *("{:.2f} ({:.2f})".format(*each[name]) for each in (empty, full))) for name in full]
    print_table("Seconds (and of CPU)", ("", "One run", f"{given.runs:,} runs"), rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
