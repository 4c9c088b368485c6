"""Which changed function a difference at a boundary comes from."""

from collections import Counter
from collections.abc import Sequence

from heldout.behaviour.boundary.cases import WatchedCall
from heldout.behaviour.boundary.edits import fields_in
from heldout.behaviour.boundary.traces import Boundary, Crossing
from heldout.behaviour.compare.causes import Cause
from heldout.behaviour.compare.changes import BASE, SIDES, Changed
from heldout.behaviour.subjects import Place


class Blame:
    def __init__(self, changed: Sequence[Changed]) -> None:
        self._changed = changed
        self._causes = [
            {place: Cause(function, hunk) for function in changed for place, hunk in function.lines(side).items()}
            for side in SIDES
        ]
        self._owners = [{place: each for each in changed for place in each.around(side)} for side in SIDES]
        self._runs, self._differing = Counter[Cause](), Counter[Cause]()

    def run_by(self, case: WatchedCall) -> list[Cause]:
        """The changed lines that it ran."""
        found = (
            self._causes[side].get(place)
            for side in SIDES
            for run in case.runs[side][:1]
            for place in sorted(run.lines)
        )
        return list(dict.fromkeys(filter(None, found)))

    def changed_lines(self, side: int, lines: frozenset[Place]) -> frozenset[Place]:
        return lines.intersection(self._causes[side])

    def entered_by(self, case: WatchedCall) -> list[Changed]:
        found = (
            self._owners[side].get(place)
            for side in SIDES
            for run in case.runs[side][:1]
            for place in sorted(run.lines)
        )
        return list(dict.fromkeys(filter(None, found)))

    def count(self, case: WatchedCall, *, differs: bool) -> None:
        self._runs.update(self.run_by(case))
        self._differing.update(self.run_by(case) if differs else ())

    def cause_of(self, case: WatchedCall) -> Cause | None:
        """What it ran that most often goes with a difference. Failing that, what ran before it, or at import."""
        if ran := self.run_by(case):
            return max(ran, key=lambda each: (self._differing[each] + 1) / (self._runs[each] + 1))
        if entered := self.entered_by(case):
            return Cause(entered[0], entered[0].hunks[0])
        call = case.original
        earlier = case.trace.crossings[: case.trace.crossings.index(call)]
        for place in (place for each in reversed(earlier) for place in sorted(each.lines)):
            if place in self._causes[BASE]:
                return self._causes[BASE][place]
        unseen = [each for each in self._changed if each.acts_at_import or call.kind is Boundary.PROCESS]
        if call.kind is Boundary.CALL or not unseen:
            return None
        sent = {path[-1] for path, _ in fields_in(call.given)}
        likeliest = min(
            unseen, key=lambda each: (sent.isdisjoint(each.fields), each.is_function, not is_named_in(call, each))
        )
        return Cause(likeliest, likeliest.hunks[0])


def is_named_in(crossing: Crossing, changed: Changed) -> bool:
    """Whether a request has the look of using a changed class or value."""
    said = f"{crossing.label} {crossing.given} {crossing.answer and crossing.answer.json}".lower()
    return any(word in said for word in changed.words)
