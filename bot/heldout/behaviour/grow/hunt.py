"""Which subjects each survivor is sought through, and in what order."""

import itertools
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from heldout.behaviour.grow.pool import InputRunners, LeftAlone, Sample, explore, replay
from heldout.behaviour.grow.refuted import RefutedProperties
from heldout.behaviour.grow.search import Lead, Search
from heldout.behaviour.grow.verify import OUT_OF_TIME
from heldout.behaviour.subjects import Subject
from heldout.model.mutants import Mutant
from heldout.mutation.options import Progress

_MOST_SEARCHED = 3  # subjects, for one mutant
_MOST_CONSIDERED = 15
_UNCALLED = "The suite does not reach it through a call that a test could make again."
_NO_DIFFERENCE = "It does not differ on any input that the code is evidently meant for. It may be equivalent."


@dataclass
class Hunt:
    """Searches the subjects for each survivor, and ends with a lead or a reason for each."""

    runners: InputRunners
    subjects: list[Subject]
    refuted: RefutedProperties
    examples: int
    secret: random.Random | None
    leads: dict[Mutant, Lead] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    _replays: dict[Subject, list[Sample]] = field(default_factory=dict)
    _searches: dict[Subject, Search] = field(default_factory=dict)
    _left_alone: dict[Subject, str] = field(default_factory=dict)

    def run(self, survivors: list[Mutant], progress: Progress) -> None:
        ways = {mutant: self._searches_for(mutant) for mutant in survivors}
        # Every survivor gets its nearest subject before any gets a second.
        for turn, (done, mutant) in itertools.product(range(_MOST_SEARCHED), enumerate(survivors)):
            if mutant in self.leads:
                continue
            if time.monotonic() > self.runners.deadline:
                self.reasons.setdefault(mutant.id, OUT_OF_TIME)
                continue
            progress("Looking further" if turn else "Looking for tests", done, len(survivors))
            try:
                found = self._next(mutant, ways[mutant])
            except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
                # The values are the project's, and can be anything. One odd function must not cost the others.
                found = f"heldout could not work with the values involved ({type(error).__name__})."
            if isinstance(found, Lead):
                self.leads[mutant] = found
                self.reasons.pop(mutant.id, None)
            else:
                self.reasons.setdefault(mutant.id, found)

    def _next(self, mutant: Mutant, searches: Iterator[Search]) -> Lead | str:
        if not (search := next(searches, None)):
            return _UNCALLED
        return search.lead(mutant) or (_NO_DIFFERENCE if time.monotonic() <= self.runners.deadline else OUT_OF_TIME)

    def _searches_for(self, mutant: Mutant) -> Iterator[Search]:
        """The searches that may show a mutant: of its own function if a test may call that, then of near callers."""
        reach = self.runners.file(mutant.path).reach(mutant)

        def is_there(path: str | None, line: int) -> bool:
            return path == mutant.path and (line in reach.functions or not reach.functions)

        def distance(subject: Subject) -> tuple[bool, bool, int]:
            return not is_there(subject.path, subject.line), not subject.calls, len(subject.reaches)

        callers = [each for each in self.subjects if any(is_there(*place) for place in each.reaches)]
        for subject in sorted((each for each in callers if each.callable_from_tests), key=distance)[:_MOST_CONSIDERED]:
            # Exploring is dear, and seldom finds a line that none of the caller's own calls runs.
            if search := self._search(subject, mutant.path, reach.lines if distance(subject)[0] else frozenset()):
                yield search
            elif subject in self._left_alone:
                self.reasons.setdefault(mutant.id, self._left_alone[subject])

    def _search(self, subject: Subject, path: str, lines: frozenset[int]) -> Search | None:
        if subject in self._left_alone:
            return None
        try:
            if subject not in self._replays:
                self._replays[subject] = replay(subject, self.runners)
            if subject not in self._searches and any(sample.runs(path, lines) for sample in self._replays[subject]):
                pool = explore(subject, self.runners, self.examples, self.secret.getrandbits(64) if self.secret else 0)
                self._searches[subject] = Search(pool, self.runners, self.refuted, self.subjects, self.secret)
        except LeftAlone as why:
            self._left_alone[subject] = f"`{subject.title}` {why}."
        return self._searches.get(subject)
