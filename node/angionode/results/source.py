"""Opening the source of a saved result again. Another patient's file may lie at the same path by now."""

from pathlib import Path

from angionode.errors import InputError
from angionode.files import Member
from angionode.inputs import Input, open_run
from angionode.inputs.discovery import find_inputs
from angionode.provenance import Provenance
from angionode.results.folder import RESULT, read_record
from angionode.run import Run


def find_source(folder: Path) -> Input:
    """The input whose results `analyze` wrote into `folder`: a file, a zip's member, or a file for each frame."""
    record = read_record(folder)
    path = Path(record["input"])
    nearest = next(each for each in (path, *path.parents) if each.exists())
    if not nearest.is_file():
        raise InputError("the file that was analysed is no longer there; run `angionode analyze` on its new place")
    count = record.get("frame_count")
    if nearest == path and count in (None, len(open_run(path).frames)):
        return Input.of([path])
    found = find_inputs([path.parent if nearest == path else nearest], folder.parent, picture_runs=count != 1).inputs
    return next((each for each in found if each.path == path), Input(path, fault="the input is no longer there"))


def _untouched_since(source: Input, time: float) -> bool:
    return all((file.archive if isinstance(file, Member) else file).stat().st_ctime < time for file in source.files)


def open_source(source: Path | Input, folder: Path) -> Run:
    """Open `source`, or raise InputError if it is not what the results in `folder` were made from."""
    from angionode.dicom.identity import provenance

    source = source if isinstance(source, Input) else Input.of([source])
    run, record = open_run(source), read_record(folder)
    same = True
    if record.get("source"):
        then, now = Provenance(**record["source"]), Provenance() if run.header is None else provenance(run.header)
        same = (then.study_key, then.sop_instance_uid) == (now.study_key, now.sop_instance_uid)
    # Hashing a long run takes seconds. A file of the same instance that nothing has touched since needs none.
    if "batch" in record and not (record["source"] and _untouched_since(source, (folder / RESULT).stat().st_mtime)):
        same = same and source.digest() == record["batch"]["content"]
    if not same:
        raise InputError("the source file is no longer the one that was analysed")
    return run
