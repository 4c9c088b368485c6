"""New scenarios from known ones. No one way finds most faults, so each gets a share."""

import contextlib
import functools
import itertools
import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from heldout.behaviour.habits import Habits
from heldout.behaviour.outcomes import Run, Value
from heldout.behaviour.subjects import SELF, Calls, Form, Subject, SubjectCall, bound_names, member, standard, whole
from heldout.behaviour.values.domain import neighbours
from heldout.behaviour.values.edits import Editor, cut_together
from heldout.worker.values import NotPlain, Ref, parts_of

_FEW_CALLS, _MOST_CALLS = 10, 40
_SCALARS = (int, float, str, bytes)


@dataclass(frozen=True)
class Focus:
    """What to favour."""

    literals: Sequence[Any] = ()
    subjects: Collection[Subject] = frozenset()


@dataclass
class _Draft:
    calls: list[SubjectCall]
    kinds: dict[str, str]  # the class of each result that is an object, by its name
    silent: set[str]  # the calls that gave None
    original: Calls
    run: Run  # of the original
    focus: Focus


@dataclass
class Variation:
    habits: Habits
    chance: random.Random
    allows: Callable[[SubjectCall], bool]  # to be added to a scenario
    watches_arguments: bool = False  # look at what a call does to a list that it is given, even if it has a result
    copies: bool = False  # copy and pickle objects
    _numbers: "itertools.count[int]" = field(default_factory=itertools.count)

    def varied(self, calls: Calls, run: Run, focus: Focus) -> Calls:
        """A scenario after a few random changes."""
        kinds = {calls[number].name: kind for number, kind in run.kinds.items() if number < len(calls)}
        silent = {call.name for call, outcome in zip(calls, run.steps, strict=False) if outcome and outcome[1] is None}
        draft = _Draft(list(calls), kinds, silent, calls, run, focus)
        ways: dict[Callable[[_Draft], None], float] = {self._change_argument: 12, self._hold_argument: 0.3}
        if any(sum(type(value) is str for value in call.arguments.values()) > 1 for call in calls):
            ways[self._change_two_texts] = 3
        if not self.habits.takers.keys().isdisjoint(kinds.values()):
            ways |= {self._insert_call: 9, self._copy_object: 0.7 * self.copies, self._write_while_iterating: 0.4}
        if run.looks:
            ways[self._assign_field] = 0.4
        if len(calls) > 1:
            ways |= {self._repeat_call: 1.5, self._move_call: 1, self._drop_calls: 2, self._replace_value: 1.5}
        if len(calls) > _FEW_CALLS and self.chance.random() < 0.7:
            self._thin(draft)
        for way in self.chance.choices(list(ways), list(ways.values()), k=self.chance.choice((1, 1, 1, 2, 2, 3, 4))):
            # The values are the project's, and can be anything.
            with contextlib.suppress(IndexError, TypeError, ValueError, ArithmeticError):
                way(draft)
        try:
            return whole(call for call in draft.calls[:_MOST_CALLS] if call.request)
        except (NotPlain, TypeError, ValueError, AttributeError):
            return calls

    def first_call(self, subject: Subject) -> SubjectCall | None:
        """A call of a subject that no test calls, from its type hints and its neighbours' arguments."""
        required = [each.name for each in subject.parameters if each.required and each.name != SELF]
        examples = {name: self.habits.examples(subject, name) for name in required}
        if not all(examples.values()):
            return None
        return SubjectCall(
            subject, {name: self.chance.choice(values) for name, values in examples.items()}, self._name()
        )

    def _name(self) -> str:
        return f"n{next(self._numbers)}"

    def _place(self, draft: _Draft) -> int:
        """The number of a call that has something to vary."""
        weights = [
            (len(call.subject.parameters) > call.subject.form.has_receiver)
            * (1 + 2 * (call.subject in draft.focus.subjects))
            for call in draft.calls
        ]
        return self.chance.choices(range(len(weights)), weights)[0]

    def _change_argument(self, draft: _Draft) -> None:
        at = self._place(draft)
        call = self._changed(draft.calls[at], draft)
        defaults = {name: (type(value), value) for name, value in call.subject.defaults.items()}
        needless = [name for name, value in call.arguments.items() if defaults.get(name) == (type(value), value)]
        draft.calls[at] = functools.reduce(SubjectCall.without, needless, call)

    def _changed(self, call: SubjectCall, draft: _Draft) -> SubjectCall:
        subject, chance = call.subject, self.chance
        if subject not in self.habits.calls:
            return call
        shapes = self.habits.domain(subject).shapes
        choices = [each for each in subject.parameters if each.name != SELF and each.name in (*call.arguments, *shapes)]
        weights = [1 + 2 * (each.name in call.arguments) + 2 * each.required for each in choices]
        [parameter] = chance.choices(choices, weights)
        name = parameter.name
        if name in call.arguments and not parameter.required and chance.random() < 0.15:
            return call.without(name)
        examples = self.habits.examples(subject, name)
        value = call.arguments[name] if name in call.arguments else chance.choice([*parameter.default, *examples])
        editor = Editor(chance, draft.focus.literals, examples)
        if type(value) is Ref and value.target in draft.kinds:
            return call.but(name, self._object_like(value, draft))
        roll = chance.random()
        if bound_names(value) or name not in shapes or roll < 0.42:
            return call.but(name, editor.edited(value))
        if roll < 0.67:
            edges = itertools.chain(neighbours(call, name), shapes[name].edges(value))
            return call.but(name, list(itertools.islice(edges, 1 + int(chance.expovariate(1 / 30))))[-1])
        if roll < 0.78:
            return call.but(name, chance.choice(examples))
        near = self._values_in(draft) if roll < 0.93 and len(draft.calls) > 1 else draft.focus.literals
        return call.but(
            name, chance.choice([each for each in near if type(each) is type(value)] or [editor.edited(value)])
        )

    def _values_in(self, draft: _Draft) -> list[Any]:
        """What the scenario passes, and what its objects hold: a key that was used before is the one that matters."""
        given = [value for call in draft.calls for value in call.arguments.values()]
        spots = [spot for spot in draft.run.looks if spot[1][-1] in ("list", "items", "dict")]
        if spots and self.chance.random() < 0.6 and isinstance(held := draft.run.at(self.chance.choice(spots)), Value):
            given = [held.value]
        return [part for part in itertools.islice(parts_of(given), 200) if type(part) in _SCALARS]

    def _object_like(self, value: Ref, draft: _Draft) -> Ref:
        return Ref(
            self.chance.choice([name for name, kind in draft.kinds.items() if kind == draft.kinds[value.target]])
        )

    def _change_two_texts(self, draft: _Draft) -> None:
        at = self._place(draft)
        call = draft.calls[at]
        names = [name for name, value in call.arguments.items() if type(value) is str]
        first, second = self.chance.sample(names, 2)
        texts = cut_together(call.arguments[first], call.arguments[second], self.chance)
        draft.calls[at] = call.but(first, texts[0]).but(second, texts[1])

    def _replace_value(self, draft: _Draft) -> None:
        """Give a key or an amount another value wherever it is passed, so that the calls still fit together."""
        given = [
            (type(value), value) for call in draft.calls for value in call.arguments.values() if type(value) in _SCALARS
        ]
        old = self.chance.choice(given)
        new = Editor(self.chance, draft.focus.literals, ()).edited(old[1])
        for at, call in enumerate(draft.calls):
            for name in (name for name, value in call.arguments.items() if (type(value), value) == old):
                draft.calls[at] = draft.calls[at].but(name, new)

    def _some_object(self, draft: _Draft) -> tuple[str, int]:
        """The name of an object that there are calls for, and a place after the call that made it."""
        known = [
            (call.name, at) for at, call in enumerate(draft.calls) if draft.kinds.get(call.name) in self.habits.takers
        ]
        name, made = self.chance.choice(known)
        return name, self.chance.choice((len(draft.calls), self.chance.randint(made + 1, len(draft.calls))))

    def _insert_call(self, draft: _Draft) -> None:
        name, at = self._some_object(draft)
        takers = list(self.habits.takers[draft.kinds[name]])
        weights = [
            (1 + 2 * bool(self.habits.calls[each])) * (1 + 2 * (each in draft.focus.subjects)) for each, _ in takers
        ]
        [(subject, parameter)] = self.chance.choices(takers, weights)
        recorded = self.habits.calls[subject]
        if not (example := self.chance.choice(recorded) if recorded else self.first_call(subject)):
            return
        arguments = {**example.arguments, parameter: Ref(name)}
        # The example's other objects belong to another scenario. An object may meet itself, but not hold itself.
        earlier = [call.name for call in draft.calls[:at] if draft.kinds.get(call.name) == draft.kinds[name]]
        for key in (key for key in arguments if key != parameter and bound_names(arguments[key])):
            if type(arguments[key]) is not Ref or (subject, key) not in self.habits.takers[draft.kinds[name]]:
                return
            arguments[key] = Ref(self.chance.choice([each for each in earlier if each != name or len(arguments) == 2]))
        call = SubjectCall(subject, arguments, self._name(), example.recorded)
        near = self._values_in(draft)
        for key, value in call.plain_arguments.items():
            if self.chance.random() < 0.55 and (alike := [each for each in near if type(each) is type(value)]):
                call = call.but(key, self.chance.choice(alike))
        if self.allows(call):
            draft.calls.insert(at, call)

    def _repeat_call(self, draft: _Draft) -> None:
        at = self.chance.randrange(1, len(draft.calls))
        call = replace(draft.calls[at], name=self._name())
        to = self.chance.choice((at + 1, self.chance.randint(at + 1, len(draft.calls))))
        draft.calls.insert(to, call)
        if self.chance.random() < 0.5:
            draft.calls[to] = self._changed(call, draft)

    def _move_call(self, draft: _Draft) -> None:
        call = draft.calls.pop(self.chance.randrange(1, len(draft.calls)))
        draft.calls.insert(self.chance.randint(1, len(draft.calls)), call)

    def _thin(self, draft: _Draft) -> None:
        """Drop most of the calls that only read, which are what makes a test long."""
        share, kept = self.chance.choice((0, 0.2, 0.5)), {*draft.kinds, *draft.silent}
        draft.calls = [call for call in draft.calls if call.name in kept or self.chance.random() < share]

    def _drop_calls(self, draft: _Draft) -> None:
        at = self.chance.randrange(1, len(draft.calls))
        del draft.calls[at : at + self.chance.choice((1, 1, 3, _MOST_CALLS))]

    def _copy_object(self, draft: _Draft) -> None:
        name, at = self._some_object(draft)
        copied, how = self._name(), self.chance.choice(("copy:copy", "copy:deepcopy", "pickle:loads"))
        pickled = [standard("pickle:dumps", self._name(), Ref(name))] if how == "pickle:loads" else []
        if self.chance.random() < 0.5:  # go on with the copy
            draft.calls[at:] = [_redirected(call, name, copied) for call in draft.calls[at:]]
        draft.calls[at:at] = [*pickled, standard(how, copied, Ref(pickled[0].name if pickled else name))]
        draft.kinds[copied] = draft.kinds[name]

    def _write_while_iterating(self, draft: _Draft) -> None:
        """Give a key that is already there another value, which a dict allows in the middle of a loop."""
        write = self.chance.choice([call for call in draft.calls if call.subject.attribute == "__setitem__"])
        iterator, key = self._name(), self._name()
        again = replace(write.but(write.subject.parameters[1].name, Ref(key)), name=self._name())
        draft.calls += [
            standard("builtins:iter", iterator, write.arguments[SELF]),
            standard("builtins:next", key, Ref(iterator)),
            again,
        ]

    def _assign_field(self, draft: _Draft) -> None:
        """Give an attribute the value that it has, which a frozen object refuses."""
        spot = self.chance.choice([spot for spot in draft.run.looks if len(spot[1]) == 1 and spot[1][0][0] == "."])
        name, attribute = draft.original[spot[0]].name, str(spot[1][0][1:])
        if name in draft.kinds:
            seen, read = draft.run.at(spot), member(Form.PROPERTY, name, attribute, self._name())
            value = seen.value if isinstance(seen, Value) else Ref(read.name)
            draft.calls += [read] * (type(value) is Ref) + [member(Form.SETTER, name, attribute, self._name(), value)]

    def _hold_argument(self, draft: _Draft) -> None:
        """Keep a list or a dict that a call is given, to see what became of it."""
        at = self._place(draft)
        call = draft.calls[at]
        has_result = call.name not in draft.silent
        if call.subject.form is not Form.FUNCTION or (has_result and not self.watches_arguments):
            return
        starred = {each.name for each in call.subject.parameters if each.starred}
        name = self.chance.choice(
            [key for key, v in call.plain_arguments.items() if type(v) in (list, dict, set) and key not in starred]
        )
        held, maker = self._name(), f"builtins:{type(call.arguments[name]).__name__}"
        holding = replace(call.but(name, Ref(held)), recorded=call.recorded)
        draft.calls[at : at + 1] = [
            standard(maker, held, call.arguments[name]),
            holding,
            standard(maker, self._name(), Ref(held)),
        ]


def _redirected(call: SubjectCall, old: str, new: str) -> SubjectCall:
    return replace(call, arguments={**call.arguments, SELF: Ref(new)}) if call.arguments.get(SELF) == Ref(old) else call
