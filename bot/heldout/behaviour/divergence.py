"""Where two runs of one scenario part, leaving aside what nobody was promised."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from heldout.behaviour.outcomes import Late, Opaque, Outcome, Raised, Run, Spot, Value, Ways, alike
from heldout.behaviour.subjects import Calls, Form, SubjectCall, is_public, member, standard
from heldout.model.comparison import Shift
from heldout.worker.behaviour.looks import FIRST_ITEMS
from heldout.worker.scenario import DRAIN
from heldout.worker.values import Ref, parts_of

_ADDRESS = re.compile(r"0x[0-9a-f]{8,}")
_METHODS = ("items", "tolist", "isoformat")
_FUNCTIONS = {
    "drain": "builtins:list",
    "alist": DRAIN,
    **{n: f"builtins:{n}" for n in ("list", "dict", "set", "len", "str", "type")},
}


@dataclass(frozen=True, eq=False)
class Divergence:
    scenario: Calls
    runs: tuple[Run, Run]  # before and after
    spot: Spot
    shift: Shift

    @cached_property
    def outcomes(self) -> tuple[Outcome, Outcome]:
        return self.runs[0].at(self.spot), self.runs[1].at(self.spot)

    @property
    def needed(self) -> Calls:
        """The scenario, without the calls that come too late to matter."""
        return self.scenario if self.spot[1] else self.scenario[: self.spot[0] + 1]

    @cached_property
    def symptom(self) -> tuple[Shift, str | None, str | None]:
        """What must stay the same while it is shrunk."""
        before, after = (public_class(each) if isinstance(each, Raised) else None for each in self.outcomes)
        return self.shift, before, after


def up_to(scenario: Calls, spot: Spot) -> Calls:
    """A scenario whose last call gives what is seen at a spot."""
    number, ways = spot
    return (*scenario, *reading(scenario[number].name, ways)) if ways else scenario[: number + 1]


def reading(name: str, ways: Ways, prefix: str = "look") -> Iterator[SubjectCall]:
    """The calls that read a result in these ways."""
    for number, way in enumerate(ways):
        owner, name = name, f"{prefix}_{number}"
        if isinstance(way, tuple):
            yield standard("operator:getitem", name, Ref(owner), way[0])
        elif way.startswith("."):
            yield member(Form.PROPERTY, owner, way[1:], name)
        elif way == "first":
            yield standard("itertools:islice", f"{name}_lazy", Ref(owner), FIRST_ITEMS)
            yield standard("builtins:list", name, Ref(f"{name}_lazy"))
        elif way == "items":
            yield member(Form.METHOD, owner, way, f"{name}_lazy")
            yield standard("builtins:list", name, Ref(f"{name}_lazy"))
        elif way in _METHODS:
            yield member(Form.METHOD, owner, way, name)
        else:
            yield standard(_FUNCTIONS.get(way, "builtins:list"), name, Ref(owner))


def public_class(raised: Raised) -> str:
    return next(filter(is_public, raised.kinds), "builtins:Exception")


def divergences(scenario: Calls, before: Run, after: Run) -> Iterator[Divergence]:
    """In the order of the calls. The first has nothing but agreement before it."""
    if before.agrees_with(after):
        return
    for number in range(min(len(scenario), len(before.steps) + before.late, len(after.steps) + after.late)):
        is_pickle = (
            scenario[number].subject.owner == "pickle:dumps" and before.returned(number) and after.returned(number)
        )
        if is_pickle or before.steps[number : number + 1] == after.steps[number : number + 1]:
            continue
        old, new = before.at((number, ())), after.at((number, ()))
        if old is None or new is None or isinstance(old, Late) or any(_is_misfit(each) for each in (old, new)):
            return  # from here on, the two are not doing the same
        if _raises_later(before, number, new) or _raises_later(after, number, old):
            return
        if scenario[number].subject.unordered:
            old, new = in_order(old), in_order(new)
        if shift := shift_between(old, new):
            yield Divergence(scenario, (before, after), (number, ()), shift)
    if before.outside or after.outside or len(before.steps) != len(scenario):
        return
    for spot, data in before.looks.items():
        if after.looks.get(spot, data) != data and spot[0] < len(scenario):
            old, new = before.at(spot), after.at(spot)
            if not (_is_misfit(old) or _is_misfit(new)) and (shift := shift_between(old, new)):
                yield Divergence(scenario, (before, after), spot, shift)


def _is_misfit(outcome: Outcome) -> bool:
    return isinstance(outcome, Raised) and outcome.misfit


def _raises_later(run: Run, number: int, other: Outcome) -> bool:
    """Whether one side gives an iterator that fails on use, where the other fails at once."""
    return isinstance(other, Raised) and isinstance(run.at((number, ("drain",))), Raised)


def shift_between(old: Outcome, new: Outcome) -> Shift | None:
    """How two outcomes differ, if a caller could rely on the old one."""
    if old is None or new is None or isinstance(old, Late):
        return None
    if isinstance(old, Raised):
        if isinstance(new, Raised):
            return Shift.OTHER_ERROR if old.deliberate and public_class(old) not in new.kinds else None
        return None if isinstance(new, Late) or "builtins:RecursionError" in old.kinds else Shift.ACCEPTS
    if isinstance(new, Raised | Late):
        return Shift.RAISES if isinstance(new, Raised) else Shift.HANGS
    if isinstance(old, Value) and isinstance(new, Value):
        return None if alike(old.value, new.value) or has_address(old.value) else Shift.VALUE
    # A list may become a lazy or a special one, and a value too large to send is opaque. The looks tell those apart.
    plain = [each.value for each in (old, new) if isinstance(each, Value)]
    opaque = [each.kind for each in (old, new) if isinstance(each, Opaque)]
    is_scalar = plain and type(plain[0]) not in (list, tuple, dict, set, frozenset)
    return Shift.VALUE if is_scalar and opaque[0].partition(":")[2] != type(plain[0]).__name__ else None


def in_order(outcome: Outcome) -> Outcome:
    """A list or a tuple as `sorted` gives it."""
    if isinstance(outcome, Value) and type(outcome.value) in (list, tuple):
        with contextlib.suppress(TypeError):
            return Value(sorted(outcome.value))
    return outcome


def has_address(value: Any) -> bool:
    return any(type(part) is str and _ADDRESS.search(part) for part in parts_of(value))
