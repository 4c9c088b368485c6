"""Which subjects each survivor is sought through, and in what order."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from heldout.behaviour.grow.pool import LeftAlone, TriedCall, explore, plain_calls, replay
from heldout.behaviour.grow.refuted import RefutedProperties
from heldout.behaviour.grow.search import FunctionSearch, Kill, ScenarioSearch
from heldout.behaviour.grow.signature import Signature
from heldout.behaviour.grow.verify import OUT_OF_TIME
from heldout.behaviour.listing import Listing
from heldout.behaviour.study import Study
from heldout.behaviour.subjects import Subject, SubjectCall
from heldout.deadline import BudgetSpent
from heldout.model.mutants import Mutant
from heldout.mutation.options import Progress

_MOST_SEARCHES = 8  # for one mutant
_MOST_CALLERS = 2
_MOST_CONSIDERED = 15
_UNCALLED = "The suite does not reach it through a call that a test could make again."
_UNRECORDED = "The tests that there was time to record do not reach it through a call that a test could make again."
_NO_DIFFERENCE = "It does not differ on any input that the code is evidently meant for. It may be equivalent."


Search = FunctionSearch | ScenarioSearch


def may_test(call: SubjectCall) -> bool:
    """Whether a grown test may make a call. Renaming a private helper is correct, so only if the suite calls it."""
    return call.subject.direct or call.is_public


@dataclass
class SurvivorSearch:
    """Searches the subjects for each survivor, and ends with a way to kill each, or a reason."""

    study: Study
    refuted: RefutedProperties
    examples: int
    secret: random.Random | None
    seed: int = 0  # unless there is a secret
    names: Listing = field(default_factory=Listing)
    kills: dict[Mutant, Kill] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    _replays: dict[Subject, list[TriedCall]] = field(default_factory=dict)
    _searches: dict[Subject, FunctionSearch] = field(default_factory=dict)
    _left_alone: dict[Subject, str] = field(default_factory=dict)

    @cached_property
    def _scenarios(self) -> ScenarioSearch:
        return ScenarioSearch(self.study, self.names)

    def run(self, survivors: list[Mutant], progress: Progress) -> None:
        pending = {mutant: self._searches_for(mutant) for mutant in survivors}
        try:
            # Every survivor gets its nearest subject before any gets a second.
            for turn, (done, mutant) in itertools.product(range(_MOST_SEARCHES), enumerate(survivors)):
                if mutant in pending:
                    progress("Looking further" if turn else "Looking for tests", done, len(survivors))
                    self.study.deadline.need_time()
                    if not self._take_turn(mutant, pending[mutant]):
                        del pending[mutant]
        except BudgetSpent:
            self.reasons |= {mutant.id: OUT_OF_TIME for mutant in pending}

    def _take_turn(self, mutant: Mutant, searches: Iterator[Search]) -> bool:
        """Try the next of a mutant's searches. True: it may need another."""
        try:
            if not (search := next(searches, None)):
                self.reasons.setdefault(mutant.id, self._why_unreached(mutant))
                return False
            if kill := search.kill(mutant):
                self.kills[mutant] = kill
                self.reasons.pop(mutant.id, None)
                return False
            reason = _NO_DIFFERENCE
        except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
            # The values are the project's, and can be anything. One odd function must not cost the others.
            reason = f"heldout could not work with the values involved ({type(error).__name__})."
        self.reasons.setdefault(mutant.id, reason)
        return True

    def _why_unreached(self, mutant: Mutant) -> str:
        functions = {(mutant.path, line) for line in self.study.sources.file(mutant.path).reach(mutant).functions}
        reasons = (why for seed, why in self.study.explorer.left_alone.items() if functions & seed.reaches)
        otherwise = _UNCALLED if self.study.recording.judged.whole else _UNRECORDED
        return next((f"The call that reaches it {why}." for why in reasons), otherwise)

    def _searches_for(self, mutant: Mutant) -> Iterator[Search]:
        """The searches that may show a mutant: of its own function, then of scenarios, then of near callers."""
        reach = self.study.sources.file(mutant.path).reach(mutant)

        def is_there(path: str | None, line: int) -> bool:
            return path == mutant.path and (line in reach.functions or not reach.functions)

        def functions(subjects: list[Subject], lines: frozenset[int]) -> Iterator[FunctionSearch]:
            for subject in sorted(subjects, key=lambda each: (not each.calls, len(each.reaches)))[:_MOST_CONSIDERED]:
                if search := self._search(subject, mutant.path, lines):
                    yield search
                elif subject in self._left_alone:
                    self.reasons.setdefault(mutant.id, self._left_alone[subject])

        callers = [
            each
            for each in self.study.recording.subjects
            if (each.direct or each.is_public) and any(is_there(*place) for place in each.reaches)
            if plain_calls(each) or not (each.calls or each.form.has_receiver)
        ]
        own = [each for each in callers if is_there(each.path, each.line)]
        yield from (explored := list(itertools.islice(functions(own, frozenset()), 1)))
        if own and all(each.calls and each in self._left_alone for each in own):
            return
        scenarios = [self._scenarios] if self.study.aim_at(mutant).seeds else []
        # Exploring a function is dear, and seldom finds a line that none of its recorded calls runs.
        others = itertools.islice(functions([each for each in callers if each not in own], reach.lines), _MOST_CALLERS)
        more = [] if explored and reach.functions else scenarios * _MOST_SEARCHES
        yield from itertools.chain(scenarios * 2, others, more)

    def _search(self, subject: Subject, path: str, lines: frozenset[int]) -> FunctionSearch | None:
        if subject in self._left_alone:
            return None
        places = {(path, line) for line in lines}
        try:
            signature = Signature(subject, self.names)
            if subject not in self._replays:
                self._replays[subject] = replay(signature, self.study)
            if subject not in self._searches and any(
                not lines or places & each.run.lines for each in self._replays[subject]
            ):
                seed = self.secret.getrandbits(64) if self.secret else self.seed
                pool = explore(signature, self.study, self.examples, seed)
                self._searches[subject] = FunctionSearch(pool, self.study, self.refuted, self.secret)
        except LeftAlone as why:
            self._left_alone[subject] = f"`{subject.title}` {why}."
        return self._searches.get(subject)
