"""From many differing inputs to a few causes, and whether a test of the change asks for each."""

import collections
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from heldout.behaviour.compare.changes import HEAD, SIDES, Changed, Hunk
from heldout.behaviour.divergence import Divergence, divergences
from heldout.behaviour.explorer import Sample
from heldout.behaviour.outcomes import Raised, Run
from heldout.behaviour.subjects import Calls, Place
from heldout.model.comparison import Shift
from heldout.worker.values import Member, parts_of, short_name

Line = tuple[int, Place]  # a changed line, with its side
_AS_SUSPECT = 0.8  # of the most suspect line's share


@dataclass(frozen=True)
class Cause:
    function: Changed
    hunk: Hunk


@dataclass
class _Asked:
    """What the change's failing tests show, for one kind of difference."""

    lines: dict[Line, str] = field(default_factory=dict)  # each with a test that runs it
    options: set[object] = field(default_factory=set)
    test: str = ""


class Causes:
    """Counts how often each changed line runs, and how often that goes with a difference."""

    def __init__(self, changed: Sequence[Changed]) -> None:
        self._changed = changed
        self._causes = {
            (side, place): Cause(function, hunk)
            for function in changed
            for side in SIDES
            for place, hunk in function.lines(side).items()
        }
        self._places = [frozenset(place for each, place in self._causes if each == side) for side in SIDES]
        self._options = {value for function in changed for value in function.literals if type(value) is str}
        self._runs: collections.Counter[Line] = collections.Counter()
        self._differing: collections.Counter[Line] = collections.Counter()
        self.inputs: collections.Counter[Changed] = collections.Counter()
        self._asked: dict[object, _Asked] = {}
        self._asked_unseen: dict[Changed, str] = {}

    def lines_of(self, runs: Sequence[Run]) -> frozenset[Line]:
        return frozenset((side, place) for side in SIDES for place in runs[side].lines & self._places[side])

    def functions_of(self, calls: Calls, lines: Iterable[Line]) -> set[Changed]:
        """The changed functions that a scenario runs, and the changed classes that it uses."""
        owners = {short_name(call.subject.owner) for call in calls}
        classes = (each for each in self._changed if not each.is_function and short_name(each.name) in owners)
        return {*classes, *(self._causes[line].function for line in lines)}

    def count(self, sample: Sample, *, differs: bool) -> None:
        lines = self.lines_of(sample.runs)
        self._runs.update(lines)
        self._differing.update(lines if differs else ())
        self.inputs.update(self.functions_of(sample.calls, lines))

    def was_run(self, side: int, place: Place) -> bool:
        return (side, place) in self._runs

    def ask(self, samples: Iterable[Sample], tests: Collection[str], reached: Mapping[str, frozenset[Place]]) -> None:
        """Note what `tests` ask for. Where their public calls show no difference, only what they ran is known."""
        seen = set()
        for sample in (each for each in samples if each.seed.test in tests):
            test = sample.seed.test or ""
            for divergence in divergences(sample.calls, *sample.runs):
                asked = self._asked.setdefault(_kind(divergence), _Asked(test=test))
                asked.lines = dict.fromkeys(self.lines_of(sample.runs), test) | asked.lines
                asked.options |= self._options_in(sample.calls)
                seen |= {test} if all(call.is_public for call in sample.calls) else set()
        for test in sorted(set(tests) - seen):
            running = (each for each in self._changed if not each.places(HEAD).isdisjoint(reached.get(test, ())))
            self._asked_unseen = dict.fromkeys(running, test) | self._asked_unseen

    def _options_in(self, calls: Calls) -> set[object]:
        """The arguments that pick one case of several: members of enums, and words that the changed lines name."""
        parts = list(parts_of([value for call in calls for value in call.arguments.values()]))
        members = {(part.type, part.name) for part in parts if type(part) is Member and not part.type.endswith(":")}
        return members | {part for part in parts if type(part) is str and len(part) > 1 and part in self._options}

    def _suspects(self, divergence: Divergence) -> list[Line]:
        """The changed lines that most often go with a difference, the first the most."""
        shares = {
            line: (self._differing[line] + 1) / (self._runs[line] + 1)
            for line in sorted(self.lines_of(divergence.runs))
        }
        least = _AS_SUSPECT * max(shares.values(), default=0)
        return sorted((line for line, share in shares.items() if share >= least), key=lambda line: -shares[line])

    def cause_of(self, divergence: Divergence) -> Cause:
        if suspects := self._suspects(divergence):
            return self._causes[suspects[0]]
        # No changed line ran, so a value that is made on import has changed.
        used = self.functions_of(divergence.scenario, ())
        function = min(self._changed, key=lambda each: (each not in used, each.is_function))
        return Cause(function, function.hunks[0])

    def asked_by(self, divergence: Divergence) -> str | None:
        """A test of the change that shows the same kind of difference, through the same lines and for the same case."""
        suspects = self._suspects(divergence)
        asked = self._asked.get(_kind(divergence))
        if asked and asked.lines.keys() >= set(suspects) and self._options_in(divergence.needed) <= asked.options:
            return asked.lines[suspects[0]] if suspects else asked.test
        if divergence.shift in (Shift.RAISES, Shift.HANGS):  # too alarming to fold on a guess
            return None
        return self._asked_unseen.get(self.cause_of(divergence).function)

    def outline(self, divergence: Divergence) -> object:
        """Equal for divergences of which one is enough to look at."""
        return (
            divergence.symptom,
            frozenset(self._causes[line].hunk for line in self.lines_of(divergence.runs)),
            frozenset(self._options_in(divergence.needed)),
        )


def _kind(divergence: Divergence) -> object:
    """The kind of difference. A deliberate error may get another class on its way out, but an accident does not."""
    shift, _, raised = divergence.symptom
    after = divergence.outcomes[HEAD]
    return shift, None if isinstance(after, Raised) and after.deliberate else raised
