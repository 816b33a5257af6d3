"""What runs in the review process. It keeps the last few runs open."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_jsonable_python

from angionode.errors import InputError
from angionode.inputs import Input, open_run
from angionode.registry import plugin_entries
from angionode.results.folder import RESULT
from angionode.results.revisions import Corrections, Editor
from angionode.results.source import find_source, open_source
from angionode.run import Run, sample_indices

Options = Mapping[str, Mapping[str, Any]]
Form = Literal["png", "jpg"]


class Place(NamedTuple):
    """A run's folder of results, which may not exist yet; and its files, unless its result.json names them."""

    results: Path
    source: Input | None


class Work(NamedTuple):
    """Corrections to the revision `base` of a run, and the plugins' options."""

    place: Place
    base: int
    corrections: Corrections
    options: Options


@dataclass
class _OpenRun:
    place: Place
    editors: dict[int, Editor] = field(default_factory=dict)

    @cached_property
    def run(self) -> Run:
        results, source = self.place
        return open_run(source) if source else open_source(find_source(results), results)

    @cached_property
    def shades(self) -> NDArray[np.uint8]:
        """For frames of over 8 bits: one window for the whole run, so that it does not flicker."""
        sample = np.array([self.run.frames[index][::4, ::4] for index in sample_indices(len(self.run.frames))])
        low, high = np.percentile(sample, (0.02, 99.98))
        return np.interp(np.arange(2**16), (low, max(high, low + 1)), (0, 255)).round().astype(np.uint8)


@lru_cache(4)
def _cached(place: Place, edition: tuple[int, ...]) -> _OpenRun:
    return _OpenRun(place)


def _open(place: Place) -> _OpenRun:
    record = (place.results / RESULT).stat() if (place.results / RESULT).exists() else None
    return _cached(place, (record.st_ino, record.st_mtime_ns) if record else ())


def _editor(work: Work) -> Editor:
    opened = _open(work.place)
    if work.base not in opened.editors:
        opened.editors = {work.base: Editor(lambda: opened.run, work.place.results, work.base, work.options)}
    return opened.editors[work.base]


def warm_up(plugins: Sequence[str] | None) -> None:
    """Import now what the first frame and the first correction would wait for."""
    for module in ("dicom.read.instance", "dicom.identity", "dicom.write.objects", "results.render"):
        import_module(f"angionode.{module}")
    plugin_entries(plugins)[0].load().warm_up_review()


def describe(place: Place) -> dict[str, Any]:
    """The run's number of frames, their size, and the frames in a second."""
    run = _open(place).run
    return {"frames": len(run.frames), "rows": run.shape[0], "columns": run.shape[1], "rate": run.frame_rate}


def frame(place: Place, index: int | None, form: Form) -> bytes:
    """The frame of this index from 0, or with None the middle one, as an 8-bit picture file."""
    opened = _open(place)
    count = len(opened.run.frames)
    if index is not None and not 0 <= index < count:
        raise InputError(f"there is no frame {index + 1}: the run has {count}")
    grey = opened.run.frames[count // 2 if index is None else index]
    grey = grey if grey.dtype == np.uint8 else opened.shades.take(grey, mode="clip")
    return cv2.imencode(f".{form}", grey, [cv2.IMWRITE_JPEG_QUALITY, 90] * (form == "jpg"))[1].tobytes()


def check(work: Work) -> None:
    """Raises CorrectionError if a correction cannot be applied."""
    _editor(work).apply(work.corrections)


def draft(work: Work) -> dict[str, Any]:
    """The `changes` in sentences, and the plugin's `review` of the corrected result. Raises CorrectionError."""
    corrected = _editor(work).apply(work.corrections)
    return {"changes": corrected.changes, "review": to_jsonable_python(corrected.review)}


def sheet(work: Work, finding: str, form: Literal["png", "csv"]) -> bytes:
    """A finding's sheet as a picture with its caption, or as a table."""
    from angionode.batch.tables import as_csv
    from angionode.results.render import captioned, encode_png

    corrected = _editor(work).apply(work.corrections)
    if (found := corrected.sheet(finding)) is None:
        raise InputError("there is no such sheet; the lesion may have been rejected")
    unsigned = ["with unsigned corrections"] * bool(work.corrections)
    return as_csv(found.table) if form == "csv" else encode_png(captioned(found.picture, corrected.base, *unsigned))


def sign(work: Work, reader: str, scratch: Path) -> None:
    """Add the revision."""
    _editor(work).sign(work.corrections, reader, scratch)


def analyse_anyway(results: Path, options: Options) -> None:
    """Replace a skipped run's results, in the folder that `analyze` wrote, by those that it gives with no gate."""
    from angionode.batch.output import Output, locked, scratch
    from angionode.results.folder import plugin_name, read_results
    from angionode.results.pipeline import Pipeline

    source, out, records = find_source(results), results.parent, read_results(results)
    if "batch" not in records[0]:
        raise InputError("an earlier release wrote this folder; run `angionode analyze` into it again")
    open_source(source, results)
    with locked(out), scratch(out) as new:
        Pipeline(list(map(plugin_name, records)), options, "cpu").analyse(source, new, force=True)
        Output(out).add(source, records[0]["batch"]["content"], records[0]["batch"]["analysis"], new)
