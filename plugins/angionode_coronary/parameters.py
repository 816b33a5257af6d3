"""Every tuned threshold of the analysis. Their hash is part of the plugin's version, and so of every result's UID.

Lengths and areas are in working pixels, that is, with the frame scaled to 512. Times are in seconds.
"""

import hashlib
import json
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class FrameParameters:
    """Which frames are read."""

    key_frames: int = 3
    """At most this many, each from another heartbeat."""
    injection: float = 1.5
    """A run shows an injection if its fullest frame holds this many times the contrast of its emptiest."""
    usual_rate: float = 15.0
    """Frames a second, for a file that does not say."""
    beat_seconds: tuple[float, float] = (0.4, 1.6)
    """The shortest and the longest heartbeat."""
    scored_rate: float = 7.5
    """About this many frames a second are scored, and every R wave. Those between add nothing but time."""
    fewest_scored: int = 36
    long_run: int = 300
    """A run of more frames is skimmed, and only its fullest stretch is scored."""
    skim_seconds: float = 0.5
    window_seconds: float = 8
    neighbours: int = 6
    """Lesions are also sought on this many frames round the key frame."""
    neighbour_seconds: float = 0.13
    """The time between those."""
    named: int = 2
    """The arteries are also named on this many of those frames: the other key frames first, then the farthest."""
    named_weight: float = 0.8
    """The weight of each, where it could be followed, against the key frame's."""
    likeness: tuple[float, float] = (0.45, 0.7)
    """The local overlap of two frames' vessels at which a place begins to count as followed, and counts in full."""


@dataclass(frozen=True)
class GateParameters:
    """When a picture is read as a filled coronary artery."""

    bars: tuple[tuple[float, float], ...] = ((2.0, 0.003), (0.45, 0.02))
    """A frame must clear one: the anatomy network's log-odds of that, and the share of the field that is lumen at
    least seven pixels wide. Wires and first puffs have little such lumen, so a large tree needs less belief."""
    contrast: float = 1.5
    """From this log-odds of contrast in anything, a skipped run is called "not coronary" and not "no injection"."""


@dataclass(frozen=True)
class VesselParameters:
    """From log-odds to masks."""

    lumen: float = -1.2
    """The log-odds of the pixels that are traced and named: ARCADE draws a lumen a little wider than ICA-NJ."""
    unsure: float = 2.5
    """The log-odds within which the ensemble's trees decide a pixel."""
    on_tree: float = -2.5
    """The anatomy network's log-odds under which a vessel is a catheter, a rib or a wire."""
    bridged_piece: tuple[float, int] = (0.0, 50)
    """A piece is worth joining to the tree from this mean of those log-odds, and this area."""
    loose_piece: tuple[float, int] = (1.0, 200)
    """The same for keeping a piece that could not be joined."""
    smallest_piece: int = 50
    still_share: float = 0.6
    """Hardware is at least this share as dark, in the same place, on every frame that is read."""
    hardware: tuple[float, int] = (3.5, 100)
    """A still piece is hardware under this mean of the anatomy network's log-odds, and from this area."""
    hardware_with_no_empty_frame: tuple[float, int] = (2.0, 800)
    """The same where no frame shows that it was there before the contrast."""
    most_hardware: float = 0.7
    """If more than this share of the vessels is still, the heart is not seen to beat, and stillness tells nothing."""
    drift: int = 24
    """Breathing may have moved the hardware this far since the empty frame."""


@dataclass(frozen=True)
class TreeParameters:
    """Tracing the tree."""

    faintest_bridge: float = -5.0
    """The log-odds of vessel under which a pixel cannot be part of a bridge over a gap."""
    passable: float = 0.3
    """A gap is cheap to bridge where the detector's belief in vessel is this high, or that in a tight point a third."""
    bridge_cost: float = 3.0
    """A piece is worth a bridge whose summed log-odds are down to minus this times the root of its area."""
    unbroken_radius: float = 2.6
    """The vessel mask runs without a gap up to the last place where a vessel has this radius."""
    edge_depth: float = 2.0
    """Deeper inside the traced lumen than this, a pixel is vessel whatever its own probability."""
    shortest: int = 12
    """A shorter twig is no vessel."""
    heading: int = 18
    """The length over which a vessel's direction and calibre are taken at a fork."""
    trunk_share: float = 0.2
    """A main artery is followed as far as its probability stays over this."""
    artery_weight: float = 0.6
    """The cost of joining two stretches, for each unit of minus the log-probability that their arteries may meet."""


@dataclass(frozen=True)
class Numbering:
    """A segment gets its SYNTAX number from this belief that the view shows it, this area and this overlap.

    Side branches, which annotators often leave out, need `branch_presence`.
    The overlap is the Dice of the stretch with the pixels that the detector gives that number.
    """

    presence: float
    branch_presence: float
    smallest: int
    overlap: float


@dataclass(frozen=True)
class SegmentParameters:
    """Naming the tree."""

    anatomy: Numbering = Numbering(0.4, 0.78, 300, 0.45)
    yolo: Numbering = Numbering(0.1, 0.12, 200, 0.2)
    trunk_end: float = 0.2
    """A trunk ends where the belief in it falls under this share of the belief in a side branch."""
    fork_reach: int = 35
    """A branch that leaves this near the left main may belong to either trunk."""
    longest_shared: int = 110
    """The LAD and the circumflex may lie over each other for this length beyond the left main."""
    other_branch: float = 0.5
    """The weight of "some other branch" against a named kind of branch."""
    yolo_share: float = 0.2
    """YOLO's weight in the method `fused`."""
    longest_unread: int = 45
    """A segment is not assessed if a stretch of this length is overlapped by other vessels."""
    shortest_artery: int = 40
    """A main artery that is shorter counts as missing."""
    edge: int = 12
    """A vessel that ends this near the edge of the field is cut off."""


@dataclass(frozen=True)
class LesionParameters:
    """Finding lesions and giving them figures."""

    least_tight: float = 0.04
    """A peak of the tight-point map from this height is a candidate."""
    least_stretch: float = 0.25
    """So is a peak of the belief in disease along a vessel."""
    belief_share: float = 0.35
    """The lesion network's weight in that belief. The rest is the detector's."""
    apart: int = 22
    """Candidates lie at least this far apart."""
    extent: float = 0.68
    """A lesion reaches as far as the belief in disease stays over this share of its peak."""
    peak_range: tuple[float, float] = (0.5, 0.85)
    """For that, the peak is taken to be within these."""
    shortest: int = 20
    most_candidates: int = 8
    trunk_radius: float = 4.5
    """On a narrower vessel, a peak counts for less when the candidates are chosen."""
    off_vessel: float = 20
    """A candidate further than this from every centreline is on no vessel."""
    beside_hardware: int = 6
    """No candidate lies this near to a clip or a lead."""
    reported: tuple[float, float] = (0.42, 0.55)
    """The certainty from which a lesion is reported: one of 50% or more, which is the worse to miss, and any other."""
    confirmed_vessel: float = 3.5
    """From this radius, a lesion that the detector and the profile both put at 50% or more needs no certainty."""
    tip: int = 5
    """A candidate this near the end of an unnamed branch is only that end."""
    same_lesion: float = 0.4
    """A candidate is part of a worse lesion that covers this share of it."""
    own_point: float = 0.76
    """But not if its tight point is this high, and it is of 50% or more: tandem lesions are both reported."""
    shown_well: float = 0.7
    """A lesion's percent comes from the frames on which its tight point is at least this share of its highest."""
    least_percent: float = 20
    """A milder lesion gets no figures: in diffuse disease the reference is narrowed too, and they would mislead."""
    disagreement: float = 18
    """A fitted profile that is milder than the detector by more points than this counts as only this much milder."""
    tight_point: tuple[float, float] = (0.15, 0.5)
    """As its tight point rises from the first height to the second, the mean of both percents replaces the milder."""
    unconfirmed_point: float = 0.3
    """With no fitted profile, a lower tight point gives no figures."""
    thinnest_vessel: float = 2.4
    """A lesion of a vessel with a smaller radius, about 1.3 mm across, is not reported."""
    least_bound: float = 75
    """No lower bound is put under this, however narrow the healthy vessel."""
    thinnest: float = 1.0
    """A lumen under this diameter cannot be measured, and its stenosis is a lower bound."""
    occlusion: float = 0.3
    """The height of the stump map, over all frames, from which a vessel's end is an occlusion."""
    occluded_radius: float = 2.8
    """The least radius of a vessel whose end can be one."""


@dataclass(frozen=True)
class QcaParameters:
    """Measuring a diameter profile."""

    healthy: float = 0.9
    """A narrowing ends where the lumen is back to this share of the reference."""
    reference_points: int = 30
    """The length of healthy lumen on each side that gives the reference."""
    fewest_points: int = 5
    """A side with less is left out."""
    branching_power: float = 7 / 3
    """In a branching law, this power of the parent's diameter is the sum of its branches' (Huo and Kassab)."""
    least_fit: float = 0.5
    """A line whose better sections are explained less well than this by a tube follows noise."""
    clutter: tuple[float, float] = (30.0, 12.0)
    """The background's variance against the noise's, and the distance in pixels over which it changes."""
    density_spread: float = 0.1
    """How much the contrast's density is expected to differ between a narrowing and the vessel beside it."""


FRAMES, GATE, VESSELS, TREE = FrameParameters(), GateParameters(), VesselParameters(), TreeParameters()
SEGMENTS, LESIONS, QCA = SegmentParameters(), LesionParameters(), QcaParameters()


def fingerprint() -> str:
    """A hash of every value above."""
    values = [asdict(group) for group in (FRAMES, GATE, VESSELS, TREE, SEGMENTS, LESIONS, QCA)]
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()
