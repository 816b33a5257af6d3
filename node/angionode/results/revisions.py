"""A reader's corrections. Signing them adds a revision, in `revisions/N/`: the automatic result is never changed."""

import datetime
import errno
import os
import tempfile
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from angionode.errors import CorrectionError, InputError
from angionode.results.folder import REVISIONS, Record, history, latest, read_record

if TYPE_CHECKING:
    from angionode.inputs import Input
    from angionode.plugin import Findings, Run, SavedResult

__all__ = ["Draft", "Editor", "StaleRevisionError", "history", "latest", "redraw", "sign"]

Corrections = Sequence[Mapping[str, Any]]
MOST_CORRECTIONS, LONGEST_NAME = 200, 64


class StaleRevisionError(CorrectionError):
    """Another revision has been signed since these corrections were begun."""


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def checked_name(reader: str) -> str:
    """A reader's name as a DICOM Person Name can hold it. Raises CorrectionError."""
    name = unicodedata.normalize("NFC", " ".join(reader.split()))
    if not name.strip("^= "):
        raise CorrectionError("a name is needed to sign")
    if len(name) > LONGEST_NAME or name.count("^") > 4 or name.count("=") > 2:
        raise CorrectionError(f"a name may have up to {LONGEST_NAME} characters, four ^ and two =")
    if "\\" in name or any(unicodedata.category(each) in ("Cc", "Cs") for each in name):
        raise CorrectionError("a name may hold no backslash and no control character")
    return name


@dataclass(frozen=True, eq=False)
class Draft:
    """A result with corrections applied, and not saved. `changes` has a sentence for each correction."""

    result: "SavedResult"
    changes: tuple[str, ...]
    _record: Record
    _run: "Run"

    @cached_property
    def findings(self) -> "Findings":
        from angionode.results.saved import plugin_class

        return plugin_class(self._record).render(self.result)

    @property
    def record(self) -> Record:
        """What result.json would hold."""
        from angionode.results.render import with_findings

        return with_findings(self._record, self.findings, self._run)


class Editor:
    """One run's result, open for corrections. It needs the source's pixels, and no model.

    Keep it while a reader works: it holds the source open, and the drafts of the last list of corrections.

    Args:
        source: The file that was analysed.
        folder: The plugin's folder of automatic results.
        base: The revision to start from; by default the latest.

    Raises:
        InputError: The run has no saved result, or the source is gone or is no longer the one that was analysed.
    """

    def __init__(self, source: "Path | Input", folder: Path, base: int | None = None) -> None:
        from angionode.results import saved

        revisions = history(folder)
        self.folder, self.base = folder, len(revisions) - 1 if base is None else base
        if not 0 <= self.base < len(revisions):
            raise CorrectionError(f"there is no revision {base}")
        self._previous = revisions[self.base]
        self._record = read_record(self._previous)
        self._plugin = saved.plugin_class(self._record)
        result = saved.load(self._previous, self._record).result
        self.run = _open_source(source, read_record(folder))
        self._start = Draft(result, (), self._record, self.run)
        self._steps: tuple[tuple[Mapping[str, Any], Draft], ...] = ()

    def apply(self, corrections: Corrections) -> Draft:
        """The base revision with these corrections in order. To undo, leave the last out. Raises CorrectionError."""
        if len(corrections) > MOST_CORRECTIONS:
            raise CorrectionError(f"one revision may hold up to {MOST_CORRECTIONS} corrections")
        draft, known, steps = self._start, self._steps, []
        for place, correction in enumerate(corrections):
            if place < len(known) and known[place][0] == correction:
                draft = known[place][1]
            else:
                result, change = self._plugin.revise(draft.result, self.run, correction)
                unsigned = self._record | {"verified": None}
                draft, known = Draft(result, (*draft.changes, change), unsigned, self.run), ()
            steps.append((dict(correction), draft))
        self._steps = tuple(steps)
        return draft

    def sign(self, corrections: Corrections, reader: str, scratch: Path | None = None) -> Path:
        """Add revision `base` + 1, whole or not at all, and return its folder. No corrections confirm the result.

        The same request again returns the same folder. `scratch` is a folder on the same file system for the
        unfinished revision. Raises CorrectionError, or StaleRevisionError if another request came first.
        """
        from angionode.results.render import write_findings

        request = {"reader": checked_name(reader), "corrections": [dict(each) for each in corrections]}
        target = self.folder / REVISIONS / str(self.base + 1)
        if not target.exists():
            draft, now = self.apply(corrections), datetime.datetime.now().astimezone()
            verified = request | {"time": now.isoformat(timespec="seconds"), "changes": list(draft.changes)}
            record = self._record | {"revision": self.base + 1, "verified": verified}
            target.parent.mkdir(0o700, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".partial-", dir=scratch or target.parent) as outer:
                (new := Path(outer) / "revision").mkdir(0o700)
                write_findings(draft.findings, draft.result, self.run, record, new, self._previous)
                for path in new.iterdir():
                    path.chmod(0o600)
                    _sync(path)
                _sync(new)
                try:
                    new.rename(target)
                except OSError as error:
                    if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                        raise
            _sync(target.parent)
            _sync(self.folder)
        signed = read_record(target)["verified"]
        if any(signed[key] != value for key, value in request.items()):
            raise StaleRevisionError(
                f"revision {self.base + 1} was signed in the meantime: apply these corrections to it"
            )
        return target


def _open_source(source: "Path | Input", record: Record) -> "Run":
    """Another patient's file may lie at the same path by now."""
    from dataclasses import asdict

    from angionode.dicom.identity import provenance
    from angionode.inputs import Input, open_run

    run = open_run(source)
    content = (source if isinstance(source, Input) else Input.of([source])).digest if "batch" in record else None
    if record["source"] != (None if run.header is None else asdict(provenance(run.header))) or (
        content and content() != record["batch"]["content"]
    ):
        raise InputError("the source file is no longer the one that was analysed")
    return run


def sign(
    source: "Path | Input", folder: Path, corrections: Corrections, reader: str, base: int, draft: Path | None = None
) -> Path:
    """Apply and sign corrections in one step: see `Editor.sign`."""
    return Editor(source, folder, base).sign(corrections, reader, draft)


def redraw(source: "Path | Input", folder: Path, out: Path, revision: int | None = None) -> None:
    """Write a revision's files again into `out`, under the same UIDs, from its saved result and with no model."""
    from angionode.results.render import write_findings

    editor = Editor(source, folder, revision)
    draft, previous = editor.apply([]), history(folder)[editor.base - 1] if editor.base else None
    out.mkdir(0o700, parents=True, exist_ok=True)
    write_findings(draft.findings, draft.result, editor.run, draft.record, out, previous)
