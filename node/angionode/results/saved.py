"""analysis.json: a plugin's typed result, and how to cite the frames that it lies on."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from angionode.errors import InputError
from angionode.plugin import Plugin, SavedResult
from angionode.registry import plugin_entries
from angionode.results.folder import SAVED, Record, plugin_name

FORMAT = 1


class Saved(NamedTuple):
    """`cited` has, for each frame index that findings lie on, the fields of its Citation; the key frame's first."""

    result: SavedResult
    cited: Mapping[int, Sequence[Any]]


@cache
def _load_class(name: str) -> type[Plugin]:
    return plugin_entries([name])[0].load()


def plugin_class(record: Record) -> type[Plugin]:
    """The plugin that made a result.json, with no model loaded. Raises SetupError if it is not installed."""
    return _load_class(plugin_name(record))


def save(folder: Path, saved: Saved) -> None:
    content = {"format": FORMAT, "cited": saved.cited, "result": saved.result.model_dump(mode="json")}
    (folder / SAVED).write_text(json.dumps(content, allow_nan=False))


def load(folder: Path, record: Record) -> Saved:
    """The result that lies beside `record`. Raises InputError if there is none, or it cannot be read."""
    kind = plugin_class(record).result_type
    if kind is None or not (folder / SAVED).exists():
        raise InputError("no result was saved for this run: it was not analysed, or by an earlier release")
    try:
        content = json.loads((folder / SAVED).read_text())
        if content["format"] != FORMAT:
            raise InputError(f"the saved result is in format {content['format']}, and this release reads {FORMAT}")
        return Saved(kind.model_validate(content["result"]), {int(k): v for k, v in content["cited"].items()})
    except (ValueError, LookupError, TypeError):
        raise InputError("the saved result is damaged") from None
