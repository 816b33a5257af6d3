"""Keeping OUT/studies up to date with the runs in OUT."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from angionode.batch.output import STUDIES, publish, read_entries, scratch

FILES = ("study.json", "study.png", "study-sr.dcm", "study-image.dcm")


def runs_by_study(out: Path) -> dict[str, list[Path]]:
    """The folders of each study's runs, by the study's name."""
    found = defaultdict(list)
    for entry in read_entries(out):
        if entry.study:
            found[entry.study].append(entry.folder)
    return found


def update_study(out: Path, name: str, runs: list[Path]) -> None:
    """Write OUT/studies/NAME, unless it already says what these runs say. Hold `locked(out)`."""
    from angionode.results.study import STUDY, study_digest, summarise_study

    folder, previous = out / STUDIES / Path(name).name, None
    with suppress(OSError, ValueError, LookupError):
        earlier = json.loads((folder / STUDY).read_text())
        if earlier["digest"] == study_digest(runs) and (folder / "study.png").exists():
            return
        previous = folder
    with scratch(out) as draft:
        if summarise_study(runs, draft, previous):
            folder.parent.mkdir(0o700, exist_ok=True)
            publish(draft, folder, FILES, STUDY)
