"""Whole runs through C-STORE, STOW-RS, the command and Python."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from pydicom import uid

import angionode
from angionode_coronary.research.evaluation.tables import print_table
from benchmarks.inputs import Case
from benchmarks.memory import peak_mb
from benchmarks.timing import median_seconds, seconds_of
from tests.support.files import save
from tests.support.network import ANGIONODE, NodeProcess, Pacs, associate, multipart, wait_for

USUAL = Case(90, 512)
CASES = (
    Case(1, 512),
    Case(30, 512),
    USUAL,
    Case(90, 512, True),
    Case(90, 1024),
    Case(90, 1024, True),
    Case(900, 512),
    Case(900, 1024),
    Case(900, 1024, True),
)


def _through_a_node(dataset, options, folder, repeats):
    """Seconds from the response to the last result stored: at first, then by each protocol. And the peak memory."""
    pacs, arrived = Pacs().start(), []
    pacs.respond = lambda event: arrived.append(time.perf_counter()) or 0

    def by_stow():
        body, kind = multipart(dataset)
        assert node.http("POST", "/dicom-web/studies", body, Content_Type=kind).status == 200
        return time.perf_counter()

    def by_c_store():
        association = associate(node.port, [(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID)])
        assert association.send_c_store(dataset).Status == 0
        responded = time.perf_counter()
        association.release()
        return responded

    def answer(send):
        dataset.SOPInstanceUID, dataset.StudyInstanceUID = uid.generate_uid(), uid.generate_uid()
        responded = send()
        wait_for(lambda: len(pacs.answers(dataset)) == 3 and len(arrived) == len(pacs.received))
        return arrived[-1] - responded

    with tempfile.TemporaryDirectory(dir=folder) as own:
        settings = {"options": json.dumps({"coronary": options}), "series_quiet_seconds": 0}
        node = NodeProcess(Path(own), f"--to={pacs.address}", **settings)
        try:
            first = answer(by_c_store)
            warm = [float(np.median([answer(send) for _ in range(repeats)])) for send in (by_c_store, by_stow)]
            return first, *warm, peak_mb(node.process.pid)
        finally:
            node.kill()
            pacs.stop()


def report(source, folder, plain):
    flags = [f"--set=coronary.{name}={json.dumps(value)}" for name, value in source.options.items()]

    def command(*arguments):
        subprocess.run([*ANGIONODE, *arguments], check=True, stdout=subprocess.DEVNULL)

    def analyze(path):
        command("analyze", path, "--out", tempfile.mkdtemp(dir=folder), *flags)  # a used folder would have the answer

    def in_python(path):
        out = tempfile.mkdtemp(dir=folder)
        assert angionode.analyze(path, out, options={"coronary": source.options})[0].status == "analyzed"

    rows = []
    for case in CASES:
        print(case, file=sys.stderr)
        dataset, repeats = source.dataset(case), 5 if case == USUAL else 3 if case.count < 900 else 1
        *seconds, megabytes = _through_a_node(dataset, source.options, folder, repeats)
        path = save(dataset, folder / "run.dcm")
        if case == CASES[0]:
            in_python(path)
        seconds += [
            median_seconds(repeats, in_python, path),
            seconds_of(analyze, path),
        ]
        rows.append((str(case), *(f"{each:.2f} ({each / plain:.3f})" for each in seconds), round(megabytes)))
    headings = "Run", "C-STORE, first", "C-STORE", "STOW-RS", "Python, warm", "Command, cold", "Node's peak, MB"
    print_table("Seconds (and the share of the plain pipeline's one frame)", headings, rows)

    cv2.imwrite(str(still := folder / "still.png"), source.frames(CASES[0])[0])
    middle = "--from", "200,200", "--to", "300,300"
    others = {
        "--help": median_seconds(5, command, "--help"),
        "analyze, one PNG": median_seconds(3, analyze, still),
        "measure, one PNG": median_seconds(3, command, "measure", still, *middle),
    }
    print_table("Cold commands", ("angionode", "Seconds"), [(name, f"{each:.2f}") for name, each in others.items()])
