"""Destinations, and the rules that choose among them."""

import difflib
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from angionode.settings.addresses import Peer, service_url
from angionode.settings.fields import OneOrSeveral, Port, Secret, Table

ObjectKind = Literal["seg", "sr", "key-image", "study-sr", "study-image"]
PeerAddress = Annotated[Peer, PlainValidator(Peer.parse)]
Patterns = Annotated[list[str], OneOrSeveral, Field(min_length=1)]


class Destination(Table):
    address: PeerAddress | None = None
    """`AE@HOST:PORT`, for C-STORE. Give one of `address`, `url` and `reply_port`"""
    url: Annotated[str, AfterValidator(service_url)] | None = None
    """The root of a DICOMweb service, for STOW-RS. The node adds `/studies`"""
    reply_port: Annotated[Port, Field(gt=0)] | None = None
    """Replies by C-STORE to the AE title and address that sent the run, at this port"""
    objects: Annotated[list[ObjectKind], OneOrSeveral, Field(min_length=1)] = list(get_args(ObjectKind))
    """The objects that it takes"""
    commitment: bool = False
    """Ask it for storage commitment, and keep each run until it has committed. It must be in `allow` to answer"""
    tls: bool = False
    """C-STORE over TLS. A `url` says so by its `https`"""
    ca: Path | None = None
    """The authorities to verify it against, in PEM, in place of the system's"""
    server_name: str | None = None
    """The name in its certificate, where that is not the host that is called"""
    username: str | None = None
    """For STOW-RS with basic authentication"""
    password: Secret | None = None
    """The user's password; with no `username`, a bearer token"""

    @property
    def encrypted(self) -> bool:
        return self.url.startswith("https") if self.url else self.tls

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(each is not None for each in (self.address, self.url, self.reply_port)) != 1:
            raise ValueError("give exactly one of `address`, `url` and `reply_port`")
        if self.url and self.commitment:
            raise ValueError("`commitment` needs C-STORE, not a `url`")
        if (self.tls or self.ca or self.server_name) and not self.encrypted:
            raise ValueError("this would be sent in the clear: set `tls = true`, or use an https `url`")
        if (self.username and not self.password) or (self.password and not self.url):
            raise ValueError("`username` needs `password`, and both need a `url`")
        return self


def _keyword(keyword: str) -> str:
    from pydicom.datadict import dictionary_VR, keyword_dict

    if keyword not in keyword_dict or not keyword:
        like = difflib.get_close_matches(keyword, keyword_dict, 1)
        raise ValueError(f"not a DICOM keyword{f'; perhaps {like[0]}' if like else ''}")
    if dictionary_VR(keyword).startswith(("SQ", "O", "UN")) or keyword_dict[keyword] < 0x0008_0000:
        raise ValueError("only text and numbers at the top level of the data set can be matched")
    return keyword


class Rule(Table):
    calling_ae: Patterns = ["*"]
    """The sender's AE title. A STOW-RS client has the title `DICOMWEB`"""
    match: dict[Annotated[str, AfterValidator(_keyword)], Patterns] = {}
    """Header values by DICOM keyword. All must match"""
    to: Annotated[list[str], OneOrSeveral] = []
    """The names of the destinations that get the results"""
    drop: bool = False
    """Acknowledge the run and keep nothing, unless an earlier rule has matched it"""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if self.drop == bool(self.to):
            raise ValueError("give either `to` or `drop = true`")
        return self
