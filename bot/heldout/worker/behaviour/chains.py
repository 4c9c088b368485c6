"""Recorded calls, joined into scenarios by the objects that they share."""

import dataclasses
import itertools
import json
import random
from collections.abc import Iterable
from typing import Any

from .callables import Callee
from .stand_ins import Callback

Place = tuple[str, int]  # the path and first line of a function
_MOST_CALLS = 60  # in a scenario
_MOST_ALIKE = 14  # calls of one function in a scenario, so that a loop leaves room for what follows it
_MOST_LASTING = 5000
_MOST_UNWANTED = 20  # scenarios of one outline that reach no wanted file
_MOST_BYTES = 10_000_000  # less than the channel takes


@dataclasses.dataclass(eq=False)
class NotedCall:
    """One call."""

    number: float  # in the order of the calls
    name: str  # of its result
    callee: Callee
    arguments: dict[str, Any]  # encoded
    reaches: set[Place] = dataclasses.field(default_factory=set)
    callback: Callback | None = None  # it makes the mock for this, whose arguments are known only later


@dataclasses.dataclass(eq=False)
class CallChain:
    calls: list[NotedCall]
    inner: bool = False  # the project made these calls itself
    members: list["KnownObject"] = dataclasses.field(default_factory=list)

    def has_room_for(self, callee: Callee) -> bool:
        return len(self.calls) < _MOST_CALLS and sum(each.callee is callee for each in self.calls) < _MOST_ALIKE


@dataclasses.dataclass(eq=False)
class KnownObject:
    """An object that a scenario can refer to."""

    thing: Any  # held, so that its id stays its own
    target: str
    chain: CallChain


class CallChains:
    """The objects of the running test, and those that collection and fixtures made for later ones."""

    def __init__(self) -> None:
        self._live: dict[int, KnownObject] = {}
        self._lasting: dict[int, tuple[Any, str, tuple[NotedCall, ...], bool]] = {}
        self._touched: dict[CallChain, None] = {}

    def find(self, thing: Any) -> KnownObject | None:
        if id(thing) not in self._live and id(thing) in self._lasting:
            _, target, calls, inner = self._lasting[id(thing)]
            self.bind(thing, target, CallChain(list(calls), inner))
        return self._live.get(id(thing))

    def latest(self) -> list[KnownObject]:
        return list(itertools.islice(reversed(self._live.values()), 20))

    def bind(self, thing: Any, target: str, chain: CallChain) -> KnownObject:
        known = self._live[id(thing)] = KnownObject(thing, target, chain)
        chain.members.append(known)
        return known

    def add(self, call: NotedCall, used: Iterable[KnownObject], *, inner: bool) -> CallChain | None:
        """Put a call after all that was done to the objects that it uses, unless there is no room."""
        chain, *others = list(dict.fromkeys(each.chain for each in used)) or [CallChain([], inner)]
        if not chain.has_room_for(call.callee):
            return None
        for other in others:
            chain.calls = list(dict.fromkeys([*chain.calls, *other.calls]))
            chain.members += other.members
            self._touched.pop(other, None)
            for member in other.members:
                member.chain = chain
        chain.calls.append(call)
        chain.inner &= inner
        self._touched[chain] = None
        return chain

    def make_lasting(self) -> None:
        for key, known in list(self._live.items()):
            self._lasting[key] = known.thing, known.target, tuple(known.chain.calls), known.chain.inner
        for key in list(self._lasting)[:-_MOST_LASTING]:
            del self._lasting[key]

    def finish(self) -> list[CallChain]:
        """The chains that grew since the last time. Only lasting objects stay known."""
        finished, self._touched, self._live = list(self._touched), {}, {}
        return finished


class Scenarios:
    """A fair sample of the scenarios of each outline, or the last tests would have no say."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.callees: dict[Callee, int] = {}
        self._kept: dict[object, dict[str, dict[str, Any]]] = {}
        self._offered: dict[object, int] = {}
        self._random = random.Random(0)

    def number_of(self, callee: Callee) -> int:
        return self.callees.setdefault(callee, len(self.callees))

    def offer(self, chain: CallChain, test: str | None) -> None:
        calls = [
            {
                "subject": self.number_of(call.callee),
                "arguments": call.callback.mock_arguments() if call.callback else call.arguments,
                "name": call.name,
                "reaches": sorted(call.reaches),
            }
            for call in sorted(chain.calls, key=lambda call: call.number)
        ]
        reaches = frozenset(place for call in chain.calls for place in call.reaches)
        outline = (bool(reaches), test, chain.inner, frozenset(call.callee for call in chain.calls), reaches)
        kept, key = (
            self._kept.setdefault(outline, {}),
            json.dumps([(each["subject"], each["arguments"]) for each in calls]),
        )
        if key in kept:
            return
        offered = self._offered[outline] = self._offered.get(outline, 0) + 1
        if len(kept) >= (most := self._most if reaches else _MOST_UNWANTED):
            if self._random.randrange(offered) >= most:
                return
            del kept[self._random.choice(list(kept))]
        kept[key] = {"calls": calls, "test": test, "inner": chain.inner}

    def chosen(self) -> list[dict[str, Any]]:
        """As many as one message holds: the first of each outline before the second of any."""
        ranked = [
            (not any(call["reaches"] for call in scenario["calls"]), place, scenario)
            for kept in self._kept.values()
            for place, scenario in enumerate(kept.values())
        ]
        chosen, size = [], 0
        for *_, scenario in sorted(ranked, key=lambda each: each[:2]):
            if (size := size + len(json.dumps(scenario))) > _MOST_BYTES:
                break
            chosen.append(scenario)
        return chosen
