"""What the operator sets: flags override ANGIONODE_* variables, which override the TOML file."""

from angionode.settings.loading import load_settings
from angionode.settings.model import Settings

__all__ = ["Settings", "load_settings"]
