"""From the paths that a user names to the inputs to analyse, with a count of all that is passed over."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from angionode import about, limits
from angionode.errors import InputError
from angionode.files import File, Member, members, open_file, path_of
from angionode.inputs import READABLE, Input, dicomdir
from angionode.inputs.formats import SUFFIXES, Content, sniff

HIDDEN = "hidden"
EARLIER_RESULT = "earlier result"
NO_IMAGE = "not DICOM, a picture or a video"
TOO_SMALL = f"picture under {limits.SMALLEST_SIDE} pixels"
DISC_INDEX = "DICOMDIR"
SEEN_BEFORE = "already found by another path"
COPY = "copy of a frame that was already found"

_RESULT_FILES = ("result.json", "study.json")
_PACKAGE_FILES = {"[Content_Types].xml", "mimetype", "META-INF/MANIFEST.MF"}  # documents and programs are zips too
_NUMBERED = re.compile(r"(.*?)(\d{1,18})(\D*)", re.ASCII | re.DOTALL)


@dataclass
class Found:
    """The inputs, in the order found, and how many files and folders were passed over for each reason."""

    inputs: list[Input] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)

    def summary(self) -> str | None:
        """One line on what was passed over; None if nothing was."""
        reasons = "; ".join(f"{count} {reason}" for reason, count in self.passed_over.most_common())
        return f"Passed over: {reasons}." if reasons else None


def _is_result_file(file: File) -> bool:
    if path_of(file).name not in _RESULT_FILES or (isinstance(file, Path) and not file.is_file()):
        return False
    try:
        with open_file(file) as stream:
            return bool(json.loads(stream.read(limits.HEADER_BYTES))["notice"] == about.NOTICE)
    except (OSError, InputError, ValueError, LookupError, TypeError, RecursionError):
        return False


def _numbered_runs(pictures: list[File]) -> Iterator[tuple[File, ...]]:
    """Pictures of one folder whose names differ only in their last number, in the order of that number."""
    runs: dict[object, list[tuple[int, int]]] = defaultdict(list)
    for place, picture in enumerate(pictures):
        path = path_of(picture)
        match = _NUMBERED.fullmatch(path.stem)
        key = (path.parent, match[1], match[3], path.suffix.lower()) if match else place
        runs[key].append((int(match[2]) if match else 0, place))
    return (tuple(pictures[place] for _, place in sorted(run)) for run in runs.values())


class _Search:
    """One search. Each file and folder is visited once, however many links or named paths lead to it."""

    def __init__(self, out: Path) -> None:
        self._out = Path(os.path.realpath(out))
        self._seen: set[Path] = set()
        self.passed_over: Counter[str] = Counter()
        self.faults: list[Input] = []
        self.kinds: dict[File, str | None] = {}
        """Every file that is an input, or part of one, and what it holds."""

    def _fail(self, path: Path, fault: str) -> None:
        self.faults.append(Input(path, fault=fault))

    def _first_visit(self, path: Path, is_folder: bool) -> bool:
        """A link to a file is a file of its own, with its own name, as users lay out data sets that way."""
        real = Path(os.path.realpath(path)) if is_folder else Path(os.path.realpath(path.parent), path.name)
        if real in self._seen:
            self.passed_over[SEEN_BEFORE] += 1
            return False
        self._seen.add(real)
        return True

    def _walk(self, top: Path) -> Iterator[Path]:
        pending = [top]
        while pending:
            path = pending.pop()
            is_folder = os.path.isdir(path)
            if path != top and path.name.startswith("."):
                self.passed_over[HIDDEN] += 1
            elif path != top and is_folder and Path(os.path.realpath(path)) == self._out:
                self.passed_over[EARLIER_RESULT] += 1
            elif not self._first_visit(path, is_folder):
                continue
            elif not is_folder:
                yield path
            else:
                try:
                    pending += sorted(path.iterdir(), reverse=True)
                except OSError as error:
                    self._fail(path, f"cannot read the folder: {error.strerror}")

    def add(self, path: Path) -> None:
        """Search one path that the user named. If it leads to nothing at all, it fails."""
        before = len(self.kinds), len(self.faults), self.passed_over[SEEN_BEFORE]
        if os.path.isdir(path):
            self._sort(list(self._walk(Path(os.path.realpath(path)))))
        elif dicomdir.is_named_so(path) and os.path.isfile(path):
            self._sort(list(self._walk(Path(os.path.realpath(path.parent)))))
        elif self._first_visit(path, is_folder=False):
            self._take(Path(os.path.realpath(path.parent), path.name), wanted=True)
        if before == (len(self.kinds), len(self.faults), self.passed_over[SEEN_BEFORE]):
            self._fail(path, f"it holds no {READABLE}")

    def _sort(self, files: list[Path] | list[Member]) -> None:
        """Take or pass over each file of one folder tree or zip."""
        results = {path_of(file).parent for file in files if _is_result_file(file)}
        listed, missing = dicomdir.check(files)
        for path in missing:
            self._fail(path, "the DICOMDIR lists this file, but it is not there")
        for file in files:
            self._take(file, file in listed, not results.isdisjoint(path_of(file).parents), found=True)

    def _take(self, file: File, wanted: bool, among_results: bool = False, found: bool = False) -> None:
        """A `wanted` file is an input whatever it holds, so that it fails by name if it cannot be read."""
        try:
            content = sniff(file)
        except (OSError, InputError):
            content, wanted = Content(None), True
        if content.kind == "zip":
            self._unzip(file)
        elif found and (reason := self._objection(file, content, wanted, among_results)):
            self.passed_over[reason] += 1
        else:
            self.kinds[file] = content.kind

    @staticmethod
    def _objection(file: File, content: Content, wanted: bool, among_results: bool) -> str | None:
        if dicomdir.is_named_so(file):
            return DISC_INDEX
        if content.kind == "dicom":
            return EARLIER_RESULT if _is_own_result(file) else None
        if among_results and content.kind != "video":
            return EARLIER_RESULT
        if content.size and min(content.size) < limits.SMALLEST_SIDE:
            return TOO_SMALL
        return None if wanted or content.kind or path_of(file).suffix.lower() in SUFFIXES else NO_IMAGE

    def _unzip(self, file: File) -> None:
        if isinstance(file, Member):
            if path_of(file).suffix.lower() == ".zip":
                self._fail(path_of(file), "a zip inside a zip is not read: unpack the outer one first")
            else:
                self.passed_over[NO_IMAGE] += 1
            return
        try:
            inside = members(file)
        except (InputError, OSError) as error:
            self._fail(file, str(error) if isinstance(error, InputError) else f"cannot read the zip: {error.strerror}")
            return
        if any(member.name in _PACKAGE_FILES for member in inside):
            self.passed_over[NO_IMAGE] += 1
            return
        visible = [member for member in inside if "/." not in f"/{member.name}"]
        self.passed_over[HIDDEN] += len(inside) - len(visible)
        self._sort(visible)


def _is_own_result(file: File) -> bool:
    from angionode.dicom.read.header import read_header  # pydicom is slow to import
    from angionode.dicom.read.instance import is_own_result

    try:
        return is_own_result(read_header(file)[0])
    except InputError:
        return False


def find_inputs(paths: Iterable[Path], out: Path, picture_runs: bool = False) -> Found:
    """Search files, folders, discs and zips for inputs.

    Args:
        paths: What the user named. A DICOMDIR stands for its whole folder.
        out: The folder for results, which is not searched unless it is itself named.
        picture_runs: Whether the numbered pictures of a folder are the frames of one run.

    Returns:
        The inputs, with absolute paths. Whatever could not be searched is an input with a `fault`.
    """
    search = _Search(out)
    for path in paths:
        search.add(path.absolute())
    of_kind = defaultdict(list)
    for file, kind in search.kinds.items():
        of_kind[kind].append(file)
    runs = list(_numbered_runs(of_kind.pop("picture", []))) if picture_runs else []
    if len(of_kind["dicom"]) > 1:
        from angionode.dicom.read.series import split_into_runs

        instances = of_kind.pop("dicom")
        sorted_out = split_into_runs(instances)
        search.passed_over[COPY] += len(instances) - sum(map(len, sorted_out))
        runs += sorted_out
    runs += [(file,) for files in of_kind.values() for file in files]
    place = {file: index for index, file in enumerate(search.kinds)}
    runs.sort(key=lambda run: place[run[0]])
    return Found([*map(Input.of, runs), *search.faults], +search.passed_over)
