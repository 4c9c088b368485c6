"""One call of one test, as it is or varied, with what each run of it has shown."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from heldout.behaviour.boundary.answers import mismatches, shift_of
from heldout.behaviour.boundary.mismatches import How, Mismatch, without
from heldout.behaviour.boundary.traces import Crossing, OtherCaller, Trace
from heldout.behaviour.compare.changes import BASE, HEAD
from heldout.model.comparison import Shift
from heldout.sandbox.channel import Message


@dataclass(eq=False)
class WatchedCall:
    trace: Trace  # of the test on the base
    original: Crossing
    caller: OtherCaller | None = None
    edit: Message | None = None
    is_twice: bool = False  # the request is sent again, and the second answer counts
    method: str | None = None  # another one, of the same object
    runs: tuple[list[Crossing], list[Crossing]] = field(default_factory=lambda: ([], []))  # on each side

    @property
    def is_varied(self) -> bool:
        return bool(self.caller or self.edit or self.method or self.is_twice)

    @property
    def has_run(self) -> bool:
        return all(self.runs)

    def shift_of(self, mismatch: Mismatch) -> Shift | None:
        return shift_of(mismatch, self.original.kind, is_other_caller=bool(self.caller), is_edited=bool(self.edit))

    @cached_property
    def first_mismatches(self) -> list[Mismatch]:
        before = self.runs[BASE][0]
        if self.is_varied and (not before.answer or before.answer.is_accident):
            return []
        found = [each for each in mismatches(before, self.runs[HEAD][0]) if self.shift_of(each)]
        return list(filter(self._matters_of_a_new_input, found)) if found and self._is_unknown_to_the_base else found

    @property
    def _is_unknown_to_the_base(self) -> bool:
        """Whether it adds a field or a parameter, to which the base gives the answer that it gives without."""
        if not (self.edit and self.edit.get("is_added")):
            return False
        found = mismatches(self.original, self.runs[BASE][0])
        return all(each.looks_random or each.name == "id" or each.path[:1] == ("sql",) for each in found)

    def _matters_of_a_new_input(self, mismatch: Mismatch) -> bool:
        """That the merge understands it is the diff's to show. Not so what it then exposes, or lets a caller set."""
        if mismatch.how is How.OUTCOME:
            return bool(mismatch.after.raises or mismatch.after.is_accident)
        is_set = mismatch.how is How.CHANGED and self.edit and mismatch.path == ("json", self.edit["at"][-1])
        return mismatch.how is How.FILTER_LOST or bool(is_set)

    @property
    def noise(self) -> list[Mismatch]:
        """Where the base differs from itself."""
        first, *others = self.runs[BASE]
        return [each for other in others for each in mismatches(first, other)]

    @property
    def steady_mismatches(self) -> list[Mismatch]:
        """Those that every run of the merge has, and no run of the base."""
        found = without(self.first_mismatches, self.noise)
        for later in self.runs[HEAD][1:] if found else ():
            again = mismatches(self.runs[BASE][0], later)
            found = [each for each in found if any(o.how is each.how and o.covers(each) for o in again)]
        return found


def request_for(cases: Iterable[WatchedCall]) -> tuple[Message, list[WatchedCall]]:
    """What a worker needs to run them, and the same cases in the order of their numbers."""
    numbered = list(cases)
    tests: dict[tuple[str, bool], dict[str, list[Message]]] = {}
    for number, case in enumerate(numbered):
        variation = (
            {"who": case.caller.words} if case.caller else case.edit or {"method": case.method, "twice": case.is_twice}
        )
        sites = tests.setdefault((case.trace.test, case.is_varied), {})
        sites.setdefault(case.original.site, []).append(variation | {"number": number})
    runs = [{"test": test, "variations": sites if is_varied else None} for (test, is_varied), sites in tests.items()]
    return {"do": "cases", "cases": runs}, numbered


def take_in(cases: list[WatchedCall], side: int, traces: Iterable[Trace], *, is_repeat: bool = False) -> None:
    """A test that `is_repeat`ed in one process may meet what it left there. Another outcome then says nothing."""
    found = {(trace.test, each.site, each.variation): each for trace in traces for each in trace.crossings}
    for number, case in enumerate(cases):
        if crossing := found.get((case.trace.test, case.original.site, number if case.is_varied else None)):
            outcomes = {each.answer and each.answer.outcome for each in (crossing, *case.runs[side][-1:])}
            if len(outcomes) == 1 or not is_repeat:
                case.runs[side].append(crossing)
