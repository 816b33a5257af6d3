"""The folder of results for one input: its result.json, and where its revisions lie.

The first plugin writes into the folder itself, and each further one into a subfolder of its own name.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from angionode import about
from angionode.errors import InputError

if TYPE_CHECKING:
    from angionode.inputs import Input

Status = Literal["analyzed", "skipped", "failed"]
Record = dict[str, Any]
"""The content of a result.json."""
RESULT, SAVED, REVISIONS = "result.json", "analysis.json", "revisions"
CORRECTIONS = "corrections.json"
"""In a folder that `analyze` wrote: a reader's corrections that are not signed yet."""


@dataclass(frozen=True)
class PluginInfo:
    """What is known of a loaded plugin outside the process that runs it. `options` is canonical JSON."""

    name: str
    version: str
    options: str
    blank_summary: Mapping[str, Any]


def plugin_folders(folder: Path, plugins: Sequence[PluginInfo]) -> list[Path]:
    """Make each plugin's folder, and return them in the plugins' order."""
    folders = [folder, *(folder / plugin.name for plugin in plugins[1:])]
    for each in folders:
        each.mkdir(parents=True, exist_ok=True)
    return folders


def plugin_name(record: Record) -> str:
    """The name of the plugin that a result.json came from."""
    return record["algorithm"]["name"].removeprefix(f"{about.NAME} ")


def new_record(
    source: "Path | Input", plugin: PluginInfo, status: Status, reason: str | None, /, **known: Any
) -> Record:
    """A result.json with no findings yet. `known` fills in keys such as `source` and `calibration`."""
    return {
        "status": status,
        "reason": reason,
        "source": None,
        "frame_count": None,
        "calibration": None,
        "statements": [],
        **plugin.blank_summary,
        "revision": 0,
        "verified": None,
        "identity": None,
        "digest": None,
        **known,
        "input": str(source),
        "algorithm": {"name": f"{about.NAME} {plugin.name}", "version": about.VERSION, "model": plugin.version},
        "notice": about.NOTICE,
    }


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n")


def _source_of(source: "Path | Input") -> dict[str, Any] | None:
    """Whose run it was, if at least its header can be read: a failed run must show in its study."""
    from angionode.dicom.identity import provenance
    from angionode.dicom.read.header import read_header
    from angionode.inputs.formats import sniff

    files = [source] if isinstance(source, Path) else source.files
    try:
        header = read_header(files[0])[0] if files and sniff(files[0]).kind == "dicom" else None
    except (InputError, OSError):
        return None
    return asdict(provenance(header)) if header is not None and "StudyInstanceUID" in header else None


def write_refusal(
    folder: Path, source: "Path | Input", plugins: Sequence[PluginInfo], status: Status, reason: str
) -> None:
    """Record, for every plugin, an input that reached none of them."""
    known = _source_of(source)
    for each, plugin in zip(plugin_folders(folder, plugins), plugins, strict=True):
        write_json(each / RESULT, new_record(source, plugin, status, reason, source=known))


def result_folders(folder: Path) -> list[Path]:
    """Each plugin's folder in an input's folder, the first plugin's first."""
    return [folder, *sorted(path.parent for path in folder.glob(f"*/{RESULT}"))]


def read_record(folder: Path) -> Record:
    return json.loads((folder / RESULT).read_text())


def read_results(folder: Path) -> list[Record]:
    """Each plugin's automatic result.json, the first plugin's first."""
    return [read_record(each) for each in result_folders(folder)]


def history(folder: Path) -> list[Path]:
    """The folder of every revision of one plugin's result. The first is `folder` itself: the automatic result."""
    found = [folder]
    while (following := folder / REVISIONS / str(len(found))).is_dir():
        found.append(following)
    return found


def latest(folder: Path) -> Path:
    """The folder of the revision that counts."""
    return history(folder)[-1]


def overall(records: Sequence[Mapping[str, Any]]) -> tuple[Status, str | None]:
    """Failed if any plugin failed; otherwise analyzed if any had findings."""
    record = min(records, key=lambda record: ("failed", "analyzed", "skipped").index(record["status"]))
    return record["status"], record["reason"]
