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
from angionode_coronary.models import Models
from angionode_coronary.options import Options
from angionode_coronary.qca.sections import attenuation
from angionode_coronary.render.findings import findings
from angionode_coronary.research.evaluation.tables import print_table
from angionode_coronary.vessels.network import VesselNetwork

REPEATS = 7
VESSELS, TREES = "  the vessel network alone, on half of the cores", "Filters and vessel trees, beside the next three"


def report(path, options, folder, plain_vessels):
    analyser, spent = Analyser(Options(**options)), defaultdict(list)
    vessel_network = VesselNetwork(Models().path("detail"))

    def timed(stage, work, *arguments):
        started = time.perf_counter()
        result = work(*arguments)
        spent[stage].append(time.perf_counter() - started)
        return result

    for _ in range(REPEATS + 1):
        run = open_run(path)
        choice = timed("Decode and choose the frames", choose, run)
        look = timed("Three networks and optical flow", analyser.networks.look, run, choice, choice.frames[0], True)
        seen = look.prediction
        timed(VESSELS, vessel_network, seen.frame.image, seen.frame.contrast)
        timed(TREES, analyser.probability, seen)
        tracing = timed("Tracing the tree", analyser.trace, look)
        naming = timed("Naming it", analyser.name, seen, tracing)
        image = attenuation(run.frames[seen.index])
        timed("Measuring and scoring the candidates", analyser.assess, image, look, tracing, naming)
        result = assemble(analyser.read(run, choice), run)
        found = timed("Key image and masks", findings, result)
        plugin, source = PluginInfo("coronary", analyser.version, "{}", {}), asdict(provenance(run.header))
        record = new_record(path, plugin, "analyzed", None, source=source, digest="")
        timed("Writing the objects and files", write_findings, found, result, run, record, folder)
    stages = {stage: float(np.median(seconds[1:])) for stage, seconds in spent.items()}
    print_table("90 frames at 512 pixels", ("Stage", "ms"), [(name, round(1000 * s)) for name, s in stages.items()])
    print(f"\nIt found {len(found.summary['segments'])} segments and {len(found.summary['lesions'])} lesions.")
    vessels = stages[VESSELS] + stages[TREES]
    print(f"Vessels alone: {1000 * vessels:.0f} ms, 1/{plain_vessels / vessels:.0f} of the plain way")
