"""The stages in order: frames, networks, tree, names, lesions."""

from dataclasses import dataclass

import numpy as np

from angionode.plugin import Run
from angionode_coronary.frames import gate
from angionode_coronary.frames.choose import Choice
from angionode_coronary.graphics import painted_out
from angionode_coronary.images import WORKING_SIZE, Image, Mask, Plane, resize
from angionode_coronary.lesions.candidates import find_candidates
from angionode_coronary.lesions.decision import Assessment, FoundLesion, LesionTrees, decide
from angionode_coronary.lesions.detector import Head
from angionode_coronary.lesions.features import describe
from angionode_coronary.lesions.measuring import measure_candidates
from angionode_coronary.lesions.network import LesionNetwork
from angionode_coronary.lesions.occlusion import find_occlusions
from angionode_coronary.lesions.strips import cut_strips
from angionode_coronary.looking import FrameNetworks, FramePrediction, Look
from angionode_coronary.models import Models
from angionode_coronary.options import Options
from angionode_coronary.parameters import SEGMENTS, TREE, VESSELS
from angionode_coronary.qca.sections import attenuation
from angionode_coronary.segments.graph import FOLLOWS, WAYS
from angionode_coronary.segments.logic import Naming, name_tree
from angionode_coronary.segments.scores import fuse
from angionode_coronary.segments.yolo import YoloAngio
from angionode_coronary.tree.points import TreePoints
from angionode_coronary.tree.tracing import Tracing, trace
from angionode_coronary.tree.trunks import ArteryPrior
from angionode_coronary.vessels.ensemble import load_trees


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
        self.networks = FrameNetworks(models)
        self._vessel_trees = load_trees(models, self.networks.device) if options.vessels == "ensemble" else None
        self._lesion_network = LesionNetwork(models.path("lesions"))
        self._lesion_trees = LesionTrees(models, self.networks.device)
        self._yolo = YoloAngio(models) if options.method != "anatomy" else None
        self.version = models.version

    def trace(self, look: Look) -> Tracing | None:
        """The rooted tree, without catheters and hardware; None if there is no vessel."""
        prediction, anatomy = look.prediction, look.prediction.anatomy
        on_tree = anatomy.on_tree
        if anatomy.filled < 0:  # it would strike out the whole of a tree that is read although the gate objects
            on_tree = np.maximum(on_tree, VESSELS.loose_piece[0] + 1)
        on_tree = np.where(look.hardware, VESSELS.on_tree - 1, on_tree)
        stride = WORKING_SIZE // anatomy.arteries.shape[1]
        prior = ArteryPrior(anatomy.artery_probabilities, stride, FOLLOWS, WAYS[anatomy.side])
        log_odds = np.where(prediction.frame.field, prediction.vessels.logits, -np.inf)
        vessel, tight, ostium = look.sightings.mean[[Head.VESSEL, Head.TIGHT, Head.OSTIUM]]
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

    def assess(self, image: Image, look: Look, tracing: Tracing, naming: Naming) -> list[Assessment]:
        """Find, measure and score the candidate lesions. `image` is the key frame's `attenuation`."""
        prediction, frame, anatomy = look.prediction, look.prediction.frame, look.prediction.anatomy
        beliefs = self._lesion_network(
            cut_strips(tracing.tree, frame.contrast, prediction.vessels.probability, anatomy)
        )
        candidates = find_candidates(tracing, look.sightings, beliefs, look.hardware)
        measurements = measure_candidates(image, frame, tracing.tree, candidates)
        pairs = zip(candidates, measurements, strict=True)
        strongest = max((candidate.strength for candidate in candidates), default=1)
        features = [describe(*pair, tracing, naming, anatomy, strongest) for pair in pairs]
        return list(map(Assessment, candidates, measurements, features, self._lesion_trees(features)))

    def _analysis(self, run: Run, key_frames: tuple[int, ...], look: Look) -> Analysis | str:
        prediction, frame = look.prediction, look.prediction.frame
        # Tracing and measuring hold the interpreter, and the ensemble's filters do not: so they share two cores well.
        probability = self.networks.threads.submit(self.probability, prediction)
        tracing = self.trace(look)
        if tracing is None:
            return gate.NO_INJECTION
        naming = self.name(prediction, tracing)
        image = attenuation(painted_out(run.frames[prediction.index], run.field), run.logarithmic)
        assessments = self.assess(image, look, tracing, naming)
        lesions = decide(assessments, find_occlusions(naming, look.sightings, frame), naming, frame)
        return Analysis(prediction, key_frames, tracing.vessels(probability.result()), naming, assessments, lesions)

    def warm_up(self, run: Run) -> None:
        """Run every network once, on a run of two frames that show an artery with a lesion."""
        self.read(run, Choice((0, 1), np.ones(2), np.zeros(2), steady=True), gated=False)

    def read(self, run: Run, choice: Choice, gated: bool = True) -> Analysis | str:
        """Analyse the first key frame that the gate accepts, or give the reason why it accepts none."""
        objections = []
        for place, index in enumerate(choice.key_frames):
            look = self.networks.look(run, choice, index, gated)
            outcome = look if isinstance(look, str) else self._analysis(run, choice.key_frames[place:], look)
            if isinstance(outcome, Analysis):
                return outcome
            objections.append(outcome)
        return objections[0]
