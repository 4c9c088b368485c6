"""Which calls of the tests to vary, and how, the most promising first."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from heldout.behaviour.boundary.blame import Blame, is_named_in
from heldout.behaviour.boundary.cases import WatchedCall
from heldout.behaviour.boundary.edits import EditClues, edits_of, fields_in
from heldout.behaviour.boundary.traces import Boundary
from heldout.behaviour.compare.changes import BASE, SIDES, Changed
from heldout.behaviour.reading import Sources
from heldout.behaviour.values.shapes import distinct, interleave

_MOST_CALLERS, _MOST_EDITS = 6, 150  # for one call
_MOST_ALIKE = 2  # calls that are made as other users, of those that take one way through the change


def variations_of(
    cases: Sequence[WatchedCall],
    changed: Sequence[Changed],
    blame: Blame,
    sides: Sequence[Sources],
    is_replayed: Callable[[Changed], bool],
) -> Iterator[WatchedCall]:
    """A call of a function that `is_replayed` is left to that, which tries far more, unless it does I/O."""
    at_import = [each for each in changed if each.acts_at_import]
    examples: dict[str | int, list[Any]] = defaultdict(list)
    for path, value in (each for case in cases for each in fields_in(case.original.given)):
        examples[path[-1]].append(value)
    examples = {name: distinct(values) for name, values in examples.items()}

    groups: dict[object, list[WatchedCall]] = defaultdict(list)
    for case in cases:
        call, entered = case.original, blame.entered_by(case)
        is_near = entered or (at_import and call.kind is not Boundary.CALL)
        if (
            call.answer
            and (call.given or call.others)
            and is_near
            and not (call.is_pure and all(map(is_replayed, entered)))
        ):
            given = frozenset(path[:2] for path, value in fields_in(call.given) if value is not None)
            groups[call.label, call.answer.outcome, tuple(blame.run_by(case)), tuple(entered), given].append(case)

    def rank(case: WatchedCall) -> tuple[bool, ...]:
        call, entered = case.runs[BASE][0], blame.entered_by(case)
        sends_a_changed_field = any(path[-1] in each.fields for path, _ in fields_in(call.given) for each in at_import)
        is_near = any(each.is_near for each in entered)
        return (
            not (is_near or (sends_a_changed_field and not any(each.is_near for each in changed))),
            not (blame.run_by(case) or sends_a_changed_field or any(is_named_in(call, each) for each in at_import)),
            not (call.answer and call.answer.is_success),
        )

    def edits(case: WatchedCall) -> Iterator[WatchedCall]:
        functions = [*blame.entered_by(case), *at_import]
        places = ((side, place) for each in functions for side in SIDES for place in sorted(each.places(side)))
        others = [
            value for side, (path, line) in places for value in sides[side].file(path).literals(line, decorators=True)
        ]
        names = distinct(name for each in functions for name in each.names)
        fields: dict[str, list[Any]] = {name: [] for each in blame.entered_by(case) for name in each.options}
        fields |= {name: literals for each in functions for name, literals in each.fields.items()}
        clues = EditClues([value for each in functions for value in each.literals], others, names, fields, examples)
        found = itertools.islice(edits_of(case.original, clues), _MOST_EDITS)
        if case.original.kind is Boundary.REQUEST and not case.original.label.startswith("GET"):
            yield WatchedCall(case.trace, case.original, is_twice=True)
        yield from (WatchedCall(case.trace, case.original, edit=each) for each in found)

    def callers(case: WatchedCall) -> list[WatchedCall]:
        return [WatchedCall(case.trace, case.original, caller=each) for each in case.original.others[:_MOST_CALLERS]]

    def of_tier(tier: list[list[WatchedCall]]) -> Iterator[WatchedCall]:
        with_most_users = [sorted(group, key=lambda each: -len(each.original.others)) for group in tier]
        who = (
            each for at in range(_MOST_ALIKE) for group in with_most_users if group[at:] for each in callers(group[at])
        )
        return interleave(who, interleave(*(edits(group[0]) for group in tier)))

    tiers: dict[tuple[bool, ...], list[list[WatchedCall]]] = defaultdict(list)
    for group in groups.values():
        tiers[rank(group[0])].append(sorted(group, key=lambda each: each.trace.seconds))
    return _favouring_first([of_tier(_spread(tiers[each])) for each in sorted(tiers)])


def _spread(groups: list[list[WatchedCall]]) -> list[list[WatchedCall]]:
    """One of each route or function before the second of any."""
    by_label: dict[str, list[list[WatchedCall]]] = defaultdict(list)
    for group in groups:
        by_label[group[0].original.label].append(group)
    return list(interleave(*by_label.values()))


def _favouring_first(tiers: Sequence[Iterator[WatchedCall]]) -> Iterator[WatchedCall]:
    """Each tier gets twice as many turns as all the later ones together."""
    return interleave(tiers[0], tiers[0], _favouring_first(tiers[1:])) if tiers else iter(())
