"""Which destinations get a run's results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from pydicom import Dataset

from angionode.dicom.read.header import text, values
from angionode.settings import Settings
from angionode.settings.addresses import Peer
from angionode.settings.routing import Destination, Rule

WEB_TITLE = "DICOMWEB"
"""The AE title that stands for a STOW-RS client."""


class Sender(NamedTuple):
    ae_title: str
    address: str


@dataclass(frozen=True)
class Route:
    """A destination, with the peer that it stands for; None for a URL."""

    name: str
    destination: Destination
    peer: Peer | None

    @property
    def address(self) -> str:
        return str(self.peer or self.destination.url)

    @property
    def key(self) -> str:
        """What receipts and queues are kept under: the name, or for a reply the sender's address."""
        return self.address if self.destination.reply_port else self.name


def _fits(candidates: Iterable[str], patterns: Sequence[str]) -> bool:
    """As in a DICOM query, only * and ? are special."""
    return any(fnmatchcase(each.casefold(), p.casefold().replace("[", "[[]")) for each in candidates for p in patterns)


def _matches(rule: Rule, sender: Sender, header: Dataset) -> bool:
    return _fits([sender.ae_title], rule.calling_ae) and all(
        _fits([text(header, keyword), *(str(value).strip() for value in values(header, keyword))], patterns)
        for keyword, patterns in rule.match.items()
    )


class Router:
    def __init__(self, settings: Settings) -> None:
        self._rules, self._named = settings.rules, settings.destinations
        self._always = [Route(str(peer), Destination(address=peer), peer) for peer in settings.to]
        self.reads_headers = any(rule.match for rule in self._rules)
        self.description = repr(
            [
                [rule.model_dump() for rule in self._rules],
                [route.address for route in self._always],
                [(n, d.address, d.url, d.reply_port, d.objects, d.commitment) for n, d in self._named.items()],
            ]
        )
        """All that decides which object is owed to whom."""

    def fixed(self) -> list[Route]:
        """Every destination but the replies."""
        named = [Route(name, each, each.address) for name, each in self._named.items() if not each.reply_port]
        return list({route.address: route for route in self._always + named}.values())

    def names(self, sender: Sender, header: Dataset) -> list[str] | None:
        """The named destinations of a run; None if it is to be dropped."""
        names: list[str] = []
        for rule in self._rules:
            if _matches(rule, sender, header):
                if rule.drop and not names:
                    return None
                names += rule.to
        return names if any(rule.to for rule in self._rules) else list(self._named)

    def routes(self, senders: Sequence[Sender], header: Dataset) -> list[Route]:
        """For all who sent the run. A reply to a peer that is a destination anyway adds nothing."""
        fixed, replies = list(self._always), []
        for sender in senders or [Sender("", "")]:
            for name in self.names(sender, header) or []:
                destination = self._named[name]
                if not destination.reply_port:
                    fixed.append(Route(name, destination, destination.address))
                elif sender.ae_title not in ("", WEB_TITLE):
                    replies.append(Route(name, destination, Peer(*sender, destination.reply_port)))
        return list({route.address: route for route in replies + fixed}.values())

    def recognised(self, known: Iterable[tuple[str, str]]) -> list[Route]:
        """Today's routes for the (name, address) pairs that a job has had. Removed destinations are left out."""
        found, fixed = [], self.fixed()
        for name, address in known:
            destination = self._named.get(name)
            if destination and destination.reply_port and "://" not in address:
                peer = replace(Peer.parse(address), port=destination.reply_port)
                found.append(Route(name, destination, peer))
            else:
                found += [r for r in fixed if r.name == name] or [r for r in fixed if r.address == address]
        return list({route.address: route for route in found}.values())
