"""The plugin API: all of the node that a plugin may import. See docs/plugins.md."""

from angionode.errors import AngionodeError, CorrectionError, InputError, SetupError
from angionode.field import field_of_view
from angionode.grid import Grid
from angionode.inputs import open_run
from angionode.lettering import draw_text, text_width, wrap_text
from angionode.plugin.base import Demo, Plugin
from angionode.plugin.findings import Code, Findings, Measurement, Observation, Region, Sheet, Skip
from angionode.plugin.result import Mask, Numbers, Pixels, SavedResult
from angionode.plugin.review import Handle, Item, Label, Line, Review, Scale
from angionode.plugin.study import StudyFindings, StudyRun
from angionode.progress import progress_bar, track
from angionode.provenance import Provenance
from angionode.run import Calibration, Frames, Run, sample_indices
from angionode.runtime.devices import usable_cores
from angionode.runtime.network import Network, OnDevice

__all__ = [
    "AngionodeError",
    "Calibration",
    "Code",
    "CorrectionError",
    "Demo",
    "Findings",
    "Frames",
    "Grid",
    "Handle",
    "InputError",
    "Item",
    "Label",
    "Line",
    "Mask",
    "Measurement",
    "Network",
    "Numbers",
    "Observation",
    "OnDevice",
    "Pixels",
    "Plugin",
    "Provenance",
    "Region",
    "Review",
    "Run",
    "SavedResult",
    "Scale",
    "SetupError",
    "Sheet",
    "Skip",
    "StudyFindings",
    "StudyRun",
    "draw_text",
    "field_of_view",
    "open_run",
    "progress_bar",
    "sample_indices",
    "text_width",
    "track",
    "usable_cores",
    "wrap_text",
]
