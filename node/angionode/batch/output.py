"""The folder that `analyze` writes into: which input has which folder, and putting results there."""

import fcntl
import itertools
import logging
import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from angionode import about
from angionode.inputs import Input
from angionode.provenance import Provenance
from angionode.results.folder import CORRECTIONS, RESULT, REVISIONS, Record, read_record, write_json

log = logging.getLogger(__name__)

STUDIES, PARTIAL = "studies", ".partial-"
RESERVED = {STUDIES, "studies.csv", "runs.csv", "lesions.csv"}
VIDEO_SUFFIXES = {".avi", ".mp4", ".mov", ".m4v", ".mkv"}


@dataclass(frozen=True)
class Entry:
    """One input's folder, with its automatic result.json. That of release 0.2.0 has no key `batch`."""

    folder: Path
    record: Record

    @property
    def input(self) -> Path:
        """Where the input lay. A zip counts as a folder."""
        return Path(self.record["input"])

    @property
    def content(self) -> str | None:
        return self.record.get("batch", {}).get("content")

    @property
    def study(self) -> str | None:
        """Its study's folder name. A still has none."""
        return self.record.get("batch", {}).get("study")

    @property
    def files(self) -> list[str]:
        """What was written for it, as paths inside its folder."""
        listed = map(Path, self.record.get("batch", {}).get("files", []))
        return [str(path) for path in listed if not path.is_absolute() and ".." not in path.parts]

    def is_done(self, analysis: str) -> bool:
        """Whether these very models and options have been through it, with no failure, and all files are there."""
        return self.record["batch"]["analysis"] == analysis and all((self.folder / f).exists() for f in self.files)


def read_entries(out: Path) -> list[Entry]:
    """Every input's folder in `out`, by name."""
    entries = []
    for name in sorted(os.listdir(out)):
        with suppress(OSError, ValueError, LookupError, TypeError):
            if (record := read_record(out / name))["notice"] == about.NOTICE and record["input"]:
                entries.append(Entry(out / name, record))
    return entries


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Make `out` if need be, wait until no other process works in it, and remove what a killed one left."""
    out.mkdir(0o700, parents=True, exist_ok=True)
    with open(os.open(out / ".lock", os.O_RDWR | os.O_CREAT, 0o600), "rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log.warning("waiting for another analyze to finish in %s", out)
            fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            for left in out.glob(f"{PARTIAL}{about.NAME}-*"):
                shutil.rmtree(left, ignore_errors=True)
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # a forked child may still hold the descriptor


@contextmanager
def scratch(out: Path) -> Iterator[Path]:
    """A path to make a draft at, on the same file system."""
    with tempfile.TemporaryDirectory(prefix=f"{PARTIAL}{about.NAME}-", dir=out) as folder:
        yield Path(folder) / "draft"


def publish(draft: Path, folder: Path, earlier: Iterable[str], last: str) -> None:
    """Move a draft's files into `folder`, readable by their owner alone.

    Of what is there already, only the `earlier` files go. The file `last` marks the whole as done, so it moves last.
    """
    paths = sorted(draft.rglob("*"), key=lambda path: path == draft / last)
    for path in (draft, *paths):
        path.chmod(0o700 if path.is_dir() else 0o600)
    if not folder.exists():
        draft.rename(folder)
        return
    for name in set(earlier) - {last}:
        (folder / name).unlink(missing_ok=True)
        if Path(name).parent.name:
            with suppress(OSError):
                (folder / name).parent.rmdir()
    for path in filter(Path.is_file, paths):
        (target := folder / path.relative_to(draft)).parent.mkdir(0o700, exist_ok=True)
        path.replace(target)


def _is_there(path: Path) -> bool:
    """Whether the file exists, or the zip that it lies in."""
    return os.path.lexists(path) or any(map(os.path.isfile, path.parents))


def _safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_-")[:60]


class Output:
    """The inputs' folders in `out`. Hold `locked(out)` while using it. `inputs` are about to be added."""

    def __init__(self, out: Path, inputs: Iterable[Input] = ()) -> None:
        self._out, self._inputs = out, {str(each): each for each in inputs}
        self._by_input: dict[str, dict[Path, Entry]] = defaultdict(dict)
        self._by_parent: dict[Path, dict[Path, Entry]] = defaultdict(dict)
        self._departed: dict[tuple[str | None, str], dict[Path, Entry]] = defaultdict(dict)
        """By content and name, the DICOM files that are no longer where they were analysed."""
        self._studies: set[str | None] = set()
        self._next_number: dict[str, int] = {}
        self._video_studies: dict[Path, str] = {}
        for entry in read_entries(out):
            self._remember(entry)
            if entry.record.get("source") and not _is_there(entry.input):
                self._departed[entry.content, entry.input.name][entry.folder] = entry

    def _remember(self, entry: Entry) -> None:
        self._by_input[str(entry.input)][entry.folder] = self._by_parent[entry.input.parent][entry.folder] = entry
        self._studies.add(entry.study)

    def _forget(self, entry: Entry) -> None:
        del self._by_input[str(entry.input)][entry.folder], self._by_parent[entry.input.parent][entry.folder]
        self._departed[entry.content, entry.input.name].pop(entry.folder, None)

    def earlier(self, source: Input, content: str) -> list[Entry]:
        """This same content's results: from this path, or else from a DICOM file of this name that has moved here."""
        here = [each for each in self._by_input[str(source)].values() if each.content == content]
        return here or list(self._departed[content, source.path.name].values())

    def moved(self, entry: Entry, source: Input) -> Entry:
        """Record where an input lies now."""
        if entry.record["input"] == str(source):
            return entry
        self._forget(entry)
        self._remember(entry := Entry(entry.folder, entry.record | {"input": str(source)}))
        with scratch(self._out) as draft:
            draft.mkdir()
            write_json(draft / RESULT, entry.record)
            publish(draft, entry.folder, (), RESULT)
        return entry

    def _new_folder(self, source: Input) -> Path:
        """OUT/STEM, or OUT/STEM-2 and so on where that is taken."""
        stem = os.fsdecode(os.fsencode(source.stem.lstrip("."))[:200]) or "input"
        while True:
            number = self._next_number[stem] = self._next_number.get(stem, 0) + 1
            name = stem if number == 1 else f"{stem}-{number}"
            if name.lower() not in RESERVED and not os.path.lexists(self._out / name):
                return self._out / name

    def _is_same_disc(self, videos: list[Entry]) -> bool:
        """Whether most of these videos still lie where they did. Two discs may share one, such as their maker's."""
        sound = [each for each in videos if each.record["status"] != "failed"]
        now = (self._inputs.get(str(each.input)) or Input.of([each.input]) for each in sound)
        return not sound or 2 * sum(n.digest() == each.content for n, each in zip(now, sound, strict=True)) > len(sound)

    def _video_study(self, folder: Path) -> str:
        """The study of the videos in this folder. Another disc at the same path is another study."""
        if folder not in self._video_studies:
            earlier = defaultdict(list)
            for each in self._by_parent[folder].values():
                if each.study and not each.record["source"]:
                    earlier[each.study].append(each)
            same = (name for name, videos in earlier.items() if self._is_same_disc(videos))
            stem = _safe(folder.name) or "videos"
            names = (stem if number == 1 else f"{stem}-{number}" for number in itertools.count(1))
            unused = (n for n in names if n not in self._studies and not os.path.lexists(self._out / STUDIES / n))
            self._video_studies[folder] = next(itertools.chain(same, unused))
        return self._video_studies[folder]

    def _study(self, source: Input, content: str, record: Record) -> str | None:
        if record["source"]:
            known = Provenance(**record["source"])
            return f"{_safe(known.patient_id) or 'patient'}_{known.study_key[:12]}"
        count = record["frame_count"]  # which a file that cannot be opened lacks
        if count > 1 if count else source.path.suffix.lower() in VIDEO_SUFFIXES or len(source.files) > 1:
            as_before = next((each.study for each in self.earlier(source, content)), None)
            return as_before or self._video_study(source.path.parent)
        return None

    def _replaced(self, source: Input, content: str, record: Record, study: str | None) -> Entry | None:
        """The folder that new results go into: the same content's, or that of a failed try at the same instance.

        A reader's corrections belong to the result that they were made from, so their folder is never written again.
        """
        failed = [
            each
            for each in self._by_input[str(source)].values()
            if each.content and each.record["status"] == "failed" and each.study in (None, study)
            if each.record["source"] in (None, record["source"])
        ]
        candidates = (*self.earlier(source, content), *failed)
        return next((e for e in candidates if not any((e.folder / n).exists() for n in (REVISIONS, CORRECTIONS))), None)

    def add(self, source: Input, content: str, analysis: str | None, draft: Path) -> Entry:
        """Put an input's new results in their place. `analysis` names the models and options; None for a failure."""
        record = read_record(draft)
        study = self._study(source, content, record)
        replaced = self._replaced(source, content, record, study)
        files = sorted(str(path.relative_to(draft)) for path in draft.rglob("*") if path.is_file())
        record["batch"] = {"content": content, "analysis": analysis, "study": study, "files": files}
        write_json(draft / RESULT, record)
        entry = Entry(replaced.folder if replaced else self._new_folder(source), record)
        publish(draft, entry.folder, replaced.files if replaced else (), RESULT)
        if replaced:
            self._forget(replaced)
        self._remember(entry)
        return entry
