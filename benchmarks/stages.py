"""Where one run's time goes."""

import time
from collections import defaultdict
from dataclasses import asdict

import numpy as np

from angionode.dicom.identity import provenance
from angionode.plugin import open_run
from angionode.results.folder import PluginInfo, new_record
from angionode.results.render import write_findings
from angionode_coronary.analysis import Analyser
from angionode_coronary.assemble import assemble
from angionode_coronary.frames.choose import choose
from angionode_coronary.options import Options
from angionode_coronary.render.findings import findings
from angionode_coronary.research.evaluation.tables import print_table
from angionode_coronary.segments import anatomy

REPEATS = 7
NETWORKS, ANATOMY, TREES = "Both networks", "  of which the anatomy network", "Filters and trees"


def report(path, options, folder, plain_vessels):
    analyser, spent = Analyser(Options(**options)), defaultdict(list)

    def timed(stage, work, *arguments):
        started = time.perf_counter()
        result = work(*arguments)
        spent[stage].append(time.perf_counter() - started)
        return result

    for _ in range(REPEATS + 1):
        run = open_run(path)
        choice = timed("Decode and choose the frames", choose, run)
        look = timed(NETWORKS, analyser.look, run, choice.frames[0])
        timed(ANATOMY, analyser.anatomy, look.frame.image, look.detail.probability)
        timed(TREES, analyser.vessels, look)
        lumen = anatomy.lumen(look.detail, look.frame.field)
        naming = timed("Logic tree", analyser.naming, look, lumen)
        timed("Stenoses", analyser.lesions, look, lumen, naming, [run.frames[i] for i in choice.frames[1:]])
        result = assemble(analyser.read(run, choice), run)
        found = timed("Key image and masks", findings, result)
        plugin, source = PluginInfo("coronary", analyser.version, "{}", {}), asdict(provenance(run.header))
        record = new_record(path, plugin, "analyzed", None, source=source, digest="")
        timed("Writing the objects and files", write_findings, found, result, run, record, folder)
    stages = {stage: float(np.median(seconds[1:])) for stage, seconds in spent.items()}
    print_table("90 frames at 512 pixels", ("Stage", "ms"), [(name, round(1000 * s)) for name, s in stages.items()])
    print(f"\nIt found {len(found.summary['segments'])} segments and {len(found.summary['lesions'])} lesions.")
    vessels = stages[NETWORKS] - stages[ANATOMY] + stages[TREES]
    print(
        f"Detail network, filters and trees: {1000 * vessels:.0f} ms, 1/{plain_vessels / vessels:.0f} of the plain way"
    )
