"""The folders of the spool: one for each run, and one for each study's summaries. This module only reads them."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydicom import FileDataset
from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_file_meta_info

from angionode.dicom.identity import header_digest, provenance
from angionode.dicom.read.series import series_key
from angionode.results.folder import Status, history, overall, read_results, result_folders
from angionode.store.receipts import Receipts
from angionode.store.routing import Sender

DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, InvalidDicomError)
"""What reading a damaged folder can raise."""
DAMAGED = "its folder in the spool is damaged"
STUDY_PREFIX = "study-"


def short_hash(*parts: object) -> str:
    """24 hex digits, which name something without giving a patient away in a log."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Facts:
    """What was known of a run when it arrived: facts.json, which never changes."""

    received: float
    instance: str
    """A hash of the SOP Instance UID."""
    study: str
    """The id of its study's job."""
    header: str = ""
    """A hash of every header value that results copy or the analysis reads."""
    analysis: str = ""
    """A hash of the release, the models and the options."""
    series: str | None = None
    """For single frames, a hash that those share which may be one run."""
    frames: list[str] = field(default_factory=list)
    """For a run that came as single frames, their jobs in order."""
    variant: str = ""
    """For a correction of the pixels alone, a hash of the file. It gives new UIDs, whichever frames differ."""
    provenance: dict[str, Any] = field(default_factory=dict)
    """Patient, study, series and angles. Never log it."""

    @classmethod
    def of(cls, header: FileDataset, received: float, analysis: str) -> Self:
        origin = provenance(header)
        return cls(
            received=received,
            instance=short_hash(origin.sop_instance_uid),
            study=STUDY_PREFIX + origin.study_key,
            header=header_digest(header),
            analysis=analysis,
            series=series_key(header),
            provenance=asdict(origin),
        )

    @classmethod
    def unknown(cls, job_id: str, received: float) -> Self:
        """For a run whose header cannot be read: it shares its instance and its study with no other."""
        return cls(received, job_id, STUDY_PREFIX + short_hash(job_id))


@dataclass(frozen=True)
class Marks:
    """What has been decided about a job since: marks.json."""

    superseded_by: str | None = None
    corrected: bool = False
    """The later copy has another patient, other header values or other pixels, so these results are wrong."""
    resent: float = 0
    """When a later copy last superseded this job, or made it current again."""
    part_of: str | None = None
    """For a single frame, the job of the run that it belongs to."""
    still: bool = False
    """A single frame that belongs to no run, and is analysed alone."""
    forced: bool = False
    """To be analysed even if the plugin would skip it."""
    dismissed: list[str] = field(default_factory=list)
    """The problems that an operator has dealt with."""


class ResultObject(NamedTuple):
    """A DICOM object to deliver. `kind` is its name in a destination's `objects`; `revision` counts from 0."""

    name: str
    path: Path
    kind: str
    sop_class: str
    uid: str
    revision: int


@dataclass(frozen=True)
class Job(ABC):
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @abstractmethod
    def revisions(self) -> list[Path]:
        """The folders of results, oldest first. They are only ever added to."""

    def _json(self, name: str, default: Any) -> Any:
        try:
            return json.loads((self.folder / name).read_bytes())
        except FileNotFoundError:
            return default

    def marks(self) -> Marks:
        return Marks(**self._json("marks.json", {}))

    def receipts(self) -> Receipts:
        return Receipts.from_json(self._json("deliveries.json", {}))

    def _object_folders(self) -> Iterator[tuple[str, int, Path]]:
        """Each folder that may hold objects, with the start of their names and its revision."""
        return (("", revision, folder) for revision, folder in enumerate(self.revisions()))

    def objects(self) -> list[ResultObject]:
        """Those of every revision and plugin."""
        found = []
        for prefix, revision, folder in self._object_folders():
            for path in sorted(folder.glob("*.dcm")):
                meta = read_file_meta_info(path)
                name = prefix + path.name + (f" (revision {revision})" if revision else "")
                sop_class, uid = str(meta.MediaStorageSOPClassUID), str(meta.MediaStorageSOPInstanceUID)
                found.append(ResultObject(name, path, path.stem, sop_class, uid, revision))
        return found


class RunJob(Job):
    """One received instance, or one run that was joined from single frames."""

    @property
    def source(self) -> Path:
        """The instance as it was received; for a joined run, its first frame. Deleted after `keep_days`."""
        return self.folder / "source.dcm"

    @property
    def results(self) -> Path:
        """What `analyze` would write, with a reader's revisions inside it."""
        return self.folder / "results"

    @property
    def corrections(self) -> Path:
        """A reader's corrections that are not signed yet. The run does not expire while this file exists."""
        return self.folder / "corrections.json"

    @property
    def starts(self) -> Path:
        """One byte for each analysis that began and that no process lived to end."""
        return self.folder / "starts"

    def facts(self) -> Facts:
        return Facts(**self._json("facts.json", None))

    def files(self) -> list[Path]:
        """The DICOM files to analyse: one, or one for each frame."""
        return [RunJob(self.folder.with_name(frame)).source for frame in self.facts().frames] or [self.source]

    def senders(self) -> list[Sender]:
        return [Sender(*each) for each in self._json("senders.json", [])]

    def revisions(self) -> list[Path]:
        return history(self.results) if self.results.exists() else []

    def plugin_folders(self) -> list[Path]:
        """Each plugin's automatic results, the first plugin's first. Each has revisions of its own."""
        return result_folders(self.results) if self.results.exists() else []

    def _object_folders(self) -> Iterator[tuple[str, int, Path]]:
        for own in self.plugin_folders():
            prefix = "" if own == self.results else f"{own.name}/"
            yield from ((prefix, revision, folder) for revision, folder in enumerate(history(own)))

    def outcome(self) -> tuple[Status, str | None] | None:
        """The status of the automatic analysis and its reason; None until there has been one."""
        try:
            return overall(read_results(self.results)) if self.results.exists() else None
        except DAMAGE:
            return "failed", DAMAGED

    def failed(self) -> bool:
        return (self.outcome() or ("waiting",))[0] == "failed"


@dataclass(frozen=True)
class Basis:
    """What one summary was made from: basis.json in its folder."""

    runs: dict[str, str]
    """For each run's job, its `JobStatus.edition`."""
    failure: str | None = None


class StudyJob(Job):
    """The summaries of one Study Instance UID under one patient. The folder appears with the first of them."""

    @property
    def summaries(self) -> Path:
        return self.folder / "summaries"

    def revisions(self) -> list[Path]:
        return sorted(self.summaries.glob("[0-9]*"), key=lambda folder: int(folder.name))

    def bases(self) -> list[Basis]:
        return [Basis(**json.loads((folder / "basis.json").read_bytes())) for folder in self.revisions()]
