"""Time and memory beside the baselines, as ratios from one run: python -m benchmarks [RUN] [--only PART...].

It needs Linux, the dev and train extras, and for receiving dcmtk and Orthanc.
"""

import argparse
import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2

from angionode import logs
from benchmarks import cohort, receiving, stages, ways_in
from benchmarks.inputs import Case, Source
from tests.support.files import save

PARTS = ("stages", "runs", "cohort", "receiving", "trees")


def main(folder):
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("run", nargs="?", type=Path, help="a DICOM run or a folder of frames; by default a drawn run")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    given = parser.parse_args()
    logs.configure(logging.WARNING)
    source = Source(given.run)
    if {"stages", "runs"} & set(given.only):
        cv2.imwrite(str(frame := folder / "frame.png"), source.frames(Case(1, 512))[0])
        command = [sys.executable, "-m", "benchmarks.plain", frame]  # alone in its process, to be fair to it
        times = [[float(each) for each in subprocess.check_output(command).split()[-2:]] for _ in range(2)]
        vessels, segments = min(times, key=sum)
        print(f"The plain pipeline, one frame: {vessels + segments:.2f} s, of which the vessels {vessels:.2f} s")
    if "stages" in given.only:
        stages.report(save(source.dataset(ways_in.USUAL), folder / "run.dcm"), source.options, folder, vessels)
    if "runs" in given.only:
        ways_in.report(source, folder, vessels + segments)
    if "cohort" in given.only:
        cohort.report(source, folder)
    if "receiving" in given.only:
        receiving.report(folder)
    if "trees" in given.only:
        from benchmarks import trees  # last: Ultralytics holds every later child process to one thread

        trees.report()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
