"""From divergences to the differences that are reported: shrunk, repeated in new processes, and written as Python."""

import contextlib
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

from heldout.behaviour.compare.causes import Cause
from heldout.behaviour.compare.changes import BASE, HEAD, SIDES, Changed
from heldout.behaviour.compare.search import Found, Search
from heldout.behaviour.divergence import Divergence, divergences, up_to
from heldout.behaviour.listing import Listing, import_block, is_statement, unbracketed
from heldout.behaviour.outcomes import Opaque, Outcome, Raised, Value
from heldout.behaviour.pins import pinned
from heldout.behaviour.shrinking import shrink
from heldout.behaviour.subjects import Calls, is_public, snake_case
from heldout.deadline import BudgetSpent, Deadline
from heldout.model.comparison import MOST_SHOWN, Difference, Shift
from heldout.worker.values import NotPlain, short_name

_RANK = {shift: place for place, shift in enumerate(Shift)}
_HANG_SECONDS = 1.5  # of CPU time, for a call that took the base a hundredth of that
_LONGEST_CALL, _LONGEST_RESULT = 1500, 400  # characters
_MOST_ATTEMPTS = 4  # for one cause
_SHRINKING = 1 / 3  # of the time that is left, for one difference
_Key = tuple[Changed, bool]  # a function, and whether a test asks for its difference


@dataclass(frozen=True)
class Shown:
    differences: tuple[Difference, ...]
    more: int  # functions that differ in a way that no test asks for, beyond those
    unsettled: frozenset[Changed]  # seen to differ, with no time to make sure


@dataclass
class Showing:
    """A difference that has been repeated is shown even if time runs out, though not shrunk or with no tests."""

    search: Search
    deadline: Deadline
    _repeating: set[Divergence] = field(default_factory=set)

    def differences(self) -> Shown:
        candidates = self._candidates()
        # Repeating is quick, so every cause gets that before any is shrunk.
        repeating = [key for key, found in candidates.items() if any(self._repeats(each.divergence) for each in found)]
        shown: dict[_Key, Difference] = {}
        left: set[_Key] = set()
        for key in repeating:
            if sum(explained == key[1] for _, explained in shown) >= MOST_SHOWN:
                left.add(key)
                continue
            for found in candidates[key]:
                divergence = None if key in shown else self._settled(found)
                if divergence and self._key(divergence) not in shown and (difference := self._written(divergence)):
                    shown[self._key(divergence)] = difference
        ranked = sorted(shown.values(), key=lambda each: _RANK[each.kind])
        unexplained, explained = ([each for each in ranked if each.explained is wanted] for wanted in (False, True))
        more = len(unexplained[MOST_SHOWN:]) + sum(not is_asked for _, is_asked in left - shown.keys())
        told = shown.keys() | left
        untold = {function for function, _ in candidates.keys() - told} | self.search.unsettled
        unsettled = frozenset(each for each in untold if (each, False) not in told and self.deadline.is_over)
        return Shown((*unexplained[:MOST_SHOWN], *explained[:MOST_SHOWN]), more, unsettled)

    def _key(self, divergence: Divergence) -> _Key:
        return self.search.causes.cause_of(divergence).function, self.search.causes.asked_by(divergence) is not None

    def _candidates(self) -> dict[_Key, list[Found]]:
        """A few divergences for each cause, the most worth showing first."""

        def rank(found: Found) -> tuple[int, ...]:
            is_near = self.search.causes.asked_for_some_case(found.divergence) is not None
            old, shift = found.divergence.outcomes[0], found.divergence.shift
            is_accident = isinstance(old, Raised) and not old.deliberate
            return self._key(found.divergence)[1], found.seed.inner, is_near, is_accident, _RANK[shift], found.cost

        candidates: dict[_Key, list[Found]] = {}
        for found in sorted((each for kept in self.search.found.values() for each in kept), key=rank):
            candidates.setdefault(self._key(found.divergence), []).append(found)
        return {key: found[:_MOST_ATTEMPTS] for key, found in candidates.items()}

    def _settled(self, found: Found) -> Divergence | None:
        """The divergence at its smallest, if it repeats."""
        if not self._repeats(found.divergence):
            return None

        def attempt(scenarios: list[Calls]) -> Iterator[Divergence]:
            tried = self.search.attempt(found.seed, scenarios)
            return (each for each in tried if self.search.causes.is_same_case(found.divergence, each))

        try:
            small = shrink(found.divergence, attempt, self.search.explorer.cost, self.deadline.share(_SHRINKING))
            return small if small is found.divergence or self._is_same_alone(small) else None
        except BudgetSpent:
            return found.divergence

    def _repeats(self, divergence: Divergence) -> bool:
        with contextlib.suppress(BudgetSpent):
            if divergence not in self._repeating and self._is_same_alone(divergence):
                self._repeating.add(divergence)
        return divergence in self._repeating

    def _is_same_alone(self, divergence: Divergence) -> bool:
        """Whether it gives the same two outcomes alone, in new processes, without reaching outside."""
        calls = up_to(divergence.scenario, divergence.spot)
        seconds = _HANG_SECONDS if divergence.shift is Shift.HANGS else _HANG_SECONDS / 3
        before, after = (runner.replay([calls], cpu_seconds=seconds)[0] for runner in self.search.new_runners())
        if not before or not after or before.outside or after.outside or None in (*before.steps, *after.steps):
            return False
        if divergence.shift is Shift.HANGS and 100 * before.seconds > _HANG_SECONDS:
            return False
        again = next(divergences(calls, before, after), None)
        if again is None or again.spot != (len(calls) - 1, ()):
            return False
        return [*map(_described, again.outcomes)] == [*map(_described, divergence.outcomes)]

    def _written(self, divergence: Divergence) -> Difference | None:
        cause, asked_by = self.search.causes.cause_of(divergence), self.search.causes.asked_by(divergence)
        listing, calls = Listing(), up_to(divergence.scenario, divergence.spot)
        gives_back = any(call.subject.awaits for call in calls) and not is_statement(calls[-1].step)
        try:
            lines = listing.write(
                calls,
                divergence.runs[BASE],
                lambda lines: [f"{'return ' * gives_back}{unbracketed(lines[0])}", *lines[1:]],
            )
        except NotPlain:
            return None
        body = "\n".join(lines)
        call = import_block(listing.imports(body)).replace("\n\n", "\n") + body
        if len(call) > _LONGEST_CALL or not all(is_public(line.partition(" as ")[0]) for line in listing.imports(body)):
            return None
        before, after = (_described(each, is_statement(calls[-1].step)) for each in divergence.outcomes)
        if max(len(before), len(after)) > _LONGEST_RESULT:
            before, after = _where_they_part(before, after)
        return Difference(
            path=cause.function.paths[HEAD],
            function=cause.function.name,
            line=cause.hunk.line,
            call=call,
            base=before,
            head=after,
            kind=divergence.shift,
            explained=asked_by is not None,
            asked_by=asked_by,
            test_of_base=self._test(divergence, BASE, cause),
            test_of_head=self._test(divergence, HEAD, cause),
        )

    def _test(self, divergence: Divergence, side: int, cause: Cause) -> str | None:
        """A test file that was seen to pass on one side, and not on the other."""
        listing = Listing()
        if not (body := pinned(listing, divergence, side, exact=True)) or len(body) > _LONGEST_CALL:
            return None
        imports = listing.imports(body)
        try:
            answers = [runner.check(imports, [""], [f"{body}\napplied = True"]) for runner in self.search.new_runners()]
        except BudgetSpent:
            return None
        if [any(each.get("held") for each in answer) for answer in answers] != [each == side for each in SIDES]:
            return None
        name = f"test_{snake_case(cause.function.name)}_{'as_before' if side == BASE else 'as_changed'}"
        return f"{import_block(imports)}\n\ndef {name}():\n{textwrap.indent(body, '    ')}\n"


def _described(outcome: Outcome, is_silent: bool = False) -> str:
    if isinstance(outcome, Raised):
        return f"raises {short_name(next(iter(outcome.kinds), 'Exception'))}"
    if not isinstance(outcome, Value | Opaque):
        return "does not return"
    if is_silent:
        return "no error"
    if isinstance(outcome, Opaque):
        return f"<{'iterator' if outcome.lazy else short_name(outcome.kind)} object>"
    return repr(outcome.value)


def _where_they_part(first: str, second: str) -> tuple[str, str]:
    """Two long texts, cut to the place where they begin to differ."""
    same = next(
        (at for at, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1]),
        min(len(first), len(second)),
    )
    start = max(0, same - _LONGEST_RESULT // 4)
    end = start + _LONGEST_RESULT
    before, after = (
        f"{'...' if start else ''}{text[start:end]}{'...' if text[end:] else ''}" for text in (first, second)
    )
    return before, after
