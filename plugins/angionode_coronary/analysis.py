"""The stages in order: frames, networks, tree, names, lesions."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from angionode.plugin import Network, Run
from angionode_coronary.frames import gate
from angionode_coronary.frames.choose import Choice, supporting_frames
from angionode_coronary.graphics import painted_out
from angionode_coronary.images import WORKING_SIZE, Image, Mask, Plane, resize
from angionode_coronary.lesions.candidates import find_candidates
from angionode_coronary.lesions.decision import Assessment, FoundLesion, LesionTrees, decide
from angionode_coronary.lesions.detector import Head, detect, load_detector
from angionode_coronary.lesions.features import describe
from angionode_coronary.lesions.measuring import measure_candidates
from angionode_coronary.lesions.network import LesionNetwork
from angionode_coronary.lesions.occlusion import find_occlusions
from angionode_coronary.lesions.sightings import Sightings, gather_sightings
from angionode_coronary.lesions.strips import cut_strips
from angionode_coronary.models import Models
from angionode_coronary.options import Options
from angionode_coronary.parameters import SEGMENTS, TREE, VESSELS
from angionode_coronary.qca.sections import attenuation
from angionode_coronary.segments.anatomy import Anatomy, AnatomyNetwork
from angionode_coronary.segments.graph import FOLLOWS, WAYS
from angionode_coronary.segments.logic import Naming, name_tree
from angionode_coronary.segments.scores import fuse
from angionode_coronary.segments.yolo import YoloAngio
from angionode_coronary.tree.points import TreePoints
from angionode_coronary.tree.tracing import Tracing, trace
from angionode_coronary.tree.trunks import ArteryPrior
from angionode_coronary.vessels.ensemble import load_trees
from angionode_coronary.vessels.hardware import find_hardware
from angionode_coronary.vessels.mask import vessel_mask
from angionode_coronary.vessels.network import VesselMaps, VesselNetwork
from angionode_coronary.vessels.preprocess import catheter_width
from angionode_coronary.working import WorkingFrame, working_frame


@dataclass(frozen=True, eq=False)
class FramePrediction:
    """One frame through the vessel and anatomy networks. `catheter` is six French in working pixels."""

    index: int
    frame: WorkingFrame
    catheter: float
    vessels: VesselMaps
    anatomy: Anatomy


@dataclass(frozen=True, eq=False)
class Analysis:
    """All that was found in a run, on its first key frame. Masks are at the working size.

    `assessments` are all the candidates, of which `lesions` are the ones to report.
    """

    prediction: FramePrediction
    key_frames: tuple[int, ...]
    vessels: Mask
    naming: Naming
    assessments: list[Assessment]
    lesions: list[FoundLesion]


class Analyser:
    """The loaded models. `version` is a hash of them and of the thresholds."""

    def __init__(self, options: Options) -> None:
        self._options, models = options, Models(options.models)
        self._vessel_network = VesselNetwork(models.path("detail"))
        self._anatomy = AnatomyNetwork(models.path("anatomy"))
        self._detector: Network = load_detector(models, self._vessel_network.device)
        self._vessel_trees = load_trees(models, self._vessel_network.device) if options.vessels == "ensemble" else None
        self._lesion_network = LesionNetwork(models.path("lesions"))
        self._lesion_trees = LesionTrees(models, self._vessel_network.device)
        self._yolo = YoloAngio(models) if options.method != "anatomy" else None
        self._second_thread = ThreadPoolExecutor(1, "vessel-ensemble")
        self.version = models.version

    def predict(self, run: Run, index: int) -> FramePrediction:
        """Run the vessel and anatomy networks on the frame with this index, from 0."""
        frame = working_frame(run.frames[index], run.field)
        vessels = self._vessel_network(frame.image, frame.contrast)
        anatomy = self._anatomy(frame.image, vessels.probability, frame.contrast)
        return FramePrediction(index, frame, catheter_width(run.calibration, frame.scale), vessels, anatomy)

    def sight(self, prediction: FramePrediction, others: dict[int, WorkingFrame]) -> Sightings:
        """Run the lesion detector on the key frame and on the others, and lay their maps over the key frame."""
        frames = {prediction.index: prediction.frame, **others}
        maps = {index: detect(self._detector, frame.contrast) for index, frame in frames.items()}
        if not others:  # with no other frame to average its errors out, a still is also read in a mirror
            mirrored = detect(self._detector, prediction.frame.contrast[:, ::-1])[..., ::-1]
            maps[prediction.index] = (maps[prediction.index] + mirrored) / 2
        return gather_sightings(prediction.index, maps)

    def trace(self, prediction: FramePrediction, sightings: Sightings, hardware: Mask | None = None) -> Tracing | None:
        """The rooted tree, without catheters and `hardware`; None if there is no vessel."""
        anatomy, on_tree = prediction.anatomy, prediction.anatomy.on_tree
        if anatomy.filled < 0:  # it would strike out the whole of a tree that is read although the gate objects
            on_tree = np.maximum(on_tree, VESSELS.loose_piece[0] + 1)
        if hardware is not None:
            on_tree = on_tree - VESSELS.stillness * hardware
        stride = WORKING_SIZE // anatomy.arteries.shape[1]
        prior = ArteryPrior(anatomy.artery_probabilities, stride, FOLLOWS, WAYS[anatomy.side])
        log_odds = np.where(prediction.frame.field, prediction.vessels.logits, -np.inf)
        vessel, tight, ostium = sightings.mean[[Head.VESSEL, Head.TIGHT, Head.OSTIUM]]
        passable = resize(np.maximum(vessel, 3 * tight), log_odds.shape) > TREE.passable
        return trace(log_odds, on_tree, passable, ostium, anatomy.proximal, prior)

    def probability(self, prediction: FramePrediction) -> Plane:
        """Each working pixel's probability of vessel, by the ensemble unless the options leave it out."""
        if self._vessel_trees is None:
            return prediction.vessels.probability
        return self._vessel_trees.refine(prediction.frame, prediction.vessels, prediction.catheter)

    def name(self, prediction: FramePrediction, tracing: Tracing) -> Naming:
        """The tree's arteries and SYNTAX segments, by the method in the options."""
        points, scores = TreePoints(tracing.tree, tracing.lumen), prediction.anatomy.scores(tracing.lumen)
        if self._yolo is None:
            return name_tree(points, scores, SEGMENTS.anatomy)
        candidates = self._yolo(prediction.frame.image, prediction.catheter)
        if self._options.method == "fused":
            return name_tree(points, fuse(scores, candidates, SEGMENTS.yolo_share), SEGMENTS.anatomy)
        return name_tree(points, candidates, SEGMENTS.yolo)

    def assess(
        self, image: Image, prediction: FramePrediction, tracing: Tracing, naming: Naming, sightings: Sightings
    ) -> list[Assessment]:
        """Find, measure and score the candidate lesions. `image` is the key frame's `attenuation`."""
        frame, anatomy = prediction.frame, prediction.anatomy
        beliefs = self._lesion_network(
            cut_strips(tracing.tree, frame.contrast, prediction.vessels.probability, anatomy)
        )
        candidates = find_candidates(tracing, sightings, beliefs)
        measurements = measure_candidates(image, frame, tracing.tree, candidates)
        pairs = zip(candidates, measurements, strict=True)
        strongest = max((candidate.strength for candidate in candidates), default=1)
        features = [describe(*pair, tracing, naming, anatomy, strongest) for pair in pairs]
        return list(map(Assessment, candidates, measurements, features, self._lesion_trees(features)))

    def _analysis(self, run: Run, choice: Choice, prediction: FramePrediction) -> Analysis | None:
        key_frames = choice.frames[choice.frames.index(prediction.index) :]
        indices = sorted(supporting_frames(run, choice, prediction.index))
        others = dict(zip(indices, run.map(lambda frame: working_frame(frame, run.field), indices), strict=True))
        sightings, hardware = self.sight(prediction, others), None
        if others and not choice.steady:
            emptiest = working_frame(run.frames[choice.emptiest], run.field)
            hardware = find_hardware(prediction.frame.image, [each.image for each in (emptiest, *others.values())])
        # Tracing and measuring hold the interpreter, and the ensemble's filters do not: so they share two cores well.
        probability = self._second_thread.submit(self.probability, prediction)
        tracing = self.trace(prediction, sightings, hardware)
        if tracing is None:
            return None
        naming = self.name(prediction, tracing)
        image = attenuation(painted_out(run.frames[prediction.index], run.field), run.logarithmic)
        assessments = self.assess(image, prediction, tracing, naming, sightings)
        lesions = decide(assessments, find_occlusions(naming, sightings, prediction.frame), naming, prediction.frame)
        return Analysis(prediction, key_frames, tracing.vessels(probability.result()), naming, assessments, lesions)

    def warm_up(self, run: Run) -> None:
        """Run every network once, on a run that shows an artery with a lesion."""
        self.read(run, Choice((0,), np.ones(1), np.zeros(1)), gated=False)

    def read(self, run: Run, choice: Choice, gated: bool = True) -> Analysis | str:
        """Analyse the first key frame that the gate accepts, or give the reason why it accepts none."""
        objections = []
        for index in choice.frames:
            prediction = self.predict(run, index)
            anatomy, field = prediction.anatomy, prediction.frame.field
            vessels = vessel_mask(prediction.vessels.probability, field & (anatomy.on_tree > VESSELS.on_tree))
            objection = gate.picture_objection(anatomy.filled, anatomy.contrast, vessels, field) if gated else None
            if objection is None and (analysis := self._analysis(run, choice, prediction)):
                return analysis
            objections.append(objection or gate.NO_INJECTION)
        return objections[0]
