"""From many differing inputs to a few causes, and whether a test of the change asks for each.

A difference is blamed on the changed line, or the outcome of a new condition within one, whose runs most often
differ.

A test asks for it if it passes on the merge and not on the base: a new one, an edited one, or one that the change
fixes. It explains the same kind of change through the same changed lines, on other inputs too, and a new field on
every route. It does not explain a result that loses more than its own does, a word or an enum member of the diff that
it does not pass, access to another route, a lost commit, or a lost filter unless its own result grows.
"""

import collections
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from heldout.behaviour.compare.askers import Asker
from heldout.behaviour.compare.changes import HEAD, SIDES, Changed, Hunk
from heldout.behaviour.divergence import Divergence, divergences
from heldout.behaviour.explorer import Sample
from heldout.behaviour.losses import Loss, loss_between
from heldout.behaviour.outcomes import Raised, Run, Value
from heldout.behaviour.subjects import Calls, Place
from heldout.behaviour.suite import SuiteResults
from heldout.model.comparison import Shift
from heldout.worker.behaviour.conditions import is_outcome
from heldout.worker.values import Member, parts_of, short_name

# A side and a changed line. With other than 0: one outcome of a new condition within that line.
Line = tuple[int, Place, int]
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
    classes: dict[Changed, str] = field(default_factory=dict)  # changed ones, each with a test that uses it
    losses: dict[Changed, Loss] = field(default_factory=dict)  # the greatest, in each function


class Causes:
    """Counts how often each changed line runs, and how often that goes with a difference."""

    def __init__(self, changed: Sequence[Changed]) -> None:
        self._changed, self._classes = changed, [each for each in changed if not each.is_function]
        self._causes = {
            (side, place): Cause(function, hunk)
            for function in changed
            for side in SIDES
            for place, hunk in function.lines(side).items()
        }
        self._places = [frozenset(place for each, place in self._causes if each == side) for side in SIDES]
        self._options = {value for function in changed for value in function.literals if type(value) is str}
        self._members = {name for function in changed for name in function.attributes}
        self._runs: collections.Counter[Line] = collections.Counter()
        self._differing: collections.Counter[Line] = collections.Counter()
        self.inputs: collections.Counter[Changed] = collections.Counter()
        self._asked: dict[object, _Asked] = {}
        self._asked_unseen: dict[Changed, list[Asker]] = {}

    def lines_of(self, runs: Sequence[Run]) -> frozenset[Line]:
        whole = frozenset((side, place, 0) for side in SIDES for place in runs[side].lines & self._places[side])
        return whole and whole | self._outcomes_of(runs)

    def _outcomes_of(self, runs: Sequence[Run]) -> frozenset[Line]:
        """How the new conditions came out."""
        arcs = ((side, (path, line), way) for side in SIDES for path, way, line in runs[side].arcs if is_outcome(way))
        return frozenset(each for each in arcs if each[:2] in self._causes)

    def classes_of(self, calls: Calls, runs: Sequence[Run]) -> list[Changed]:
        """The changed classes that a scenario calls or gets."""
        names = [*(call.subject.owner for call in calls), *runs[HEAD].kinds.values()]
        return [each for each in self._classes if short_name(each.name) in map(short_name, names)]

    def count(self, sample: Sample, *, differs: bool) -> None:
        lines = self.lines_of(sample.runs)
        self._runs.update(lines)
        self._differing.update(lines if differs else ())
        functions = {self._causes[line[:2]].function for line in lines}
        self.inputs.update([*functions, *self.classes_of(sample.calls, sample.runs)])

    def was_run(self, side: int, place: Place) -> bool:
        return (side, place, 0) in self._runs

    def ask(self, samples: Iterable[Sample], askers: Iterable[Asker], on_base: SuiteResults) -> None:
        """Note what tests ask for. Where their calls cannot be replayed, less is known."""
        seen: dict[str, set[Changed]] = collections.defaultdict(set)
        for sample in samples:
            test, is_public = sample.seed.test or "", all(call.is_public for call in sample.calls)
            for divergence in divergences(sample.calls, *sample.runs):
                asked = self._asked.setdefault(_kind(divergence), _Asked())
                asked.lines = dict.fromkeys(self.lines_of(sample.runs), test) | asked.lines
                asked.classes = dict.fromkeys(self.classes_of(sample.calls, sample.runs), test) | asked.classes
                asked.options |= self._options_in(sample.calls)
                ran = {self._causes[line[:2]].function for line in self.lines_of(sample.runs)}
                for each in (*ran, *self.classes_of(sample.calls, sample.runs)):
                    asked.losses[each] = max(
                        asked.losses.get(each, Loss.NOTHING), _loss(divergence, counts_replaced=True)
                    )
                seen[test].update(self._changed if is_public else ())
            # Only some of the project's own calls are recorded, so they cannot clear a test that was seen to fail.
            is_telling = is_public and not (sample.seed.inner and test in on_base.failed)
            if is_telling and sample.is_whole and all(run.fits for run in sample.runs):
                lines = sample.runs[HEAD].lines
                seen[test].update(each for each in self._changed if not each.around(HEAD).isdisjoint(lines))
        for asker in askers:
            for each in self._changed:
                if each not in seen[asker.name] and not each.around(HEAD).isdisjoint(asker.lines):
                    self._asked_unseen.setdefault(each, []).append(asker)

    def _options_in(self, calls: Calls) -> set[object]:
        """The arguments that pick one case of several: words and members of enums that the change names."""
        parts = list(parts_of([value for call in calls for value in call.arguments.values()]))
        members = {(part.type, part.name) for part in parts if type(part) is Member and part.name in self._members}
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
            return self._causes[suspects[0][:2]]
        # No changed line ran, so a value that is made on import has changed.
        used = self.classes_of(divergence.scenario, divergence.runs)
        paths = {path for path, _ in divergence.runs[HEAD].lines}
        function = min(
            self._changed, key=lambda each: (each not in used, each.paths[HEAD] not in paths, each.is_function)
        )
        return Cause(function, function.hunks[0])

    def asked_by(self, divergence: Divergence) -> str | None:
        """A test of the change that shows the same kind of difference, through the same lines and for the same case."""
        test, asked = self.asked_for_some_case(divergence), self._asked.get(_kind(divergence), _Asked())
        function = self.cause_of(divergence).function
        loses_no_more = _loss(divergence) <= asked.losses.get(function, Loss.NOTHING)
        if test and self._options_in(divergence.needed) <= asked.options and loses_no_more:
            return test
        if divergence.shift in (Shift.RAISES, Shift.HANGS):  # too alarming to fold on a guess
            return None
        askers = self._asked_unseen.get(function, [])
        lines = {place for side, place, _ in self._suspects(divergence) if side == HEAD}
        is_run = lines <= frozenset().union(*(each.lines for each in askers))
        return next((each.name for each in askers if is_run and _loss(divergence) <= each.loss), None)

    def asked_for_some_case(self, divergence: Divergence) -> str | None:
        asked = self._asked.get(_kind(divergence), _Asked())
        if suspects := self._suspects(divergence):
            return asked.lines[suspects[0]] if asked.lines.keys() >= set(suspects) else None
        return asked.classes.get(self.cause_of(divergence).function)

    def is_same_case(self, divergence: Divergence, smaller: Divergence) -> bool:
        """A smaller number may meet another condition, and then differs for another reason."""
        outcomes = self._outcomes_of(divergence.runs)
        if self.asked_by(smaller) and not self.asked_by(divergence):
            return False
        return outcomes.intersection(self._suspects(divergence)) <= self._outcomes_of(smaller.runs) <= outcomes

    def outline(self, divergence: Divergence) -> object:
        """Equal for divergences of which one is enough to look at."""
        return (
            divergence.symptom,
            frozenset(self._causes[line[:2]].hunk for line in self.lines_of(divergence.runs)),
            self._outcomes_of(divergence.runs),
            frozenset(self._options_in(divergence.needed)),
            _loss(divergence),
        )


def _loss(divergence: Divergence, *, counts_replaced: bool = False) -> Loss:
    before, after = divergence.outcomes
    if not (isinstance(before, Value) and isinstance(after, Value)):
        return Loss.CONTENT if counts_replaced else Loss.NOTHING
    return loss_between(before.value, after.value, counts_replaced=counts_replaced)


def _kind(divergence: Divergence) -> object:
    """The kind of difference. A deliberate error may get another class on its way out, but an accident does not."""
    shift, _, raised = divergence.symptom
    after = divergence.outcomes[HEAD]
    return shift, None if isinstance(after, Raised) and after.deliberate else raised
