"""The plugin API: all of the node that a plugin may import. See docs/plugins.md."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.typing import NDArray

from angionode.errors import AngionodeError, InputError, SetupError
from angionode.field import field_of_view
from angionode.grid import Grid
from angionode.inputs import open_run
from angionode.plugin.findings import Code, Findings, Measurement, Observation, Region, Skip
from angionode.progress import progress_bar, track
from angionode.run import Calibration, Frames, Run
from angionode.runtime.devices import usable_cores
from angionode.runtime.network import Network, OnDevice

__all__ = [
    "AngionodeError",
    "Calibration",
    "Code",
    "Demo",
    "Findings",
    "Frames",
    "Grid",
    "InputError",
    "Measurement",
    "Network",
    "Observation",
    "OnDevice",
    "Plugin",
    "Region",
    "Run",
    "SetupError",
    "Skip",
    "field_of_view",
    "open_run",
    "progress_bar",
    "track",
    "usable_cores",
]


@dataclass(frozen=True, eq=False)
class Demo:
    """A generated run for `angionode demo`: 8-bit frames, the options that it needs, and a note for the user."""

    frames: NDArray[Any]
    options: Mapping[str, Any]
    note: str


class Plugin(ABC):
    """An analysis. Name the subclass in the entry point group `angionode.plugins`.

    The node makes one instance for each worker process and gives it one run at a time.
    """

    version: str
    """Must change whenever the results may: it goes into every object and into their UIDs."""

    blank_summary: ClassVar[Mapping[str, Any]] = {}
    """The plugin's keys in result.json, with their values for a run that was skipped or failed."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        """Load the models. `options` is the plugin's table in the settings; raise ValueError on a bad one."""
        if options:
            raise ValueError(f"it takes no options, but got {', '.join(options)}")

    @abstractmethod
    def analyze(self, run: Run) -> Findings | Skip: ...

    def warm_up(self) -> None:  # noqa: B027
        """Run every network once. The node calls this before it reports ready, and `angionode check` watches it."""

    @staticmethod
    def demo() -> Demo | None:
        return None
