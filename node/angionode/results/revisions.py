"""A reader's corrections. Signing them adds a revision, in `revisions/N/`: the automatic result is never changed."""

import datetime
import errno
import json
import os
import tempfile
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from angionode.errors import CorrectionError
from angionode.results.folder import REVISIONS, Record, history, latest, plugin_name, read_record

if TYPE_CHECKING:
    from angionode.inputs import Input
    from angionode.plugin import Findings, Plugin, Review, Run, SavedResult, Sheet

__all__ = ["Draft", "Editor", "StaleRevisionError", "history", "latest", "redraw", "sign"]

Corrections = Sequence[Mapping[str, Any]]
MOST_CORRECTIONS, LONGEST_NAME = 200, 64
KEY_FRAME = "key frame"
"""The kind of the one correction that needs a model: {"kind": "key frame", "frame": N}, with N from 1."""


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
    """A result with corrections applied, and not saved. `changes` has a sentence for each correction.

    `base` is the result.json that it started from, without the signature once anything has changed.
    """

    result: "SavedResult"
    changes: tuple[str, ...]
    base: Record
    plugin: "type[Plugin]"

    @cached_property
    def findings(self) -> "Findings":
        return self.plugin.render(self.result)

    @cached_property
    def review(self) -> "Review | None":
        return self.plugin.review(self.result)

    def sheet(self, finding: str) -> "Sheet | None":
        return self.plugin.sheet(self.result, finding)


@lru_cache(1)
def _loaded(plugin: "type[Plugin]", options: str) -> "Plugin":
    return plugin(json.loads(options))


class Editor:
    """One run's result, open for corrections. They need the source's pixels, and only a new key frame needs a model.

    Keep it while a reader works: it holds the source open, and the drafts of the last list of corrections.

    Args:
        source: The file that was analysed, or a function that gives its run. It is opened when it is first needed,
            which raises InputError if it is gone or is no longer the one that was analysed.
        folder: The plugin's folder of automatic results.
        base: The revision to start from; by default the latest.
        options: For each plugin by name, the options under which it reads a new key frame.

    Raises:
        InputError: The run has no saved result.
    """

    def __init__(
        self,
        source: "Path | Input | Callable[[], Run]",
        folder: Path,
        base: int | None = None,
        options: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        from angionode.results import saved

        revisions = history(folder)
        self.folder, self.base = folder, len(revisions) - 1 if base is None else base
        if not 0 <= self.base < len(revisions):
            raise CorrectionError(f"there is no revision {base}")
        self._source, self._previous = source, revisions[self.base]
        self._record = read_record(self._previous)
        self._plugin = saved.plugin_class(self._record)
        self._options = json.dumps((options or {}).get(plugin_name(self._record), {}), default=str)
        self._start = Draft(saved.load(self._previous, self._record).result, (), self._record, self._plugin)
        self._steps: tuple[tuple[Mapping[str, Any], Draft], ...] = ()

    @cached_property
    def run(self) -> "Run":
        from angionode.results.source import open_source

        return self._source() if callable(self._source) else open_source(self._source, self.folder)

    def _revise(self, result: "SavedResult", correction: Mapping[str, Any]) -> "tuple[SavedResult, str]":
        if correction.get("kind") != KEY_FRAME:
            return self._plugin.revise(result, self.run, correction)
        frame, count = correction.get("frame"), len(self.run.frames)
        if type(frame) is not int or not 1 <= frame <= count or len(correction) > 2:
            raise CorrectionError(f"A key frame is a number from 1 to {count}.")
        plugin = _loaded(self._plugin, self._options)
        model = "" if plugin.version == self._record["algorithm"]["model"] else f", with the model {plugin.version}"
        return plugin.reread(result, self.run, frame - 1), f"Made frame {frame} the key frame, and read it{model}."

    def apply(self, corrections: Corrections) -> Draft:
        """The base revision with these corrections in order. To undo, leave the last out. Raises CorrectionError."""
        if len(corrections) > MOST_CORRECTIONS:
            raise CorrectionError(f"one revision may hold up to {MOST_CORRECTIONS} corrections")
        draft, known, steps = self._start, self._steps, []
        for place, correction in enumerate(corrections):
            if place < len(known) and known[place][0] == correction:
                draft = known[place][1]
            else:
                result, change = self._revise(draft.result, correction)
                unsigned = self._record | {"verified": None}
                draft, known = Draft(result, (*draft.changes, change), unsigned, self._plugin), ()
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
    write_findings(draft.findings, draft.result, editor.run, draft.base, out, previous)
