"""What a scenario did, read from the input runner's answer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from heldout.behaviour.subjects import Place
from heldout.worker.behaviour.looks import DELIBERATE, MISFIT
from heldout.worker.values import Member, NotPlain, Record, decode

Arc = tuple[str, int, int]  # a path, one of the ways to reach or leave a statement, and its line
Ways = tuple[str | tuple[Any], ...]  # of reading a result, one after the other; a tuple holds a key
Spot = tuple[int, Ways]  # a call's number, with no ways for its own outcome
OUTSIDE = {
    "io": "does I/O",
    "clock": "reads the clock",
    "chance": "uses randomness",
    "environment": "reads the environment",
    "warning": "gives a warning",
}


@dataclass(frozen=True, eq=False)
class Value:
    value: Any
    kind: str = ""  # its class, unless that is built in


@dataclass(frozen=True)
class Opaque:
    """A result that is not plain data."""

    kind: str
    lazy: bool


@dataclass(frozen=True)
class Raised:
    kinds: tuple[str, ...]  # the exception's class and its bases, as "module:Name"
    deliberate: bool  # it is the code's answer, and no accident
    misfit: bool  # there is no such function, or it takes other arguments


@dataclass(frozen=True)
class Late:
    """The call did not return in time."""


Outcome = Value | Opaque | Raised | Late | None  # None: the call could not be made


@dataclass(frozen=True, eq=False)
class Run:
    """One scenario on one version of the code. Outcomes stay as they came until they are asked for."""

    steps: list[Any]  # it ends before one that was late, or reached outside
    looks: dict[Spot, Any]  # at the results, after the last step
    arcs: frozenset[Arc]
    late: bool
    outside: str | None  # a phrase of OUTSIDE
    seconds: float

    def at(self, spot: Spot) -> Outcome:
        number, ways = spot
        if ways or number >= len(self.steps):
            is_late = self.late and not ways and number == len(self.steps)
            return Late() if is_late else _read_outcome(self.looks.get(spot))
        return _read_outcome(self.steps[number])

    def agrees_with(self, other: "Run") -> bool:
        return self.steps == other.steps and self.looks == other.looks

    @cached_property
    def lines(self) -> frozenset[Place]:
        return frozenset((path, line) for path, _, line in self.arcs)

    @cached_property
    def kinds(self) -> dict[int, str]:
        """The class of each result that is an object, by the call's number."""
        made = ((number, each) for number, each in enumerate(self.steps) if each and each[0] != "raised")
        kinds = {number: str(each[1] if each[0] == "object" else each[2]) for number, each in made}
        return {number: kind for number, kind in kinds.items() if kind}

    def returned(self, number: int) -> bool:
        return number < len(self.steps) and bool(self.steps[number]) and self.steps[number][0] != "raised"

    @cached_property
    def fits(self) -> bool:
        """Whether this version has every function that the scenario calls, with such parameters."""
        return not any(each and each[0] == "raised" and each[2] == MISFIT for each in self.steps)


def read_run(answer: Mapping[str, Any], known: dict[int, Arc]) -> Run | None:
    """`known` are the arcs that earlier answers of the same request have numbered."""
    try:
        known |= {number: (str(path), int(way), int(line)) for number, path, way, line in answer["new"]}
        steps = [each and [each[0], each[1], each[2]] for each in answer["steps"]]
        looks = {
            (int(number), tuple(way if type(way) is str else (way[0],) for way in ways)): outcome
            for number, ways, outcome in answer["looks"]
        }
        outside = answer["outside"] and OUTSIDE[answer["outside"]]
        arcs = frozenset(map(known.__getitem__, answer["arcs"]))
        return Run(steps, looks, arcs, "late" in answer, outside, float(answer["seconds"]))
    except (KeyError, TypeError, ValueError, IndexError, OverflowError):
        return None


def _read_outcome(data: Any) -> Outcome:
    try:
        form, first, second = data
        if form == "raised":
            return Raised(tuple(map(str, first)), second == DELIBERATE, second == MISFIT)
        return Value(decode(first), str(second)) if form == "is" else Opaque(str(first), second is True)
    except (NotPlain, TypeError, ValueError):
        return None


def alike(first: Any, second: Any) -> bool:
    """Whether a careful test would let one stand for the other: 1 for 1.0, or a float for one that rounds apart."""
    kinds = {type(first), type(second)}
    if kinds <= {int, float} and float in kinds:
        try:
            return math.isclose(first, second, rel_tol=1e-5, abs_tol=1e-9) or (first != first and second != second)
        except OverflowError:
            return False
    if kinds == {Record}:
        return first.type == second.type and alike(first.fields, second.fields)
    if kinds == {Member}:
        return (first.type, first.name) == (second.type, second.name)
    if kinds in ({list}, {tuple}):
        return len(first) == len(second) and all(map(alike, first, second))
    if kinds in ({dict}, {set}, {frozenset}):
        return alike(_in_order(first), _in_order(second))
    if first != first:  # a NaN
        return type(first) is type(second) and str(first) == str(second)
    return bool(first == second)


def _in_order(value: Any) -> list[Any]:
    if type(value) is dict:
        return sorted(value.items(), key=lambda pair: repr(pair[0]))
    return sorted(value, key=repr)
