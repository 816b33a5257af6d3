"""Rewrites the tables of docs/configuration.md from the settings: python -m angionode.settings.reference FILE."""

import json
import re
import sys
from pathlib import Path

from pydantic import BaseModel

from angionode.settings.model import Settings
from angionode.settings.routing import Destination, Rule
from angionode.settings.tls import Tls

MODELS: dict[str, type[BaseModel]] = {model.__name__: model for model in (Settings, Tls, Destination, Rule)}


def _table(model: type[BaseModel]) -> str:
    rows = ["| Key | Default | Meaning |", "|---|---|---|"]
    for name, field in model.model_fields.items():
        if name not in ("tls", "destinations", "rules") or model is not Settings:  # each has a table of its own
            assert field.description, f"{name} needs a docstring"
            default = "none" if field.default in (None, [], {}) else f"`{json.dumps(field.default, default=str)}`"
            rows.append(f"| `{name}` | {default} | {' '.join(field.description.split())} |")
    return "\n".join(rows)


def with_tables(page: str) -> str:
    """A table follows a comment that names its model, and ends at a blank line."""
    marked = r"(<!-- made by `make docs` from (\w+) -->\n)(?:\|.*\n)*"
    return re.sub(marked, lambda found: f"{found[1]}{_table(MODELS[found[2]])}\n", page)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_tables(path.read_text()))
