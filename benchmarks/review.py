"""How long a reader waits, through a node's HTTP port: python -m benchmarks.review [--frames 900 --side 1024].

CPU time is that of the node's three processes together. It says more than the clock on a busy machine.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import psutil
from pydicom import uid
from pydicom.encaps import encapsulate

from angionode_coronary.demo.views import CRANIAL
from angionode_coronary.research.evaluation.tables import print_table
from tests.support.files import ENCODERS, save, xa
from tests.support.network import NodeProcess, Pacs, store, wait_for
from tests.support.results import KEY, drawn_run, round_the_stenosis


def _long_run(count, side, path):
    """The drawn run in JPEG Lossless, with its last heartbeat repeated up to `count` frames."""
    rng, frames = np.random.default_rng(0), drawn_run(CRANIAL).frames
    sized = (cv2.resize(frame, (side, side)) + 2 * rng.standard_normal((side, side)) for frame in frames)
    encoded = [bytes(ENCODERS[uid.JPEGLosslessSV1](frame.clip(0, 255).astype(np.uint8), 8)) for frame in sized]
    run = xa(np.zeros((1, side, side), np.uint8), uid.JPEGLosslessSV1, NumberOfFrames=count)
    run.PixelData = encapsulate([encoded[n if n < 30 else 18 + (n - 18) % 12] for n in range(count)])
    return save(run, path)


def main(folder):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.review", description=__doc__)
    parser.add_argument("--frames", type=int, default=90)
    parser.add_argument("--side", type=int, default=512)
    given, pacs, rows = parser.parse_args(), Pacs().start(), []
    node = NodeProcess(folder, f"--to={pacs.address}", study_quiet_seconds=0, options__coronary__gate="false")
    own, zoom = psutil.Process(node.process.pid), given.side / 512

    def cpu():
        return sum(sum(each.cpu_times()[:2]) for each in (own, *own.children()))

    def timed(name, work):
        began, used = time.perf_counter(), cpu()
        found = work()
        rows.append((name, round(1000 * (time.perf_counter() - began)), round(1000 * (cpu() - used))))
        return found

    def ask(path, **body):
        method, content = ("POST", json.dumps(body)) if body else ("GET", None)
        response = node.signed_in(method, path, body=content, Accept="text/html")
        assert response.status == 200, response.data
        return response

    def correct(name, **correction):
        return timed(name, lambda: ask(f"{run}/corrections", **correction)).json()

    try:
        store(node.port, _long_run(given.frames, given.side, folder / "run.dcm"))
        wait_for(lambda: len(pacs.received) == 5, 600)
        run = f"/runs/{node.jobs()[0].id}"
        timed("The list of studies", lambda: ask("/"))
        timed("Meanwhile, the review process starts, and opens the result", lambda: ask(f"{run}/state"))
        timed("A run's page and its first frame", lambda: [ask(run), ask(f"{run}/frames/{KEY + 1}.png")])
        timed("Its last frame, for playing", lambda: ask(f"{run}/frames/{given.frames}.jpg"))
        points = (zoom * round_the_stenosis(CRANIAL)).tolist()
        correct("The first two-click measurement", kind="add", frame=KEY + 1, points=points)
        state = correct("Another", kind="add", frame=13, points=points)
        item = next(each for each in state["review"]["items"] if each["frame"] == 12)
        correct("Moving the reference", **item["handles"][2]["correction"], to=points[0])
        timed("The QCA sheet", lambda: ask(f"{run}/sheets/{item['id']}.png"))
        state = correct("Finding the catheter", kind="catheter", french=6)

        def sign():
            ask(f"{run}/signature", reader="Reader", version=state["version"])
            wait_for(lambda: len(pacs.received) >= 8)

        timed("From the signature until its three objects are stored", sign)
        timed("From then until the new summary is stored", lambda: wait_for(lambda: len(pacs.received) == 10))
        memory = max(own.children(), key=psutil.Process.create_time).memory_info().rss / 2**20
        correct("Reading another key frame, with the models' loading", kind="key frame", frame=13)
        correct("Reading a third", kind="key frame", frame=KEY + 1)
    finally:
        node.kill()
        pacs.stop()
    print_table(f"Milliseconds for {given.frames} frames of {given.side} pixels", ("", "Clock", "CPU"), rows)
    print(f"The review process held {memory:.0f} MB before it loaded any model.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
