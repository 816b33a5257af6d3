"""A cohort by `analyze`: one run on each core against one at a time, a study of ten, and resuming."""

import json
import subprocess

import numpy as np

from angionode.runtime.devices import usable_cores
from angionode_coronary.research.evaluation.tables import print_table
from benchmarks.inputs import Case
from benchmarks.timing import seconds_of
from tests.support.files import save, xa
from tests.support.network import ANGIONODE

RUNS, RUNS_IN_A_STUDY = 120, 10


def report(source, folder):
    """Whole commands, with their start, their summaries and their tables."""
    frames = source.frames(Case(45, 512))
    for number in range(RUNS):
        study, series = divmod(number, RUNS_IN_A_STUDY)
        (own := folder / "cohort" / str(study)).mkdir(parents=True, exist_ok=True)
        run = xa(np.roll(frames, number % 7, axis=2), StudyInstanceUID=f"2.25.{study + 1}", SeriesNumber=series)
        save(run, own / f"{number}.dcm")
    options = [f"--set=coronary.{name}={json.dumps(value)}" for name, value in source.options.items()]

    def seconds(inputs, out, *flags):
        command = [*ANGIONODE, "analyze", folder / inputs, "--out", folder / out, *options, *flags]
        return seconds_of(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)

    rates = {
        "One at a time": RUNS / seconds("cohort", "alone", "--workers=1"),
        f"By default, on {usable_cores()} cores": RUNS / seconds("cohort", "shared"),
        "The same again, with all of it done": RUNS / seconds("cohort", "shared"),
        f"One study of {RUNS_IN_A_STUDY}": RUNS_IN_A_STUDY / seconds("cohort/0", "study"),
    }
    rows = [(name, f"{rate:.2f}", f"{rate / rates['One at a time']:.2f}") for name, rate in rates.items()]
    print_table(f"{RUNS} runs of 45 frames at 512 pixels", ("analyze", "Runs a second", "Of one at a time"), rows)
