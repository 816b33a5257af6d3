"""AE titles, and the addresses of peers."""

import ipaddress
import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit


def checked_title(title: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title.strip()):
        raise ValueError(f"{title!r} is not an AE title: 1 to 16 ASCII characters, no backslash")
    return title.strip()


def is_loopback(host: str) -> bool:
    return bool(re.fullmatch(r"localhost|::1|127(\.\d{1,3}){3}", host))


def service_url(url: str) -> str:
    """The messages never quote the URL, which may hold a password."""
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.query or parts.fragment:
        raise ValueError("not of the form https://HOST[:PORT]/PATH")
    if parts.username is not None:
        raise ValueError("a URL is logged, so put the credential in `username` and `password`")
    return parts.geturl().rstrip("/").removesuffix("/studies")


@dataclass(frozen=True)
class Peer:
    ae_title: str
    host: str
    port: int

    @classmethod
    def parse(cls, value: object) -> Self:
        match = re.fullmatch(r"(.+)@\[?([\w.:-]+?)\]?:(\d{1,5})", str(value).strip())
        if not match or not 0 < int(match[3]) < 65536:
            raise ValueError(f"{value!r} is not of the form AE@HOST:PORT")
        return cls(checked_title(match[1]), match[2], int(match[3]))

    def __str__(self) -> str:
        return f"{self.ae_title}@{self.host}:{self.port}"


@dataclass(frozen=True)
class Allowed:
    """An AE title, or * for any, from an address or network."""

    ae_title: str
    network: ipaddress.IPv4Network | ipaddress.IPv6Network

    @classmethod
    def parse(cls, value: object) -> Self:
        title, at, network = str(value).strip().rpartition("@")
        if not at:
            raise ValueError(f"{value!r} is not of the form AE@NETWORK, such as PACS@10.1.2.0/24")
        return cls(checked_title(title), ipaddress.ip_network(network, strict=False))

    def admits(self, title: str | None, address: str) -> bool:
        """A DICOMweb client has no title, and is judged by its address."""
        ip = ipaddress.ip_address(address)
        titled = title is None or self.ae_title in ("*", title)
        return titled and (getattr(ip, "ipv4_mapped", None) or ip) in self.network
