"""Receiving, beside dcmtk's storescp and Orthanc; and the listener under load. dcmtk's storescu sends to all three."""

import os
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from pydicom import uid

from angionode_coronary.research.evaluation.tables import print_table
from benchmarks.memory import peak_mb
from benchmarks.timing import seconds_of
from tests.support.files import save, xa
from tests.support.namespace import Namespace
from tests.support.network import NodeProcess, wait_for

REPEATS = 5


def _noise(megabytes):
    return xa(np.random.default_rng(0).integers(0, 256, (megabytes, 1024, 1024), np.uint8))


def _renewed(dataset, path):
    dataset.SOPInstanceUID = uid.generate_uid()
    save(dataset, path)
    os.sync()
    return path


def report(folder):
    with tempfile.TemporaryDirectory(dir=folder) as own, Namespace() as namespace:
        folder = Path(own)
        (received := folder / "storescp").mkdir()
        namespace.start("storescp", "--bit-preserving", "--max-pdu", "131072", "-od", received, "4243")
        namespace.start_orthanc(folder, MaximumPduLength=131072)
        node = NodeProcess(folder, prefix=namespace.prefix)
        (analysis,) = psutil.Process(node.process.pid).children()
        analysis.send_signal(signal.SIGSTOP)  # the others do not analyse what they get

        def send(title, port, path):
            assert namespace.run("storescu", "-aec", title, "127.0.0.1", port, path).returncode == 0

        def to_storescp(path):
            """It does not sync, so that is done for it."""
            send("STORESCP", 4243, path)
            for file in received.iterdir():
                with file.open() as opened:
                    os.fsync(opened.fileno())

        try:
            wait_for(lambda: namespace.run("echoscu", "-q", "127.0.0.1", 4243).returncode == 0)
            receivers = {
                "angionode": lambda path: send("ANGIONODE", node.port, path),
                "storescp, then fsync": to_storescp,
                "Orthanc": lambda path: send("ORTHANC", 4242, path),
            }
            run, times = _noise(200), []
            for _ in range(REPEATS):
                path = _renewed(run, folder / "run.dcm")
                times.append([seconds_of(receive, path) for receive in receivers.values()])
            medians = np.median(times, axis=0)
            rows = [(name, f"{s:.2f}", f"{s / medians[0]:.2f}") for name, s in zip(receivers, medians, strict=True)]
            print_table("Receiving 200 MB", ("Receiver", "Seconds", "Of angionode's"), rows)

            run = _noise(25)
            paths = [_renewed(run, folder / f"{number}.dcm") for number in range(30)]
            paths.append(_renewed(_noise(500), folder / "large.dcm"))
            with ThreadPoolExecutor(len(paths)) as pool:
                seconds = seconds_of(list, pool.map(receivers["angionode"], paths))
            stored, peak = len(node.jobs()) - REPEATS, peak_mb(node.process.pid, children=False)
            print(f"\n30 senders of 25 MB and one of 500 MB at once: {stored} stored in {seconds:.1f} s.")
            print(f"The listener's peak memory: {peak:.0f} MB")
        finally:
            node.kill()
            analysis.kill()
