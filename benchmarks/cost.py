"""Time and memory of the node, beside the plain pipeline, in one run: python -m benchmarks.cost [RUN.dcm]

Without a file it uses a drawn run, with the gate off. Needs the train extra, and Linux for the memory figures.
"""

import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from pydicom import uid

import angionode
from angionode import logs
from angionode.plugin import open_run
from angionode.writing.objects import write_objects
from angionode.writing.source import Source
from angionode_coronary.analysis import Analyser
from angionode_coronary.evaluation.tables import print_table
from angionode_coronary.frames.choose import choose
from angionode_coronary.options import Options
from angionode_coronary.phantom import injection
from angionode_coronary.plugin import findings
from angionode_coronary.segments import anatomy
from tests.support.files import save, xa
from tests.support.network import ANGIONODE, NodeProcess, Pacs, store, wait_for

REPEATS = 5


def plain(frame):
    from benchmarks.plain import plain_seconds

    return np.min([plain_seconds(frame) for _ in range(2)], axis=0)


def stage_seconds(path, options, folder):
    analyser, spent = Analyser(Options(**options)), defaultdict(list)

    def timed(stage, work, *arguments):
        started = time.perf_counter()
        result = work(*arguments)
        spent[stage].append(time.perf_counter() - started)
        return result

    for _ in range(REPEATS + 1):
        run = open_run(path)
        choice = timed("Decode and choose the frames", choose, run)
        look = timed("Both networks", analyser.look, run, choice.frames[0])
        timed("  of which the anatomy network", analyser.anatomy, look.frame.image, look.detail.probability)
        timed("Filters and trees", analyser.vessels, look)
        lumen = anatomy.lumen(look.detail, look.frame.field)
        naming = timed("Logic tree", analyser.naming, look, lumen)
        timed("Stenoses", analyser.lesions, look, lumen, naming, [run.frames[i] for i in choice.frames[1:]])
        found = timed("Overlay and masks", findings, analyser.read(run, choice), run, {})
        source = Source(run.header, found.frame, "coronary", analyser.version, "{}")
        timed("SEG, SR and key image", write_objects, found, found.picture, source, run.calibration, folder)
    return {stage: float(np.median(seconds[1:])) for stage, seconds in spent.items()}


def peak_mb(pid):
    """The sum of the peaks of a process and its children."""
    own = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return own + sum(map(peak_mb, children.split()))


def through_c_store(dataset, options, folder, repeats):
    """Seconds from the C-STORE response to the last result stored, and the node's peak memory."""
    pacs, seconds = Pacs().start(), []
    node = NodeProcess(
        Path(tempfile.mkdtemp(dir=folder)), f"--to={pacs.address}", options=json.dumps({"coronary": options})
    )
    try:
        for _ in range(repeats):
            dataset.SOPInstanceUID, dataset.StudyInstanceUID = uid.generate_uid(), uid.generate_uid()
            store(node.port, save(dataset, folder / "sent.dcm"))
            started = time.perf_counter()
            wait_for(lambda: len(pacs.answers(dataset)) == 3)
            seconds.append(time.perf_counter() - started)
        return float(np.median(seconds)), peak_mb(node.process.pid)
    finally:
        node.kill()
        pacs.stop()


def seconds_of(work, *arguments, **keywords):
    started = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - started


def main(folder):
    logs.configure("WARNING")
    if len(sys.argv) > 1:
        source, options = open_run(Path(sys.argv[1])).frames, {}
        frames = np.stack([cv2.resize(source[i], (512, 512)) for i in np.linspace(0, len(source) - 1, 90).astype(int)])
    else:
        frames, options = injection(90), {"gate": False}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        plain_vessels, plain_segments = pool.submit(plain, frames[54]).result()
    whole = plain_vessels + plain_segments
    print(f"Plain pipeline, one frame: {whole:.2f} s, of which vessels {plain_vessels:.2f} s")

    stages = stage_seconds(save(xa(frames), folder / "run.dcm"), options, folder)
    print_table("90 frames at 512 pixels", ("Stage", "ms"), [(name, round(1000 * s)) for name, s in stages.items()])
    vessels = stages["Both networks"] - stages["  of which the anatomy network"] + stages["Filters and trees"]
    print(f"\nNetwork, features and trees: {1000 * vessels:.0f} ms, 1/{plain_vessels / vessels:.0f} of the plain way")

    large = np.stack([cv2.resize(frame, (1024, 1024)) for frame in frames])
    inputs = {
        "90 frames, 512": (xa(frames), REPEATS),
        "900 frames, 512": (xa(frames.repeat(10, axis=0)), 3),
        "90 frames, 1024, JPEG Lossless": (xa(large, uid.JPEGLosslessSV1), 3),
    }
    rows = []
    for name, (dataset, repeats) in inputs.items():
        seconds, megabytes = through_c_store(dataset, options, folder, repeats)
        rows.append((f"C-STORE, {name}", f"{seconds:.2f}", f"{seconds / whole:.2f}", round(megabytes)))
    cv2.imwrite(str(folder / "still.png"), frames[54])
    flags = [f"--set=coronary.{name}={json.dumps(value)}" for name, value in options.items()]
    for name, path in (("one still", folder / "still.png"), ("90 frames, 512", folder / "run.dcm")):
        command = [*ANGIONODE, "analyze", path, "--out", folder / "out", *flags]
        cold = min(seconds_of(subprocess.run, command, check=True, stdout=subprocess.DEVNULL) for _ in range(2))
        warm = min(seconds_of(angionode.analyze, path, folder / "out", options={"coronary": options}) for _ in range(3))
        rows.append((f"Command, cold, {name}", f"{cold:.2f}", f"{cold / whole:.2f}", ""))
        rows.append((f"Python, warm, {name}", f"{warm:.2f}", f"{warm / whole:.2f}", ""))
    print_table(f"Whole runs on {os.cpu_count()} cores", ("Way in", "Seconds", "Of the plain frame", "Peak MB"), rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
