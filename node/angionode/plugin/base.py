"""The class that a plugin derives from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.typing import NDArray

from angionode.errors import CorrectionError
from angionode.plugin.findings import Findings, Sheet, Skip
from angionode.plugin.result import SavedResult
from angionode.plugin.review import Review
from angionode.plugin.study import StudyFindings, StudyRun
from angionode.run import Run


@dataclass(frozen=True, eq=False)
class Demo:
    """A generated study for `angionode demo`, the options that it needs, and a note for the user.

    Each run is its 8-bit frames, and further elements of its header by keyword.
    """

    runs: Sequence[tuple[NDArray[Any], Mapping[str, Any]]]
    options: Mapping[str, Any]
    note: str


class Plugin(ABC):
    """An analysis. Name the subclass in the entry point group `angionode.plugins`.

    The node makes one instance for each worker process and gives it one run at a time. Only `analyze` is required.
    The class methods are called with no instance, and so with no model, if `result_type` is set.
    """

    version: str
    """Must change whenever the results may: it goes into every object and into their UIDs."""

    blank_summary: ClassVar[Mapping[str, Any]] = {}
    """The plugin's keys in result.json, with their values for a run that was skipped or failed."""

    result_type: ClassVar[type[SavedResult] | None] = None
    """Set this if `analyze` returns a result for the node to save, and `render` to draw."""

    lesion_columns: ClassVar[Sequence[str]] = ()
    """The keys of each object under `lesions` in result.json that become columns of lesions.csv."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        """Load the models. `options` is the plugin's table in the settings; raise ValueError on a bad one."""
        if options:
            raise ValueError(f"it takes no options, but got {', '.join(options)}")

    @abstractmethod
    def analyze(self, run: Run) -> Findings | SavedResult | Skip:
        """Return findings, a result of `result_type`, or the reason to leave this run alone."""

    def analyze_anyway(self, run: Run) -> Findings | SavedResult | Skip:
        """Analyse a run that was skipped, because a reader asks for it."""
        return self.analyze(run)

    def reread(self, result: Any, run: Run, frame: int) -> SavedResult:
        """Read the frame of this index in place of the key frame of `result`, because a reader asks for it.

        Raises CorrectionError, with words for the reader.
        """
        raise CorrectionError("This plugin cannot read a chosen frame.")

    def warm_up(self) -> None:  # noqa: B027
        """Run every network once. The node calls this before it reports ready, and `angionode check` watches it."""

    @classmethod
    def render(cls, result: Any) -> Findings:
        """Turn a result of `result_type` into masks, measurements and a picture."""
        raise NotImplementedError("a plugin that sets result_type must define render")

    @classmethod
    def summarise(cls, runs: Sequence[StudyRun]) -> StudyFindings | None:
        """Join one study's runs, given in the order of acquisition. None means that there is no summary."""
        return None

    @classmethod
    def review(cls, result: Any) -> Review | None:
        """What the review page draws and lists. With None, it shows the result's statements and offers no tools."""
        return None

    @classmethod  # noqa: B027
    def warm_up_review(cls) -> None:
        """Import what `review`, `revise` and `render` need, before a reader has to wait for it."""

    @classmethod
    def revise(cls, result: Any, run: Run, correction: Mapping[str, Any]) -> tuple[SavedResult, str]:
        """Apply one of a reader's corrections. Return the new result, and a sentence that says what changed.

        `correction` is JSON from a browser: raise CorrectionError, with words for the reader, if it cannot be applied.
        """
        raise CorrectionError("This plugin's results cannot be corrected.")

    @classmethod
    def sheet(cls, result: Any, finding: str) -> Sheet | None:
        """The finding of this id in detail, or None if there is none."""
        return None

    @staticmethod
    def demo() -> Demo | None:
        """A study for `angionode demo` to send when it is given no file."""
        return None
