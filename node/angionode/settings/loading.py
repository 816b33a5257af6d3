"""From flags, variables and the file to checked settings, or to a message that names the line or key at fault."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import EnvSettingsSource, InitSettingsSource, SettingsError

from angionode.errors import SetupError
from angionode.settings.model import Settings


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig") + "\n")  # or a fault in the last line has no line number
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise SetupError(f"{path} is not TOML in UTF-8: {error}") from None


def load_data_dir(config: Path | None, flag: Path | None) -> Path:
    """The data folder alone, by the usual order of flag, variable and file.

    A container's health check has the node's variables but not its file, and half of the settings may be invalid.
    """
    from_variable = EnvSettingsSource(Settings).env_vars.get("angionode_data_dir")
    from_file = _read_toml(config).get("data_dir") if config else None
    return Path(str(flag or from_variable or from_file or Settings.model_fields["data_dir"].default))


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Flags that are None were not given."""
    from_file = _read_toml(config) if config else {}

    class Layered(Settings):
        @classmethod
        def settings_customise_sources(cls, settings_cls: Any, *_: Any, **sources: Any) -> tuple[Any, ...]:
            return sources["init_settings"], sources["env_settings"], InitSettingsSource(settings_cls, from_file)

    try:
        return Layered(**{name: value for name, value in flags.items() if value is not None})
    except SettingsError as error:
        raise SetupError(str(error)) from None
    except ValidationError as error:
        faults = [
            (
                ".".join(str(part) for part in e["loc"] if part != "[key]"),
                "unknown key" if e["type"] == "extra_forbidden" else e["msg"].removeprefix("Value error, "),
            )
            for e in error.errors()
        ]
        raise SetupError(f"settings: {'; '.join(': '.join(filter(None, fault)) for fault in faults)}") from None
