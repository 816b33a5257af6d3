"""The trained models that ship with angionode. manifest.json holds their checksums, and each has a card."""

import json
from pathlib import Path

FOLDER = Path(__file__).parent


def manifest() -> dict[str, str]:
    """The SHA-256 of each file, by name."""
    return dict(json.loads((FOLDER / "manifest.json").read_text()))
