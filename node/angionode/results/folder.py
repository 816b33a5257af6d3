"""The folder of results for one input, and its result.json.

The first plugin writes into the folder itself, and each further one into a subfolder of its own name.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from angionode import about
from angionode.inputs import Input

Status = Literal["analyzed", "skipped", "failed"]
RESULT = "result.json"


@dataclass(frozen=True)
class PluginInfo:
    """What is known of a loaded plugin outside the process that runs it. `options` is canonical JSON."""

    name: str
    version: str
    options: str
    blank_summary: Mapping[str, Any]


def plugin_folders(folder: Path, plugins: Sequence[PluginInfo]) -> list[Path]:
    folders = [folder, *(folder / plugin.name for plugin in plugins[1:])]
    for each in folders:
        each.mkdir(parents=True, exist_ok=True)
    return folders


def write_result(
    folder: Path,
    source: Path | Input,
    plugin: PluginInfo,
    status: Status,
    reason: str | None,
    summary: Mapping[str, Any],
) -> None:
    record = {
        "status": status,
        "reason": reason,
        "calibration": None,
        "statements": [],
        **plugin.blank_summary,
        **summary,
        "input": str(source),
        "algorithm": {"name": f"{about.NAME} {plugin.name}", "version": about.VERSION, "model": plugin.version},
        "notice": about.NOTICE,
    }
    (folder / RESULT).write_text(json.dumps(record, indent=1, allow_nan=False) + "\n")


def write_refusal(
    folder: Path, source: Path | Input, plugins: Sequence[PluginInfo], status: Status, reason: str
) -> None:
    """Record, for every plugin, an input that reached none of them."""
    for each, plugin in zip(plugin_folders(folder, plugins), plugins, strict=True):
        write_result(each, source, plugin, status, reason, {})


def read_results(folder: Path) -> list[dict[str, Any]]:
    """Each plugin's result.json, the first plugin's first."""
    return [json.loads(path.read_text()) for path in (folder / RESULT, *sorted(folder.glob(f"*/{RESULT}")))]


def overall(records: Sequence[Mapping[str, Any]]) -> tuple[Status, str | None]:
    """Failed if any plugin failed; otherwise analyzed if any had findings."""
    record = min(records, key=lambda record: ("failed", "analyzed", "skipped").index(record["status"]))
    return record["status"], record["reason"]
