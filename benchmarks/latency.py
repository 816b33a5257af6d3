"""Where the time goes between a C-STORE response and the last result stored: python -m benchmarks.latency [RUN].

It also times a study's summary from the end of its quiet time, and gives the peak memory of both processes.
"""

import argparse
import json
import tempfile
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import psutil
from pydicom import uid

from angionode_coronary.research.evaluation.tables import print_table
from benchmarks.inputs import Case, Source
from benchmarks.memory import peak_mb
from tests.support.network import NodeProcess, Pacs, associate, wait_for

QUIET_SECONDS = 20
"""Longer than any run takes, so that the study gets one summary."""


def _last_event(node, name):
    lines = [json.loads(line) for line in node.log.splitlines() if f'"event": "{name}"' in line]
    return datetime.fromisoformat(lines[-1]["time"]).timestamp(), lines[-1].get("seconds")


def _one_run(node, dataset, stored):
    """Seconds of each stage, and of the CPU of the node's own process."""
    process, count = psutil.Process(node.process.pid), len(stored)
    dataset.SOPInstanceUID, dataset.SeriesNumber = uid.generate_uid(), count + 1
    association = associate(node.port, [(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID)])
    began = time.time()
    assert association.send_c_store(dataset).Status == 0
    responded, cpu = time.time(), sum(process.cpu_times()[:2])
    association.release()
    wait_for(lambda: len(stored) == count + 3)
    cpu = sum(process.cpu_times()[:2]) - cpu
    analysed, analysis = _last_event(node, "analysis")
    return {
        "Arriving, before the response": responded - began,
        "Queueing": analysed - analysis - responded,
        "Analysing, and saving the results": analysis,
        "Queueing again, and sending": stored[-1] - analysed,
        "From the response to the last result": stored[-1] - responded,
        "The CPU time of the node's own process in that": cpu,
    }


def main(folder):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.latency", description=__doc__)
    parser.add_argument("run", nargs="?", type=Path, help="a DICOM run or a folder of frames; by default a drawn run")
    parser.add_argument("--frames", type=int, default=90)
    parser.add_argument("--side", type=int, default=512)
    parser.add_argument("--compressed", action="store_true", help="send it as JPEG Lossless")
    parser.add_argument("--repeats", type=int, default=9)
    given, pacs, stored = parser.parse_args(), Pacs().start(), []
    source, case = Source(given.run), Case(given.frames, given.side, given.compressed)
    dataset, pacs.respond = source.dataset(case), lambda event: stored.append(time.time()) or 0
    settings = {"log_format": "json", "study_quiet_seconds": QUIET_SECONDS, "series_quiet_seconds": 0}
    node = NodeProcess(folder, f"--to={pacs.address}", options=json.dumps({"coronary": source.options}), **settings)
    try:
        first, *warm = (_one_run(node, dataset, stored) for _ in range(1 + given.repeats))
        wait_for(lambda: len(stored) == 3 * (1 + given.repeats) + 2)
        summary = stored[-1] - node.jobs()[-1].facts().received - QUIET_SECONDS
        own, both = peak_mb(node.process.pid, children=False), peak_mb(node.process.pid)
    finally:
        node.kill()
        pacs.stop()
    rows = [(name, round(1000 * first[name]), round(1000 * np.median([run[name] for run in warm]))) for name in first]
    print_table(f"Milliseconds for {case}", ("", "First run", f"Median of {len(warm)} more"), rows)
    print(f"The summary of these {1 + len(warm)} runs was stored {1000 * summary:.0f} ms after the quiet time's end.")
    print(f"Peak memory: {own:.0f} MB in the node's own process, {both:.0f} MB with the analysis process.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
