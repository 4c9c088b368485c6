"""Which calls of the tests to vary, and how, the most promising first."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from heldout.behaviour.boundary.blame import Blame, is_named_in
from heldout.behaviour.boundary.cases import Case
from heldout.behaviour.boundary.edits import Clues, edits_of, fields_in
from heldout.behaviour.boundary.traces import Kind
from heldout.behaviour.compare.changes import BASE, SIDES, Changed
from heldout.behaviour.reading import Sources
from heldout.behaviour.values.shapes import distinct, interleave

_MOST_CALLERS, _MOST_EDITS = 6, 150  # for one call
_MOST_ALIKE = 2  # calls that are made as other users, of those that take one way through the change


def variations_of(
    cases: Sequence[Case],
    changed: Sequence[Changed],
    blame: Blame,
    sides: Sequence[Sources],
    is_replayed: Callable[[Changed], bool],
) -> Iterator[Case]:
    """A call of a function that `is_replayed` is left to that, which tries far more, unless it does I/O."""
    at_import = [each for each in changed if each.acts_at_import]
    examples: dict[str | int, list[Any]] = defaultdict(list)
    for path, value in (each for case in cases for each in fields_in(case.original.given)):
        examples[path[-1]].append(value)
    examples = {name: distinct(values) for name, values in examples.items()}

    groups: dict[object, list[Case]] = defaultdict(list)
    for case in cases:
        call, entered = case.original, blame.entered_by(case)
        is_near = entered or (at_import and call.kind is not Kind.CALL)
        if (
            call.answer
            and (call.given or call.others)
            and is_near
            and not (call.is_pure and all(map(is_replayed, entered)))
        ):
            given = frozenset(path[:2] for path, value in fields_in(call.given) if value is not None)
            groups[call.label, call.answer.outcome, tuple(blame.run_by(case)), tuple(entered), given].append(case)

    def rank(case: Case) -> tuple[bool, ...]:
        call = case.runs[BASE][0]
        is_named = any(is_named_in(call, each) for each in at_import)
        return (
            not blame.entered_by(case),
            not (blame.run_by(case) or is_named),
            not (call.answer and call.answer.is_success),
        )

    def edits(case: Case) -> Iterator[Case]:
        functions = [*blame.entered_by(case), *at_import]
        places = ((side, place) for each in functions for side in SIDES for place in sorted(each.places(side)))
        others = [
            value for side, (path, line) in places for value in sides[side].file(path).literals(line, decorators=True)
        ]
        names = distinct(name for each in functions for name in each.names)
        clues = Clues([value for each in functions for value in each.literals], others, names, examples)
        found = itertools.islice(edits_of(case.original, clues), _MOST_EDITS)
        return (Case(case.trace, case.original, edit=each) for each in found)

    def callers(case: Case) -> list[Case]:
        return [Case(case.trace, case.original, caller=each) for each in case.original.others[:_MOST_CALLERS]]

    alike = [
        sorted(group, key=lambda each: (-len(each.original.others), each.trace.seconds)) for group in groups.values()
    ]
    tiers = [
        list(tier)
        for _, tier in itertools.groupby(sorted(alike, key=lambda each: rank(each[0])), lambda each: rank(each[0]))
    ]
    who = (
        each
        for tier in tiers
        for at in range(_MOST_ALIKE)
        for group in _spread(tier)
        for case in group[at : at + 1]
        for each in callers(case)
    )
    what = [
        interleave(*(edits(min(group, key=lambda each: each.trace.seconds)) for group in _spread(tier)))
        for tier in tiers
    ]
    return interleave(who, _favouring_first(what))


def _spread(groups: list[list[Case]]) -> list[list[Case]]:
    """One of each route or function before the second of any."""
    by_label: dict[str, list[list[Case]]] = defaultdict(list)
    for group in groups:
        by_label[group[0].original.label].append(group)
    return list(interleave(*by_label.values()))


def _favouring_first(tiers: Sequence[Iterator[Case]]) -> Iterator[Case]:
    """Each tier gets as many turns as all the later ones together."""
    return interleave(tiers[0], _favouring_first(tiers[1:])) if tiers else iter(())
