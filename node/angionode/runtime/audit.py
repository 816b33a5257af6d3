"""Where each model really runs, and how far its output is from the CPU's."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from angionode.runtime.devices import CUDA
from angionode.runtime.network import Network, Tensor, open_session

Inputs = dict[str, NDArray[Any]]


@contextmanager
def recorded_inputs() -> Iterator[dict[Network, Inputs]]:
    """Gathers the first input of each network that runs in the block."""
    seen: dict[Network, Inputs] = {}

    def record(network: Network, feeds: Mapping[str, Tensor]) -> None:
        seen.setdefault(network, {n: v.copy() if isinstance(v, np.ndarray) else v.numpy() for n, v in feeds.items()})

    Network.observer = record
    try:
        yield seen
    finally:
        Network.observer = None


def describe(network: Network, inputs: Inputs) -> str:
    """A session on CUDA still leaves some operators to the CPU, and only a profile tells how many."""
    with tempfile.TemporaryDirectory() as scratch:
        session = open_session(network.model, network.device == "CUDA", network.half, Path(scratch) / "profile")
        outputs = session.run(None, inputs)
        events = json.loads(Path(session.end_profiling()).read_text())
    providers = Counter(event["args"]["provider"] for event in events if "provider" in event.get("args", {}))
    references = open_session(network.model, False, False).run(None, inputs)
    gap = max(
        np.abs(own - usual).mean() / (np.abs(usual).mean() + 1e-9)
        for own, usual in zip(outputs, references, strict=True)
    )
    return (
        f"runs on the {network.place}, with {providers[CUDA]} of {providers.total()} operators on a GPU; "
        f"its output is {gap:.2%} from the CPU's"
    )
