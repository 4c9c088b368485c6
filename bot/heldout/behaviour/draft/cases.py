"""A scenario as a data case: with the outcomes that it expects, and none that is an accident."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from heldout.behaviour.accidents import is_incidental
from heldout.behaviour.divergence import has_address, public_class, reading, shift_between
from heldout.behaviour.explorer import Sample
from heldout.behaviour.outcomes import Opaque, Outcome, Raised, Run, Spot, Value
from heldout.behaviour.subjects import Calls, SubjectCall, whole
from heldout.worker.scenario import Action
from heldout.worker.values import Member, parts_of

MOST_CALLS = 18
_MOST_LOOKS = 5
_LONGEST_VALUE = 160  # characters
_MAKERS = ("builtins:iter", "builtins:reversed", "copy:", "pickle:", "unittest.mock:")
_WORDING = ("builtins:repr",)


@dataclass(frozen=True, eq=False)
class DraftedCase:
    calls: Calls
    run: Run  # on today's code

    def expected(self, number: int) -> Outcome:
        """What a step is held to. None: only not to raise."""
        return self.run.at((number, ())) if is_expectable(self.calls, self.run, (number, ())) else None

    def fails_on(self, other: Run) -> bool:
        """Whether the case would fail on code that does this. One that hangs is not counted."""
        for number in range(min(len(self.calls), len(other.steps))):
            expected, got = self.expected(number), other.at((number, ()))
            if shift_between(expected, got) if expected else isinstance(got, Raised):
                return True
        return False

    @property
    def category(self) -> str:
        """The function or the class that it is about."""
        own = (call.subject for call in self.calls if call.subject.path)
        return next(own, self.calls[0].subject).owner.partition(":")[2]


def may_draft(call: SubjectCall) -> bool:
    """Whether a case may make a call: it is public, and a step can write it."""
    step = call.step
    is_writable = not step.enter and step.action is not Action.EXIT and step.target not in _WORDING
    return is_writable and call.is_in_interface


def is_expectable(calls: Calls, run: Run, spot: Spot) -> bool:
    """Whether a correct rewrite would have to give the same here."""
    (number, ways), outcome = spot, run.at(spot)
    if isinstance(outcome, Raised):
        return outcome.deliberate and public_class(outcome) != "builtins:Exception"
    if not isinstance(outcome, Value) or (outcome.value is None and not ways and _is_command(calls[number])):
        return False
    if {"type", "alist"} & set(ways) or is_incidental(calls, run, spot):
        return False
    if calls[number].subject.unordered or calls[number].subject.owner == "pickle:dumps":
        return False
    if "str" in ways and run.kinds.get(number, "").endswith(("Error", "Exception")):
        return False
    return _is_writable(outcome.value)


def _is_command(call: SubjectCall) -> bool:
    return call.step.action is Action.SET or call.step.target in ("operator:setitem", "operator:delitem")


def _is_writable(value: Any) -> bool:
    is_function = any(type(part) is Member and part.type.endswith(":") for part in parts_of(value))
    return not is_function and not has_address(value) and len(repr(value)) <= _LONGEST_VALUE


def case_calls(sample: Sample, spots: Collection[Spot]) -> Calls:
    """The calls that show these spots."""
    looks = [spot for spot in sample.runs[0].looks if spot in spots][:_MOST_LOOKS]
    end = len(sample.calls) if looks else max(number for number, _ in spots) + 1
    calls = list(sample.calls[:end])
    for place, (number, ways) in enumerate(looks):
        calls += reading(sample.calls[number].name, ways, f"look{place}")
    used = {*(name for call in calls for name in call.uses), *(sample.calls[number].name for number, _ in spots)}
    idle = (call for number, call in enumerate(calls[:end]) if isinstance(sample.runs[0].at((number, ())), Opaque))
    needless = {call for call in idle if call.name not in used and call.step.target.startswith(_MAKERS)}
    return whole(call for call in calls if call not in needless)
