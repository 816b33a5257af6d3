"""Writing a run's findings into a folder: the pictures, the DICOM objects, the saved result and result.json."""

import datetime
import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from angionode import about
from angionode.plugin import Calibration, Findings, Observation, Run, SavedResult
from angionode.provenance import Provenance
from angionode.results import saved
from angionode.results.caption import describe_run, describe_study, with_caption
from angionode.results.folder import RESULT, Record, plugin_name, write_json


def encode_png(picture: NDArray[Any]) -> bytes:
    """From 8-bit grey or RGB."""
    return cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if picture.ndim == 3 else picture)[1].tobytes()


def write_pictures(pictures: Mapping[str, NDArray[Any]], folder: Path) -> None:
    for name, picture in pictures.items():
        (folder / f"{name}.png").write_bytes(encode_png(picture))


def captioned(picture: NDArray[Any], record: Record, *details: str) -> NDArray[Any]:
    """A picture of the run that `record` describes, with the strip that says so."""
    source = record["source"] and Provenance(**record["source"])
    subject = [*describe_study(source), *describe_run(source)] if source else []
    revision = [f"revision {record['revision']}, verified by a reader"] if record["verified"] else []
    algorithm = record["algorithm"]
    maker = f"{about.NAME} {algorithm['version']}, {plugin_name(record)} {algorithm['model']}"
    return with_caption(picture, [*subject, *details, *revision], maker)


def _frames(findings: Findings) -> list[int]:
    """Every frame that the findings lie on, the key frame first."""
    stated = [*(each.frame for each in findings.regions), *(each.frame for each in findings.observations)]
    return [findings.frame, *(frame for frame in stated if frame is not None)]


def _on_stored_grid(findings: Findings, run: Run) -> Findings:
    """Plugins work on square pixels, and what leaves the node must fit the file's own."""
    inside = all(0 <= frame < len(run.frames) for frame in _frames(findings))
    if not inside or any(region.mask.shape != run.shape for region in findings.regions):
        raise ValueError("the findings do not fit the run")
    grid, calibration = run.grid, findings.calibration or run.calibration
    regions = {region: replace(region, mask=grid.mask_to_stored(region.mask)) for region in findings.regions}

    def moved(each: Observation) -> Observation:
        line = tuple(map(tuple, grid.points_to_stored(np.array(each.line, float)).tolist())) if each.line else ()
        return replace(each, line=line, region=each.region and regions[each.region])

    return replace(
        findings,
        regions=tuple(regions.values()),
        observations=tuple(map(moved, findings.observations)),
        images={n: grid.mask_to_stored(i) if i.shape == run.shape else i for n, i in findings.images.items()},
        calibration=grid.calibration_to_stored(calibration),
    )


def _write_objects(
    findings: Findings, picture: NDArray[Any], run: Run, record: Record, folder: Path, previous: Path | None
) -> dict[int, Any]:
    """Returns the citation of each frame that the objects cite."""
    from angionode.dicom.write.instance import Maker, cite  # pydicom is slow to import, and stills do without it
    from angionode.dicom.write.objects import write_run_objects
    from angionode.dicom.write.sr import Signature

    assert run.header is not None
    maker = Maker(run.header, plugin_name(record), record["algorithm"]["model"], record["digest"])
    signature, comments = None, []
    if verified := record["verified"]:
        number = record["revision"]
        maker = replace(maker, revision=json.dumps([number, verified], sort_keys=True), label=f"rev {number}")
        signature = Signature(verified["reader"], datetime.datetime.fromisoformat(verified["time"]))
        comments = [f"Revision {number}: {change}" for change in verified["changes"] or ["verified with no change"]]
    cited = {frame: cite(*run.instance_of(frame)) for frame in _frames(findings)}
    source = Provenance(**record["source"])
    write_run_objects(findings, picture, source, cited.__getitem__, maker, folder, comments, previous, signature)
    return cited


def calibration_record(calibration: Calibration | None, run: Run) -> dict[str, Any] | None:
    """`calibration` in result.json: the spacing of the file's own pixels."""
    stored = run.grid.calibration_to_stored(calibration)
    return None if stored is None else asdict(stored)


def with_findings(record: Record, findings: Findings, run: Run) -> Record:
    """`record` with the findings' keys filled in."""
    stored = calibration_record(findings.calibration or run.calibration, run)
    return record | {"calibration": stored, "statements": list(findings.statements), **findings.summary}


def write_findings(
    findings: Findings, result: SavedResult | None, run: Run, record: Record, folder: Path, previous: Path | None = None
) -> None:
    """Fill `folder`. `result` is what the findings were rendered from, if the plugin has such a thing.

    `record` gives the source, the maker and the revision. `previous` is the folder of the revision before.
    """
    record, findings = with_findings(record, findings, run), _on_stored_grid(findings, run)
    picture = captioned(findings.picture, record, f"frame {findings.frame + 1}")
    with ThreadPoolExecutor(1) as aside:
        pictures = aside.submit(write_pictures, {**findings.images, "overlay": picture}, folder)
        cited = {} if run.header is None else _write_objects(findings, picture, run, record, folder, previous)
        if result is not None:
            saved.save(folder, saved.Saved(result, cited))
        pictures.result()
    write_json(folder / RESULT, record)
