"""Tree models decide the pixels of which the network is unsure."""

import logging
from collections.abc import Callable

import numpy as np

from angionode.plugin import Network, OnDevice
from angionode_coronary.images import Image
from angionode_coronary.models import Models
from angionode_coronary.parameters import VESSELS
from angionode_coronary.vessels.features import Features
from angionode_coronary.vessels.network import VesselMaps
from angionode_coronary.working import WorkingFrame

log = logging.getLogger(__name__)


def unsure_pixels(vessels: VesselMaps, field: Image) -> Image:
    return (np.abs(vessels.logits) < VESSELS.unsure) & field


def decide(probability: Image, asked: Image, features: Features, classify: Callable[[OnDevice], Image]) -> Image:
    """With the asked pixels decided anew. The trees never saw a bright one, so those are background."""
    probability = probability * ~asked
    points = np.flatnonzero(asked & ~features.bright())
    if len(points):
        probability.flat[points] = classify(features.on_device(points))
    return probability


class Trees:
    """Compiled trees, whose output is calibrated so that 0.5 is the threshold."""

    def __init__(self, network: Network) -> None:
        self._network = network

    def __call__(self, features: Image | OnDevice) -> Image:
        return self._network(features.astype(np.float32) if isinstance(features, np.ndarray) else features)[0][:, 0]

    def refine(self, frame: WorkingFrame, vessels: VesselMaps, catheter: float) -> Image:
        """The vessel probability of every pixel."""
        features = Features(frame.image, frame.field, vessels, catheter)
        return decide(vessels.probability, unsure_pixels(vessels, frame.field), features, self)


def load_trees(models: Models, device: str) -> Trees | None:
    """None if they were fitted on the features of another vessel network than the one in use."""
    network = Network(models.form_for(device, cpu="trees", cuda="trees-tensor"), half=True)
    if network.metadata["detail"] == models.checksum("detail"):
        return Trees(network)
    log.warning("the trees were fitted on another vessel network, so it works alone; run `angionode train trees`")
    return None
