"""Inputs for one subject: drawn with Hypothesis, or made by varying a call. Nobody writes them by hand."""

import contextlib
import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import hypothesis
from hypothesis import configuration, strategies

from heldout.behaviour.subjects import SELF, Subject, SubjectCall, SubjectParameter, bound_names
from heldout.behaviour.values.recipes import Recipe
from heldout.behaviour.values.scalars import BrokenHabits, Clues, Enumerated, Shape, total
from heldout.behaviour.values.shapes import distinct, family, interleave, shape_of
from heldout.temporary import temporary_folder
from heldout.worker.hidden.generate import sample

_MOST_OPTIONS = 15


@dataclass(frozen=True)
class InputOrder:
    """Two numeric parameters, such as `low` and `high`, of which the suite never passed a greater first one."""

    first: str
    second: str

    def broken_by(self, call: SubjectCall) -> bool:
        first, second = call.arguments.get(self.first), call.arguments.get(self.second)
        return _is_number(first) and _is_number(second) and first > second  # type: ignore[operator]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _shape(parameter: SubjectParameter, seen: list[Any], clues: Clues) -> Shape | None:
    if parameter.name == SELF or (parameter.name.startswith("_") and not parameter.required):
        return None
    if parameter.closed:
        return Enumerated(list(parameter.hinted))
    if parameter.starred:
        if not seen:
            return None
        return Enumerated(distinct(seen)) if type(seen[0]) is dict else shape_of(seen, clues)
    seen = [*parameter.default, *seen]
    if parameter.default and type(parameter.default[0]) is str and parameter.default[0] and len(seen) <= _MOST_OPTIONS:
        # A text with a default is an option or a format. Made-up ones would be nonsense that happens to work.
        return Enumerated(distinct([*seen, *(word for word in clues.compared if type(word) is str)]))
    known = {family(value) for value in seen if value != [] and value != {}}
    hinted = [value for value in parameter.hinted if family(value) is None or family(value) not in known]
    return shape_of([*seen, *hinted], clues) if seen or hinted else None


class Domain:
    """What the calls that returned say about the inputs that a subject is meant for."""

    def __init__(self, subject: Subject, calls: Sequence[SubjectCall], clues: Callable[[str], Clues]) -> None:
        self.shapes: dict[str, Shape] = {}
        self.seen: dict[str, list[Any]] = {}  # but for those that refer to an earlier call's result
        self._subject = subject
        for each in subject.parameters:
            values = (call.arguments[each.name] for call in calls if each.name in call.arguments)
            seen = self.seen[each.name] = distinct(value for value in values if not bound_names(value))
            if shape := _shape(each, seen, clues(each.name)):
                self.shapes[each.name] = shape
        passed = {name for call in calls for name in call.arguments}
        # What a property passes. A sentinel for a default cannot be written, so such a parameter is left out.
        self.usual = [
            each.name for each in subject.parameters if each.name in passed and (each.required or each.default)
        ]
        self._optional = [each.name for each in subject.parameters if not each.required]
        self._unusual = self.shapes.keys() - passed
        numeric = [name for name in self.usual if any(_is_number(call.arguments.get(name)) for call in calls)]
        pairs = itertools.starmap(InputOrder, itertools.permutations(numeric, 2))
        self.orders = [
            order
            for order in pairs
            if any(InputOrder(order.second, order.first).broken_by(call) for call in calls)
            and not any(map(order.broken_by, calls))
        ]

    def broken_habits(self, call: SubjectCall) -> BrokenHabits:
        own = [
            self.shapes[name].broken_habits(value)
            for name, value in call.plain_arguments.items()
            if name in self.shapes
        ]
        crossed = sum(order.broken_by(call) for order in self.orders)
        return total([*own, BrokenHabits(crossed, len(self._unusual & call.arguments.keys()))])

    def near(self, count: int, seed: int) -> list[SubjectCall]:
        return _draw(self._subject, {name: self.shapes[name].near() for name in self.usual}, count, seed)

    def far(self, count: int, seed: int) -> list[SubjectCall]:
        """Draw calls in which half of each argument's values are far, so that an odd argument meets usual ones."""
        shapes = {name: self.shapes[name] for name in self.usual}
        recipes = {name: Recipe("one_of", (each.far(), each.near())) for name, each in shapes.items()}
        return _draw(self._subject, recipes, count, seed)

    def variations(self, calls: Sequence[SubjectCall]) -> Iterator[SubjectCall]:
        """Calls that each differ from one of `calls` in one argument."""

        def varied(call: SubjectCall, name: str) -> Iterator[SubjectCall]:
            value = call.arguments.get(name)
            edges = itertools.chain(neighbours(call, name), self.shapes[name].edges(value))
            return (call.but(name, edge) for edge in edges)

        defaulted = (call.without(name) for call in calls for name in self._optional if name in call.arguments)
        return interleave(defaulted, *(varied(call, name) for call in calls for name in self.shapes))


def neighbours(call: SubjectCall, name: str) -> Iterator[Any]:
    """Numbers at and beside the call's other arguments, their lengths and their items: boundaries often lie there."""
    if not _is_number(value := call.arguments.get(name)) or family(value) is None:
        return
    for other in (other for key, other in call.arguments.items() if key != name):
        marks = [other, *([len(other)] if type(other) in (str, bytes, list, tuple, dict) else [])]
        marks += other[:6] if type(other) is list else []
        for mark in (mark for mark in marks if _is_number(mark) and family(mark)):
            yield from ((int if type(value) is int else float)(mark + step) for step in (0, -1, 1))


def _draw(subject: Subject, recipes: dict[str, Recipe], count: int, seed: int) -> list[SubjectCall]:
    drawn: list[dict[str, Any]] = []
    # With examples as odd as they come, Hypothesis may find a strategy empty or its bounds unusable.
    with contextlib.suppress(hypothesis.errors.HypothesisException, TypeError, ArithmeticError):
        each = {name: recipe.strategy() for name, recipe in recipes.items()}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            sample(strategies.fixed_dictionaries(each), count, seed, drawn.append)
    return [SubjectCall(subject, {name: arguments[name] for name in recipes}) for arguments in drawn]


@contextlib.contextmanager
def hypothesis_home() -> Iterator[None]:
    """Give Hypothesis a temporary home, or it would leave a `.hypothesis` folder in the user's checkout."""
    with temporary_folder() as folder:
        configuration.set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(None)
