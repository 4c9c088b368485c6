"""The smallest scenario on which two versions still differ in the same way."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator

from heldout.behaviour.divergence import Divergence
from heldout.behaviour.subjects import SELF, Calls, whole
from heldout.behaviour.values.edits import smaller, thinned
from heldout.behaviour.values.shapes import interleave
from heldout.deadline import Deadline
from heldout.worker.values import NotPlain

_PER_LOOK = 30
_BATCH = 60
_MOST_CANDIDATES = 640  # in one round
_MOST_ROUNDS = 40


def shrink(
    found: Divergence,
    attempt: Callable[[list[Calls]], Iterable[Divergence]],
    cost: Callable[[Calls], int],
    deadline: Deadline,
) -> Divergence:
    """`attempt` runs some scenarios, and gives the divergences that are fit to show."""

    def whole_cost(each: Divergence) -> int:
        return cost(each.needed) + _PER_LOOK * len(each.spot[1])

    for _ in range(_MOST_ROUNDS):
        least, better = cost(found.needed), list[Divergence]()
        cheaper = (each for each in _candidates(found.needed) if each and cost(each) < least)
        candidates = itertools.islice(cheaper, _MOST_CANDIDATES)
        while not better and not deadline.is_over and (batch := list(itertools.islice(candidates, _BATCH))):
            better = [each for each in attempt(batch) if each.symptom == found.symptom]
        if not better:
            break
        found = min([*better, *_combined(found, better, attempt)], key=whole_cost)
    return found


def _combined(
    found: Divergence, better: list[Divergence], attempt: Callable[[list[Calls]], Iterable[Divergence]]
) -> list[Divergence]:
    """Try several of the cuts that worked at once, since most calls of a long scenario have nothing to do with it."""
    kept = [{call.name: call for call in each.needed} for each in better]
    calls, tries = found.needed, []
    for version in kept if len(kept) > 1 else ():
        changed = {call.name: version.get(call.name) for call in found.needed if version.get(call.name) is not call}
        calls = whole(filter(None, (changed.get(call.name, call) for call in calls)))
        tries.append(calls)
    return (
        [each for each in attempt([*filter(None, dict.fromkeys(tries))]) if each.symptom == found.symptom]
        if tries
        else []
    )


def _candidates(calls: Calls) -> Iterator[Calls]:
    def simpler(at: int, name: str) -> Iterator[Calls]:
        call = calls[at]
        optional = any(each.name == name and not each.required for each in call.subject.parameters)
        # Parts of a set may lose their hash, and the arguments behind a `**` their names.
        with contextlib.suppress(NotPlain, TypeError, ValueError):
            changed = (call.but(name, value) for value in smaller(call.arguments[name]))
            for each in itertools.chain([call.without(name)] if optional else [], changed):
                if each.request:
                    yield whole((*calls[:at], each, *calls[at + 1 :]))

    yield from dict.fromkeys(whole((*calls[:at], *calls[at + 1 :])) for at in reversed(range(len(calls))))
    yield from map(whole, thinned(list(calls)))
    yield from interleave(
        *(simpler(at, name) for at, call in enumerate(calls) for name in call.arguments if name != SELF)
    )
