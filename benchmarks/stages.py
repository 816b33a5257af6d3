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
from angionode_coronary.frames.choose import choose, supporting_frames
from angionode_coronary.models import Models
from angionode_coronary.options import Options
from angionode_coronary.qca.sections import attenuation
from angionode_coronary.render.findings import findings
from angionode_coronary.research.evaluation.tables import print_table
from angionode_coronary.segments.anatomy import AnatomyNetwork
from angionode_coronary.working import working_frame

REPEATS = 7
NETWORKS, ANATOMY = "Vessel and anatomy networks", "  of which the anatomy network"
TREES = "Filters and vessel trees, on a second thread"


def report(path, options, folder, plain_vessels):
    analyser, spent = Analyser(Options(**options)), defaultdict(list)
    anatomy = AnatomyNetwork(Models().path("anatomy"))

    def timed(stage, work, *arguments):
        started = time.perf_counter()
        result = work(*arguments)
        spent[stage].append(time.perf_counter() - started)
        return result

    for _ in range(REPEATS + 1):
        run = open_run(path)
        choice = timed("Decode and choose the frames", choose, run)
        seen = timed(NETWORKS, analyser.predict, run, choice.frames[0])
        timed(ANATOMY, anatomy, seen.frame.image, seen.vessels.probability, seen.frame.contrast)
        others = {i: working_frame(run.frames[i], run.field) for i in supporting_frames(run, choice, seen.index)}
        sightings = timed(f"Lesion detector and optical flow, {len(others) + 1} frames", analyser.sight, seen, others)
        timed(TREES, analyser.probability, seen)
        tracing = timed("Tracing the tree", analyser.trace, seen, sightings)
        naming = timed("Naming it", analyser.name, seen, tracing)
        image = attenuation(run.frames[seen.index])
        timed("Measuring and scoring the candidates", analyser.assess, image, seen, tracing, naming, sightings)
        result = assemble(analyser.read(run, choice), run)
        found = timed("Key image and masks", findings, result)
        plugin, source = PluginInfo("coronary", analyser.version, "{}", {}), asdict(provenance(run.header))
        record = new_record(path, plugin, "analyzed", None, source=source, digest="")
        timed("Writing the objects and files", write_findings, found, result, run, record, folder)
    stages = {stage: float(np.median(seconds[1:])) for stage, seconds in spent.items()}
    print_table("90 frames at 512 pixels", ("Stage", "ms"), [(name, round(1000 * s)) for name, s in stages.items()])
    print(f"\nIt found {len(found.summary['segments'])} segments and {len(found.summary['lesions'])} lesions.")
    vessels = stages[NETWORKS] - stages[ANATOMY] + stages[TREES]
    print(f"Vessels alone: {1000 * vessels:.0f} ms, 1/{plain_vessels / vessels:.0f} of the plain way")
