"""What the recorded calls say about the input that each subject is meant for."""

import contextlib
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from heldout.behaviour.outcomes import Run
from heldout.behaviour.reading import File
from heldout.behaviour.subjects import SELF, Calls, Subject, SubjectCall
from heldout.behaviour.values.domain import Domain
from heldout.behaviour.values.scalars import BrokenHabits, Clues, total
from heldout.worker.values import Ref

_MOST_EXAMPLES = 200


def clues_of(subject: Subject, file: Callable[[str], File]) -> Callable[[str], Clues]:
    """What the code that a subject runs says about each of its parameters."""
    own = [(subject.path, subject.line)] if subject.path else []
    places = dict.fromkeys([*own, *sorted(subject.reaches)])
    found = {repr(value): value for path, line in places for value in file(path).literals(line)}
    literals = tuple(found.values())[:80]
    return lambda name: Clues(literals, tuple(v for path, line in own for v in file(path).compared_with(line, name)))


class Habits:
    """Learns from the recorded calls that returned when they were replayed."""

    def __init__(self, subjects: Iterable[Subject], file: Callable[[str], File]) -> None:
        self._file = file
        self.calls: dict[Subject, list[SubjectCall]] = {subject: [] for subject in subjects}
        # For each class, the subjects that take one of its objects, each with the parameter.
        self.takers: dict[str, dict[tuple[Subject, str], None]] = {}
        for subject in self.calls:
            if subject.form.has_receiver:
                self.takers.setdefault(subject.owner, {})[subject, SELF] = None
        self._domains: dict[Subject, Domain] = {}
        self._broken_habits: weakref.WeakKeyDictionary[SubjectCall, BrokenHabits] = weakref.WeakKeyDictionary()

    def learn(self, calls: Calls, run: Run) -> None:
        kinds = {calls[number].name: kind for number, kind in run.kinds.items() if number < len(calls)}
        for number, call in enumerate(calls):
            if run.returned(number) and call.subject in self.calls:
                self.calls[call.subject].append(call)
                for name, value in call.arguments.items():
                    if type(value) is Ref and value.target in kinds:
                        self.takers.setdefault(kinds[value.target], {})[call.subject, name] = None

    def domain(self, subject: Subject) -> Domain:
        if subject not in self._domains:
            calls = self.calls.get(subject, [])
            calls = calls[:: 1 + len(calls) // _MOST_EXAMPLES] or self._borrowed(subject)
            self._domains[subject] = Domain(subject, calls, clues_of(subject, self._file))
        return self._domains[subject]

    def _borrowed(self, subject: Subject) -> list[SubjectCall]:
        """For a subject that no test calls: what its neighbours get for parameters of the same names."""
        names = {each.name for each in subject.parameters if each.name != SELF and not each.hinted}
        neighbours = (
            calls[:20]
            for other, calls in self.calls.items()
            if (other.owner == subject.owner if subject.form.has_receiver else other.path == subject.path)
        )
        borrowed = (
            {name: v for name, v in call.plain_arguments.items() if name in names} for n in neighbours for call in n
        )
        return [SubjectCall(subject, arguments) for arguments in borrowed if arguments][:_MOST_EXAMPLES]

    def examples(self, subject: Subject, parameter: str) -> Sequence[Any]:
        hinted = next((each.hinted for each in subject.parameters if each.name == parameter), ())
        return self.domain(subject).seen.get(parameter) or hinted

    def broken_by(self, calls: Calls) -> BrokenHabits:
        """How many of the suite's habits a scenario breaks."""
        for call in calls:
            if not call.recorded and call not in self._broken_habits:
                self._broken_habits[call] = BrokenHabits(firm=1)
                with contextlib.suppress(TypeError, ValueError, ArithmeticError, KeyError):  # values can be anything
                    self._broken_habits[call] = self.domain(call.subject).broken_habits(call)
        return total([self._broken_habits[call] for call in calls if not call.recorded])
