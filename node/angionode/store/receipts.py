"""What each destination has said of each object, by SOP Instance UID."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Self

from angionode.store.routing import Route


class DeliveryState(StrEnum):
    WAITING = "waiting"
    STORED = "stored"
    COMMITTED = "committed"
    REFUSED = "refused"
    """The destination does not take the object's class."""
    WITHHELD = "withheld"
    """Its run was superseded before it was sent. This state is only shown, and never saved."""


class Reply(NamedTuple):
    """The outcome of one try to send one object."""

    state: DeliveryState
    reason: str | None = None
    unanswered: bool = False
    """The object went out and no clear answer came, so the destination may have it."""

    def __str__(self) -> str:
        return f"{self.state}: {self.reason}" if self.reason else self.state.value


@dataclass(frozen=True)
class Receipt:
    """One object at one destination. `tried` and `due`, the last try and the next, are seconds since the epoch."""

    state: DeliveryState = DeliveryState.WAITING
    reason: str | None = "not sent yet"
    unanswered: bool = False
    tries: int = 0
    tried: float = 0
    due: float = 0

    @property
    def arrived(self) -> bool:
        return self.state in (DeliveryState.STORED, DeliveryState.COMMITTED)

    def is_due(self, now: float, since: float) -> bool:
        """Whatever was last tried before `since` is due at once, as is all after the clock has been set back."""
        return self.due <= now or not since <= self.tried <= now

    @property
    def step(self) -> str:
        """What comes next for an object that is not done with."""
        if self.state is DeliveryState.WAITING:
            return "retry" if self.tries else "send"
        return "refused" if self.state is DeliveryState.REFUSED else "commit"

    def __str__(self) -> str:
        return str(Reply(self.state, self.reason))


@dataclass(frozen=True)
class History:
    """One destination's receipts, with the name and address that it last had."""

    name: str
    address: str
    objects: dict[str, Receipt] = field(default_factory=dict)


class Receipts(dict[str, History]):
    """A job's deliveries.json: a history for each `Route.key`."""

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        receipts = cls()
        for key, each in saved.items():
            objects = {uid: Receipt(**{**r, "state": DeliveryState(r["state"])}) for uid, r in each["objects"].items()}
            receipts[key] = History(each["name"], each["address"], objects)
        return receipts

    def to_json(self) -> dict[str, Any]:
        return {key: asdict(history) for key, history in self.items()}

    def history(self, route: Route) -> History | None:
        """Found by name, so that the address may change; or else by address, so that the name may."""
        return self.get(route.key) or next((h for h in reversed(self.values()) if h.address == route.address), None)

    def of(self, route: Route) -> dict[str, Receipt]:
        return history.objects if (history := self.history(route)) else {}

    def put(self, route: Route, changes: Mapping[str, Receipt]) -> None:
        self[route.key] = History(route.name, route.address, {**self.of(route), **changes})

    def inherit(self, other: "Receipts") -> None:
        """Take over what has arrived."""
        for key, history in other.items():
            own = self.setdefault(key, History(history.name, history.address))
            own.objects.update({uid: receipt for uid, receipt in history.objects.items() if receipt.arrived})


def by_state(states: Mapping[str, object]) -> dict[str, str]:
    """From each object's state to each state in words, with the names of the objects that are in it."""
    words = {name: str(state) for name, state in states.items()}
    return {state: ", ".join(name for name in words if words[name] == state) for state in sorted({*words.values()})}
