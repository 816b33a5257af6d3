"""Every setting. A field's docstring is its row in docs/configuration.md."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PlainValidator, SecretStr, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from angionode.logs import Format
from angionode.runtime.devices import Device
from angionode.runtime.process import TIME_LIMIT
from angionode.settings.addresses import Allowed, checked_title, is_loopback
from angionode.settings.fields import CommaSeparated, Port
from angionode.settings.routing import Destination, PeerAddress, Rule
from angionode.settings.tls import Tls


def _postgresql(url: SecretStr) -> SecretStr:
    if not re.match(r"postgres(ql)?://", url.get_secret_value()):
        raise ValueError("not of the form postgresql://USER:PASSWORD@HOST/DATABASE")
    return url


def _name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
        raise ValueError("a destination's name is made of small letters, digits, _ and -")
    return name


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ANGIONODE_", env_nested_delimiter="__", extra="forbid", frozen=True, use_attribute_docstrings=True
    )

    host: str = "127.0.0.1"
    """The address of both ports. Any but loopback needs `allow`"""
    port: Port = 11112
    """The DICOM port. 0 takes a free one, which the log names"""
    ae_title: Annotated[str, AfterValidator(checked_title)] = "ANGIONODE"
    """The node's AE title. Associations that call another are rejected"""
    allow: Annotated[list[Annotated[Allowed, PlainValidator(Allowed.parse)]], NoDecode, CommaSeparated] = []
    """Senders, as `AE@ADDRESS` or `AE@NETWORK/BITS`; the title `*` admits any. A STOW-RS client must be at one of
    these addresses. With none, anyone on loopback may send"""
    to: Annotated[list[PeerAddress], NoDecode, CommaSeparated] = []
    """Destinations, as `AE@HOST:PORT`, that get every result whatever the rules say"""
    data_dir: Path = Path("angionode-data")
    """The spool and the job database. It holds patient data, and only its owner can read it"""
    http_port: Port = 8080
    """The review and status pages, STOW-RS, `/metrics`, `/healthz` and `/readyz`"""
    http_user: str = "angionode"
    """The user name that goes with `http_password`"""
    http_password: Annotated[SecretStr, Field(min_length=12)] | None = None
    """At least 12 characters; also taken as a bearer token. With none, `angionode link` signs a browser
    in, and `/metrics` and STOW-RS are served only on loopback"""
    keep_days: Annotated[float, Field(ge=0)] = 7
    """Days from a run's last delivery, or its skip, to the deletion of its source"""
    study_quiet_seconds: Annotated[float, Field(ge=0, le=86400)] = 300
    """A study's summary is made and sent once no run has come for it for so long"""
    series_quiet_seconds: Annotated[float, Field(ge=0, le=3600)] = 10
    """Single-frame instances wait until their series has been quiet for so long, and are then joined into runs"""
    min_free_mb: Annotated[int, Field(ge=0)] = 1024
    """With less free disk, senders are answered Out of Resources"""
    time_limit: Annotated[float, Field(gt=0, le=86400)] = TIME_LIMIT
    """Seconds after which one run's decoding and analysis fail"""
    device: Device = "auto"
    """Where the networks run: `auto` takes a GPU if one works, `cpu` never does, and `cuda` refuses to start without"""
    retry_seconds: Annotated[float, Field(ge=1, le=86400)] = 60
    """The longest wait before unfinished work is tried again"""
    drain_seconds: Annotated[float, Field(ge=0, le=86400)] = 20
    """How long the node or a worker goes on working after SIGTERM"""
    database: Annotated[SecretStr, AfterValidator(_postgresql)] | None = None
    """`postgresql://USER:PASSWORD@HOST/DATABASE`, which workers need. With none, SQLite in the data folder"""
    takeover_seconds: Annotated[float, Field(ge=3, le=86400)] = 30
    """How long a worker may be silent before its run goes to another"""
    log_format: Format = "text"
    """`json` writes one object a line"""
    plugins: Annotated[Annotated[list[str], Field(min_length=1)] | None, NoDecode, CommaSeparated] = None
    """The plugins to run, by name. With none, all that are installed"""
    options: dict[str, dict[str, Any]] = {}
    """A table for each plugin"""
    tls: Tls = Tls()
    destinations: dict[Annotated[str, AfterValidator(_name)], Destination] = {}
    rules: list[Rule] = []

    def admits(self, title: str | None, address: str) -> bool:
        return not self.allow or any(each.admits(title, address) for each in self.allow)

    def read_certificates(self) -> None:
        """Raises SetupError if any cannot be used."""
        self.tls.server_context()
        for name, destination in self.destinations.items():
            if destination.encrypted:
                self.tls.client_context(name, destination.ca)

    @model_validator(mode="after")
    def _open_only_to_known_senders(self) -> Self:
        if not self.allow and not is_loopback(self.host):
            raise ValueError(f"host: listening on {self.host!r} needs a list of allowed senders: --allow AE@NETWORK")
        return self

    @model_validator(mode="after")
    def _rules_and_destinations_agree(self) -> Self:
        for index, rule in enumerate(self.rules):
            for name in set(rule.to) - set(self.destinations):
                raise ValueError(f"rules.{index}.to: there is no [destinations.{name}]")
        named = {name for rule in self.rules for name in rule.to}
        seen = set(map(str, self.to))
        for name, destination in self.destinations.items():
            if named and name not in named:
                raise ValueError(f"destinations.{name}: no rule sends to it")
            if (address := str(destination.address or destination.url or name)) in seen:
                raise ValueError(f"destinations.{name}: {address} is a destination already")
            seen.add(address)
            peer, titles = destination.address, {each.ae_title for each in self.allow}
            if destination.commitment and peer and titles and not titles & {"*", peer.ae_title}:
                raise ValueError(f"destinations.{name}.commitment: {peer.ae_title} must be in `allow` to answer")
        return self
