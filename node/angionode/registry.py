"""Finding plugins by entry point."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.metadata import EntryPoint, entry_points

from angionode.errors import SetupError


def plugin_entries(names: Sequence[str] | None = None) -> list[EntryPoint]:
    """The named plugins in that order, or all that are installed, with the bundled one first."""
    found = entry_points(group="angionode.plugins")
    if names is None:
        return sorted(found, key=lambda entry: (entry.dist is None or entry.dist.name != "angionode", entry.name))
    for name in names:
        if name not in found.names:
            raise SetupError(f"no plugin named {name!r} is installed; there are: {', '.join(sorted(found.names))}")
    return [found[name] for name in names]
