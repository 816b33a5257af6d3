"""The stages in order: frames, vessels, segments, stenoses."""

from dataclasses import dataclass, replace

from angionode.plugin import Run
from angionode_coronary.frames import gate
from angionode_coronary.frames.choose import Choice
from angionode_coronary.images import Image
from angionode_coronary.models import Models
from angionode_coronary.options import Options
from angionode_coronary.segments import anatomy, yolo
from angionode_coronary.segments.evidence import YOLO_SHARE, Evidence, Naming, fuse
from angionode_coronary.segments.logic import apply_logic
from angionode_coronary.stenosis.centrelines import trace_tree
from angionode_coronary.stenosis.lesions import Criteria, Lesion, find_lesions, to_source
from angionode_coronary.stenosis.occlusion import find_occlusions
from angionode_coronary.stenosis.other_frames import Matcher, checked_on
from angionode_coronary.stenosis.profile import measure_profiles
from angionode_coronary.stenosis.sections import attenuation
from angionode_coronary.vessels.ensemble import load_trees
from angionode_coronary.vessels.mask import vessel_mask
from angionode_coronary.vessels.network import Detail, DetailNetwork
from angionode_coronary.vessels.preprocess import catheter_width
from angionode_coronary.working import WorkingFrame, working_frame


@dataclass(frozen=True, eq=False)
class Look:
    """One frame through both networks."""

    index: int
    source: Image
    frame: WorkingFrame
    catheter: float
    detail: Detail
    anatomy: anatomy.Anatomy


@dataclass(frozen=True, eq=False)
class Reading:
    """All that was found. Masks are at the working size."""

    look: Look
    key_frames: tuple[int, ...]
    vessels: Image
    naming: Naming
    lesions: list[Lesion]


class Analyser:
    def __init__(self, options: Options) -> None:
        self._options, models = options, Models(options.models)
        self._detail = DetailNetwork(models.path("detail"))
        self.anatomy = anatomy.AnatomyNetwork(models.path("anatomy"))
        self._trees = load_trees(models, self._detail.device) if options.vessels == "ensemble" else None
        self._yolo = yolo.YoloAngio(models) if options.method != "anatomy" else None
        self.version = models.version

    def look(self, run: Run, index: int) -> Look:
        source = run.frames[index]
        frame = working_frame(source, run.field)
        detail = self._detail(frame.image)
        catheter = catheter_width(run.calibration, frame.scale)
        return Look(index, source, frame, catheter, detail, self.anatomy(frame.image, detail.probability))

    def probability(self, look: Look) -> Image:
        return self._trees.refine(look.frame, look.detail, look.catheter) if self._trees else look.detail.probability

    def vessels(self, look: Look) -> Image:
        return vessel_mask(self.probability(look), look.frame.field & look.anatomy.on_tree())

    def evidence(self, look: Look, lumen: Image) -> Evidence:
        if self._yolo is None:
            return look.anatomy.evidence(lumen)
        candidates = self._yolo(look.frame.image, look.catheter)
        if self._options.method == "fused":
            return fuse(look.anatomy.evidence(lumen), candidates, YOLO_SHARE)
        return candidates

    def naming(self, look: Look, lumen: Image) -> Naming:
        rules = yolo.RULES if self._options.method == "yolo-angio" else anatomy.RULES
        return apply_logic(self.evidence(look, lumen), rules)

    def lesions(self, look: Look, lumen: Image, naming: Naming, others: list[Image]) -> list[Lesion]:
        scale, image, tree = look.frame.scale, attenuation(look.source), trace_tree(lumen)
        lines = [replace(each, points=to_source(each.points, scale), radii=each.radii * scale) for each in tree.lines]
        profiles = measure_profiles(image, lines, scale)
        matchers = [Matcher(image, attenuation(other)) for other in others]
        found = find_lesions(look.anatomy.lesion_probability(), lumen, profiles, scale, Criteria())
        stumps = find_occlusions(tree, naming.labels, look.frame.field, image, matchers, look.catheter, scale)
        lesions = [each for each in found if not any((each.mask & stump.mask).any() for stump in stumps)]
        return stumps + [checked_on(lesion, matchers, scale) for lesion in lesions]

    def read(self, run: Run, choice: Choice) -> Reading | str:
        """The first key frame that the gate accepts, or the reason that it accepts none."""
        objections = []
        for place, index in enumerate(choice.frames):
            look = self.look(run, index)
            vessels = self.vessels(look)
            if self._options.gate:
                objection = gate.picture_objection(look.anatomy.filled, vessels, look.frame.field)
            else:
                objection = None if vessels.any() else gate.NO_INJECTION
            if objection:
                objections.append(objection)
                continue
            lumen = anatomy.lumen(look.detail, look.frame.field)
            naming = self.naming(look, lumen)
            key_frames = choice.frames[place:]
            lesions = self.lesions(look, lumen, naming, [run.frames[other] for other in key_frames[1:]])
            return Reading(look, key_frames, vessels, naming, lesions)
        return gate.NO_INJECTION if choice.steady else objections[0]
