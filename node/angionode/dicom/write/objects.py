"""The DICOM objects of one run, and of one study."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from angionode.dicom.read.header import read_header
from angionode.dicom.write.capture import build_capture
from angionode.dicom.write.elements import Citation
from angionode.dicom.write.instance import Maker, cite
from angionode.dicom.write.seg import build_seg
from angionode.dicom.write.sr import Group, Signature, build_sr
from angionode.plugin.findings import Findings, Observation
from angionode.plugin.study import StudyFindings
from angionode.provenance import Provenance

SEG_SERIES, SR_SERIES, KEY_IMAGE_SERIES = 7000, 8000, 9000
"""Series Numbers, to which the source's is added."""
STUDY_IMAGE_SERIES, STUDY_SR_SERIES = 10000, 10001


def _words(observations: Sequence[Observation]) -> Iterator[str]:
    for each in observations:
        yield from (each.label, each.finding.meaning, *(each.site or ()), *(m.name.meaning for m in each.measurements))
        yield from ("".join((*name, *content)) for name, content in each.notes)


def _cite_file(path: Path | None) -> Citation | None:
    return cite(read_header(path)[0]) if path and path.exists() else None


def write_run_objects(
    findings: Findings,
    picture: NDArray[Any],
    source: Provenance,
    cite_frame: Callable[[int], Citation],
    maker: Maker,
    folder: Path,
    comments: Sequence[str] = (),
    previous: Path | None = None,
    signature: Signature | None = None,
) -> None:
    """Write seg.dcm, sr.dcm and key-image.dcm. `findings` are on the source's stored grid.

    `cite_frame` gives the citation of a frame index. `previous` is the folder of the revision that this one replaces.
    """
    offset, regions = (source.series_number or 0) % 1000, findings.regions

    def frame_of(index: int | None) -> Citation:
        return cite_frame(findings.frame if index is None else index)

    seg = build_seg(regions, [frame_of(r.frame) for r in regions], maker, SEG_SERIES + offset, findings.calibration)
    groups = [
        Group(each, frame_of(each.region.frame), (cite(seg), regions.index(each.region) + 1))
        if each.region and not each.line
        else Group(each, frame_of(each.frame))
        for each in findings.observations
    ]
    runs, predecessor = [(frame_of(None), source)], _cite_file(previous and previous / "sr.dcm")
    report = build_sr(
        findings.procedure, groups, runs, maker, "SR", SR_SERIES + offset, comments, predecessor, signature
    )
    frames = [frame_of(None), *(group.frame for group in groups)]
    reader = signature.reader if signature else ""
    maker.save(seg, folder / "seg.dcm", (text for r in regions for text in (r.label, *r.kind, *r.category)))
    maker.save(report, folder / "sr.dcm", (*_words(findings.observations), *findings.procedure, *comments, reader))
    maker.save(build_capture(picture, maker, "key image", KEY_IMAGE_SERIES + offset, frames), folder / "key-image.dcm")


def write_study_objects(
    findings: StudyFindings,
    picture: NDArray[Any],
    runs: Sequence[tuple[Citation, Provenance]],
    cite_observation: Callable[[Observation], Citation],
    maker: Maker,
    folder: Path,
    previous: Path | None,
) -> None:
    """Write study-sr.dcm and study-image.dcm, citing each of `runs`. `previous` is the replaced summary's folder."""
    groups = [Group(each, cite_observation(each)) for each in findings.observations]
    predecessor = _cite_file(previous and previous / "study-sr.dcm")
    report = build_sr(findings.procedure, groups, runs, maker, "study SR", STUDY_SR_SERIES, predecessor=predecessor)
    maker.save(report, folder / "study-sr.dcm", _words(findings.observations))
    capture = build_capture(picture, maker, "study image", STUDY_IMAGE_SERIES, [cited for cited, _ in runs])
    maker.save(capture, folder / "study-image.dcm")
