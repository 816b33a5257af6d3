"""Settings: flags override ANGIONODE_* variables, which override the TOML file."""

import ipaddress
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, ValidationError, model_validator
from pydantic_settings import BaseSettings, InitSettingsSource, NoDecode, SettingsConfigDict, SettingsError

from angionode.errors import SetupError
from angionode.worker import TIME_LIMIT


def _ae_title(title: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title.strip()):
        raise ValueError(f"{title!r} is not an AE title: 1 to 16 ASCII characters, no backslash")
    return title.strip()


@dataclass(frozen=True)
class Destination:
    ae_title: str
    host: str
    port: int

    @classmethod
    def parse(cls, value: object) -> Self:
        match = re.fullmatch(r"(.+)@\[?([\w.:-]+?)\]?:(\d{1,5})", str(value).strip())
        if not match or not 0 < int(match[3]) < 65536:
            raise ValueError(f"{value!r} is not of the form AE@HOST:PORT")
        return cls(_ae_title(match[1]), match[2], int(match[3]))

    def __str__(self) -> str:
        return f"{self.ae_title}@{self.host}:{self.port}"


@dataclass(frozen=True)
class Sender:
    """An AE title, or * for any, from an address or network."""

    ae_title: str
    network: ipaddress.IPv4Network | ipaddress.IPv6Network

    @classmethod
    def parse(cls, value: object) -> Self:
        title, at, network = str(value).strip().rpartition("@")
        if not at:
            raise ValueError(f"{value!r} is not of the form AE@NETWORK, such as PACS@10.1.2.0/24")
        return cls(_ae_title(title), ipaddress.ip_network(network, strict=False))

    def admits(self, ae_title: str, address: str) -> bool:
        ip = ipaddress.ip_address(address)
        return self.ae_title in ("*", ae_title) and (getattr(ip, "ipv4_mapped", None) or ip) in self.network


def _split(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


CommaSeparated = BeforeValidator(_split)
Port = Annotated[int, Field(ge=0, le=65535)]


class Settings(BaseSettings):
    """Each field is described in docs/configuration.md."""

    model_config = SettingsConfigDict(env_prefix="ANGIONODE_", env_nested_delimiter="__", extra="forbid", frozen=True)

    host: str = "127.0.0.1"
    port: Port = 11112
    ae_title: Annotated[str, AfterValidator(_ae_title)] = "ANGIONODE"
    allow: Annotated[list[Annotated[Sender, PlainValidator(Sender.parse)]], NoDecode, CommaSeparated] = []
    to: Annotated[list[Annotated[Destination, PlainValidator(Destination.parse)]], NoDecode, CommaSeparated] = []
    data_dir: Path = Path("angionode-data")
    http_port: Port = 8080
    keep_days: Annotated[float, Field(ge=0)] = 7
    min_free_mb: Annotated[int, Field(ge=0)] = 1024
    time_limit: Annotated[float, Field(gt=0, le=86400)] = TIME_LIMIT
    plugins: Annotated[Annotated[list[str], Field(min_length=1)] | None, NoDecode, CommaSeparated] = None
    options: dict[str, dict[str, Any]] = {}

    @model_validator(mode="after")
    def _open_only_to_known_senders(self) -> Self:
        if not self.allow and not re.fullmatch(r"localhost|::1|127(\.\d{1,3}){3}", self.host):
            raise ValueError(f"listening on {self.host!r} needs a list of allowed senders: --allow AE@NETWORK")
        return self


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise SetupError(f"{path} is not TOML in UTF-8: {error}") from None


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
            (".".join(map(str, e["loc"])), "unknown key" if e["type"] == "extra_forbidden" else e["msg"])
            for e in error.errors()
        ]
        lines = [": ".join(filter(None, (key, message.removeprefix("Value error, ")))) for key, message in faults]
        raise SetupError(f"settings: {'; '.join(lines)}") from None
