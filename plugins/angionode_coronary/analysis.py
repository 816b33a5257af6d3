"""The stages in order: frames, vessels, segments, stenoses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from angionode.plugin import Run
from angionode_coronary.frames import gate
from angionode_coronary.frames.choose import KEY_FRAMES, Choice
from angionode_coronary.images import Image
from angionode_coronary.lesions.lesions import Criteria, Lesion, find_lesions
from angionode_coronary.lesions.network import LesionNetwork
from angionode_coronary.lesions.occlusion import find_occlusions
from angionode_coronary.lesions.other_frames import Matcher, checked_on
from angionode_coronary.lesions.strips import cut_strips
from angionode_coronary.models import Models
from angionode_coronary.options import Options
from angionode_coronary.qca.sections import attenuation
from angionode_coronary.segments import anatomy, yolo
from angionode_coronary.segments.evidence import YOLO_SHARE, Evidence, Naming, fuse
from angionode_coronary.segments.logic import apply_logic
from angionode_coronary.tree.centrelines import trace_tree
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
        self._lesions = LesionNetwork(models.path("lesions"))
        self._yolo = yolo.YoloAngio(models) if options.method != "anatomy" else None
        self.version = models.version

    def looks(self, run: Run, indices: Sequence[int]) -> list[Look]:
        """These frames as one batch."""
        sources = [run.frames[index] for index in indices]
        frames = [working_frame(source, run.field) for source in sources]
        details = self._detail.batch([frame.contrast for frame in frames])
        planes = [
            anatomy.anatomy_planes(f.image, d.probability, f.contrast) for f, d in zip(frames, details, strict=True)
        ]
        catheters = [catheter_width(run.calibration, frame.scale) for frame in frames]
        return list(map(Look, indices, sources, frames, catheters, details, self.anatomy.batch(planes)))

    def look(self, run: Run, index: int) -> Look:
        return self.looks(run, [index])[0]

    def _key_looks(self, run: Run, indices: Sequence[int]) -> Iterator[Look]:
        """The first nearly always serves. A GPU takes the others at once, and the CPU one by one, to spare memory."""
        others = [indices[1:]] if self._detail.device == "CUDA" else [[index] for index in indices[1:]]
        for batch in filter(None, [indices[:1], *others]):
            yield from self.looks(run, batch)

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
        scale, image, tree = look.frame.scale, attenuation(look.source[look.frame.window]), trace_tree(lumen)
        if not tree.lines:
            return []
        beliefs = self._lesions(cut_strips(tree.lines, look.frame.contrast, look.detail.probability, look.anatomy))
        found = find_lesions(image, tree.lines, beliefs, scale, Criteria())
        matchers = [Matcher(image, attenuation(other[look.frame.window])) for other in others]
        stumps = find_occlusions(tree, naming.labels, look.frame.field, image, matchers, look.catheter, scale)
        lesions = [each for each in found if not any((each.mask & stump.mask).any() for stump in stumps)]
        return stumps + [checked_on(lesion, matchers, scale) for lesion in lesions]

    def warm_up(self, run: Run) -> None:
        """Every network, at each size of batch that it will meet, and whatever the gate says."""
        for count in range(2, KEY_FRAMES) if self._detail.device == "CUDA" else ():
            self.looks(run, [0] * count)
        look = self.look(run, 0)
        lumen = anatomy.lumen(look.detail, look.frame.field)
        self.vessels(look)
        self.lesions(look, lumen, self.naming(look, lumen), [look.source])

    def read(self, run: Run, choice: Choice, gated: bool | None = None) -> Reading | str:
        """The first key frame that the gate accepts, or the reason that it accepts none."""
        objections = []
        for place, look in enumerate(self._key_looks(run, choice.frames)):
            vessels = self.vessels(look)
            if self._options.gate if gated is None else gated:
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
