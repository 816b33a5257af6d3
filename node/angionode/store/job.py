"""One run's folder in the spool."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from angionode.results.folder import Status, overall, read_results

STORED, COMMITTED, REFUSED = "stored", "committed", "refused"
"""Any other state of a delivered object is "waiting: REASON"."""
Receipts = dict[str, dict[str, str]]
WEB_TITLE = "DICOMWEB"
DAMAGE, DAMAGED = (OSError, ValueError, LookupError, TypeError), "its folder in the spool is damaged"


def by_state(states: Mapping[str, str]) -> dict[str, str]:
    """Each state, with the objects that are in it."""
    return {state: ", ".join(name for name in states if states[name] == state) for state in sorted({*states.values()})}


class Sender(NamedTuple):
    ae_title: str
    address: str


@dataclass(frozen=True)
class Job:
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def source(self) -> Path:
        return self.folder / "source.dcm"

    @property
    def answer(self) -> Path:
        return self.folder / "answer"

    @property
    def starts(self) -> Path:
        """One byte for each analysis that began and that no process lived to end."""
        return self.folder / "starts"

    @property
    def received(self) -> float:
        return self.source.stat().st_mtime

    def outcome(self) -> tuple[Status, str | None] | None:
        """None until the run has been analysed."""
        try:
            return overall(read_results(self.answer)) if self.answer.exists() else None
        except DAMAGE:
            return "failed", DAMAGED

    def objects(self) -> list[str]:
        """The DICOM results, as paths inside the answer."""
        return sorted(str(path.relative_to(self.answer)) for path in self.answer.rglob("*.dcm"))

    def receipts(self) -> Receipts:
        """For each destination's address, the last word on each object."""
        path = self.folder / "receipts.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def senders(self) -> list[Sender]:
        path = self.folder / "senders.json"
        return [Sender(*each) for each in json.loads(path.read_text())] if path.exists() else []
