"""One summary for a study, from its runs' folders of results. It needs no model and no source file."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from angionode import about
from angionode.errors import InputError, SetupError
from angionode.plugin import Observation, Plugin, StudyFindings, StudyRun
from angionode.provenance import Provenance
from angionode.results import saved
from angionode.results.caption import describe_study, with_caption
from angionode.results.folder import Record, latest, plugin_name, read_record, result_folders, write_json
from angionode.results.render import write_pictures

STUDY = "study.json"
STUDY_KEYS = (
    *("patient_id", "issuer_of_patient_id", "patient_name", "patient_birth_date", "accession_number"),
    *("study_instance_uid", "study_date"),
)


@dataclass(frozen=True)
class _Member:
    """A run's folder, the folder of the summarising plugin's automatic result, and its latest result.json."""

    folder: Path
    own: Path
    record: Record

    @property
    def source(self) -> Provenance:
        return Provenance(**self.record.get("source") or {})

    @property
    def copy_key(self) -> object:
        """Equal for two results of one run: from two copies of it, or from two models."""
        if self.record.get("source"):
            return self.record["identity"] or self.content
        return (self.record["status"] != "failed" and self.record.get("batch", {}).get("content")) or self.folder

    @property
    def content(self) -> str:
        """All of the record that does not depend on where the files lie."""
        kept = {key: value for key, value in self.record.items() if key not in ("input", "batch")}
        return json.dumps([kept, "" if self.record.get("source") else Path(self.record["input"]).name], sort_keys=True)


def _summarises(record: Record) -> bool:
    try:
        kind = saved.plugin_class(record)
    except SetupError:
        return False
    return kind.result_type is not None and kind.summarise.__func__ is not Plugin.summarise.__func__  # type: ignore[attr-defined]


def _members(runs: Sequence[Path]) -> list[_Member]:
    """In the order of acquisition. A copy counts once, and a failed copy not at all beside a sound one."""
    members = []
    for folder in runs:
        if own := next((each for each in result_folders(folder) if _summarises(read_record(each))), None):
            members.append(_Member(folder, own, read_record(latest(own))))
    if len({each.source.study_key for each in members if each.record.get("source")}) > 1:
        raise ValueError("these runs are not of one study and one patient")
    sound = {each.source.sop_instance_uid for each in members if each.record["status"] != "failed"} - {""}
    distinct = {}
    for each in sorted(
        members, key=lambda m: (m.record.get("revision", 0), m.record["status"] == "analyzed", m.content)
    ):
        if each.record["status"] != "failed" or each.source.sop_instance_uid not in sound:
            distinct[each.copy_key] = each
    timed = all(each.source.acquired for each in distinct.values())

    def order(each: _Member) -> tuple[Any, ...]:
        source, name = each.source, "" if each.record.get("source") else Path(each.record["input"]).name
        numbers = (source.series_number or 0, source.instance_number or 0)
        return source.acquired * timed, numbers, source.acquired, source.sop_instance_uid, name, each.content

    return sorted(distinct.values(), key=order)


def _names(members: Sequence[_Member]) -> list[str]:
    """ "series 4"; or "series 4.2", with the instance; or "run 2", if that is the only way to tell them apart."""
    sources = [each.source for each in members]
    if not any(each.record.get("source") for each in members):
        choices = [[Path(each.record["input"]).stem for each in members], [each.folder.name for each in members]]
    else:
        choices = [[f"series {s.series_number}" for s in sources]]
        choices += [[f"series {s.series_number}.{s.instance_number}" for s in sources]]
    usable = (names for names in choices if len(set(names)) == len(names) and "None" not in " ".join(names))
    return next(usable, [f"run {number}" for number in range(1, len(members) + 1)])


def _digest(members: Sequence[_Member]) -> str:
    return hashlib.sha256(json.dumps([about.VERSION, *(each.content for each in members)]).encode()).hexdigest()


def study_digest(runs: Sequence[Path]) -> str:
    """The `digest` that the summary of these result folders would have. It changes whenever the summary would."""
    return _digest(_members(runs))


def _open(member: _Member, name: str) -> tuple[StudyRun, saved.Saved | None]:
    record = member.record
    run = StudyRun(name, member.source, record["status"], record["reason"], None, bool(record.get("verified")))
    if record["status"] != "analyzed":
        return run, None
    try:
        found = saved.load(latest(member.own), record)
    except InputError as error:
        return replace(run, status="unread", reason=str(error)), None
    return replace(run, result=found.result), found


def _write_objects(
    findings: StudyFindings,
    picture: NDArray[Any],
    analysed: dict[int, tuple[_Member, saved.Saved]],
    digest: str,
    folder: Path,
    previous: Path | None,
) -> None:
    from angionode.dicom.identity import is_lossy
    from angionode.dicom.read.header import read_header
    from angionode.dicom.write.elements import Citation
    from angionode.dicom.write.instance import Maker
    from angionode.dicom.write.objects import write_study_objects

    def cite(run: int, frame: int | None = None) -> Citation:
        cited = analysed[run][1].cited
        return Citation(*cited[next(iter(cited)) if frame is None else frame])

    def cite_observation(observation: Observation) -> Citation:
        return cite(observation.run, observation.frame)

    # A run's key image has the patient and study as the source had them, and outlives it.
    header = max((read_header(member.own / "key-image.dcm")[0] for member, _ in analysed.values()), key=is_lossy)
    record = next(iter(analysed.values()))[0].record
    maker = Maker(header, plugin_name(record), record["algorithm"]["model"], header.StudyInstanceUID + digest)
    runs = [(cite(run), member.source) for run, (member, _) in analysed.items()]
    write_study_objects(findings, picture, runs, cite_observation, maker, folder, previous)


def _describe(member: _Member, run: StudyRun) -> dict[str, Any]:
    source = {key: value for key, value in asdict(run.source).items() if key not in STUDY_KEYS}
    kept = {key: member.record.get(key) for key in ("input", "revision", "worst_percent")}
    return {"name": run.name, "status": run.status, "reason": run.reason, **source, "view": run.source.view, **kept}


def summarise_study(runs: Sequence[Path], folder: Path, previous: Path | None = None) -> bool:
    """Make `folder`, with study.json and study.png, and the two DICOM objects if a DICOM run was analysed.

    Args:
        runs: The result folders of one study under one patient, in any order. Each one's latest revision counts.
        folder: Where to write. It is not made if no plugin summarises, and False is returned.
        previous: The folder of the summary that this one replaces.
    """
    if not (members := _members(runs)):
        return False
    opened = [_open(member, name) for member, name in zip(members, _names(members), strict=True)]
    algorithm = members[-1].record["algorithm"]
    findings = saved.plugin_class(members[-1].record).summarise([run for run, _ in opened])
    if findings is None:
        return False
    source = next((each.source for each in members if each.record.get("source")), None)
    earlier = json.loads((previous / STUDY).read_text()) if previous else {}
    digest, number = _digest(members), earlier.get("number", 0) + 1
    # The same runs after another summary need other UIDs, since that one replaced the first.
    lineage = hashlib.sha256(f"{earlier.get('lineage', '')}{digest}".encode()).hexdigest()
    subject = [
        *(describe_study(source) if source else []),
        *[f"summary {number}, which replaces the last"] * (number > 1),
    ]
    maker = f"{about.NAME} {about.VERSION}, {plugin_name(members[-1].record)} {algorithm['model']}"
    picture = with_caption(findings.picture, subject, maker)
    folder.mkdir(parents=True, exist_ok=True)
    write_pictures({"study": picture}, folder)
    if analysed := {n: (members[n], found) for n, (_, found) in enumerate(opened) if found and found.cited}:
        _write_objects(findings, picture, analysed, lineage, folder, previous)
    content = {
        **{key: source and getattr(source, key) for key in STUDY_KEYS},
        "runs": [_describe(member, run) for member, (run, _) in zip(members, opened, strict=True)],
        "worst_percent": None,
        "statements": list(findings.statements),
        **findings.summary,
        "number": number,
        "digest": digest,
        "lineage": lineage,
        "algorithm": algorithm,
        "notice": about.NOTICE,
    }
    write_json(folder / STUDY, content)
    return True
