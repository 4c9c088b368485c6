"""For each survivor, a property that it breaks or an example on which it differs."""

import functools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from heldout.behaviour.divergence import Divergence, public_class
from heldout.behaviour.explorer import Sample
from heldout.behaviour.grow.pool import InputPool, TriedCall
from heldout.behaviour.grow.properties import Supported, fits, numbers_in, propose, unrefuted
from heldout.behaviour.grow.refuted import RefutedProperties
from heldout.behaviour.listing import Listing
from heldout.behaviour.outcomes import Raised
from heldout.behaviour.pins import pinned
from heldout.behaviour.runner import Mutated
from heldout.behaviour.shrinking import shrink
from heldout.behaviour.study import Study
from heldout.behaviour.subjects import Calls, Subject
from heldout.model.mutants import Mutant

_MOST_SEPARATING = 150
_SECRET_CHOICES = 40
_LONGEST = 700  # characters of a test's body
_FEW, _VARIED = 100, 250  # scenarios: with fewer to try a mutant on, so many more are made
_MOST_TRIED = 300  # in one turn
_MOST_SHRUNK = 2


@dataclass(frozen=True)
class Pin:
    """An example that pins today's behaviour."""

    subject: Subject  # that the test is named after
    body: str


@dataclass(frozen=True)
class Kill:
    """How one mutant can be killed, by the input runner's account. Only pytest's account counts."""

    pin: Pin  # serves if there is no property, or if pytest finds fault with it
    pool: InputPool | None = None
    supported: Supported | None = None
    killer: TriedCall | None = None  # the input on which the mutant breaks it


def _pin(names: Listing, divergences: Sequence[Divergence]) -> Pin | None:
    """A test that tells the real code from the mutant, if there is one worth reading."""
    for divergence in divergences:
        real = divergence.outcomes[0]
        if isinstance(real, Raised) and public_class(real) == "builtins:Exception":
            continue
        body = pinned(names, divergence, 0)
        if body and len(body) <= _LONGEST:
            subjects = [call.subject for call in divergence.needed]
            own = [each for each in subjects if each.path] or [each for each in subjects if each.calls]
            return Pin((own or subjects[:1])[-1], body)
    return None


@dataclass
class FunctionSearch:
    """Looks among one function's inputs for a way to kill each mutant."""

    pool: InputPool
    study: Study
    refuted: RefutedProperties
    secret: random.Random | None  # for the reserve: pass over the input that anyone else's run would pick
    _pinned: set[TriedCall] = field(default_factory=set)
    _kept: list[Supported] = field(default_factory=list)

    @cached_property
    def _supported(self) -> list[Supported]:
        return unrefuted(self.pool, propose(self.pool, self.study.recording.subjects), self.study, self.refuted)

    def kill(self, mutant: Mutant) -> Kill | None:
        mutated, lines = self.study.mutated(mutant), self.study.sources.file(mutant.path).reach(mutant).lines
        places = frozenset((mutant.path, line) for line in lines)
        separating = self._separating(
            [each for each in self.pool.trusted if not places or places & each.run.lines], mutated
        )
        if not separating:
            return None
        trials = list(separating)
        if self.secret:
            others = trials[1:_SECRET_CHOICES]
            trials = [*self.secret.sample(others, len(others)), trials[0]]
        # An example that is already in use costs the reader nothing more.
        example = min(trials, key=lambda each: each not in self._pinned)
        if broken := self._broken([each for each in trials if fits(self.pool, each)], mutated):
            return Kill(separating[example], self.pool, *broken)
        self._pinned.add(example)
        return Kill(separating[example])

    def _separating(self, trials: list[TriedCall], mutated: Mutated) -> dict[TriedCall, Pin]:
        """Inputs on which the mutant differs, plainest first. Most mutants show early, so the rest may wait."""
        found: dict[TriedCall, Pin] = {}
        early = dict.fromkeys([*trials[: 2 * _MOST_SEPARATING], *(each for each in trials if each in self._pinned)])
        for batch in (list(early), [trial for trial in trials if trial not in early]):
            by_sample = {} if found else {trial.sample: trial for trial in batch}
            for sample, divergences in self.study.on_mutant(list(by_sample), mutated):
                wanted = len(found) < _MOST_SEPARATING or by_sample[sample] in self._pinned
                if wanted and (made := _pin(self.pool.signature.names, divergences)):
                    found[by_sample[sample]] = made
        return found

    def _broken(self, trials: list[TriedCall], mutated: Mutated) -> tuple[Supported, TriedCall] | None:
        if not trials or not self._supported:
            return None
        ranked = list(dict.fromkeys([*self._kept, *self._supported]))
        answers = self.pool.check(self.study, trials, [each.claim.check for each in ranked], mutated)
        for number, supported in enumerate(ranked):
            for trial, answer in zip(trials, answers, strict=False):
                if trial in supported.held and number in numbers_in(answer, "failed") + numbers_in(answer, "broke"):
                    self._kept.append(supported)
                    return supported, trial
        return None


@dataclass
class ScenarioSearch:
    """Looks for an example among whole scenarios, which reach objects with state and the functions that take them."""

    study: Study
    names: Listing
    _tried: dict[Mutant, set[Sample]] = field(default_factory=dict)
    _pinned: list[Sample] = field(default_factory=list)

    def kill(self, mutant: Mutant) -> Kill | None:
        study, aim, mutated = self.study, self.study.aim_at(mutant), self.study.mutated(mutant)
        # Making a scenario costs many times more than trying a mutant on it, so those made for others come first.
        tried = self._tried.setdefault(mutant, set())
        known = [*(each for each in self._pinned if each.reaches(aim.lines)), *study.reaching(aim)]
        untried = [each for each in known if each not in tried][:_MOST_TRIED]
        untried += study.widen(aim, _VARIED) if len(untried) < _FEW or not aim.around[0] else []
        tried.update(untried)
        found = list(study.on_mutant(untried, mutated))
        # An example that is already in use costs the reader nothing more.
        found.sort(key=lambda each: (each[0] not in self._pinned, study.explorer.cost(each[1][0].needed)))
        for sample, (first, *_) in found[:_MOST_SHRUNK]:
            attempt = functools.partial(self._attempt, sample, mutated)
            small = first if sample in self._pinned else shrink(first, attempt, study.explorer.cost, study.deadline)
            if study.repeats(small) and (made := _pin(self.names, [small])):
                self._pinned += [] if sample in self._pinned else [Sample(small.needed, small.runs[:1], sample.seed)]
                return Kill(made)
        return None

    def _attempt(self, origin: Sample, mutated: Mutated, scenarios: list[Calls]) -> Iterator[Divergence]:
        samples = self.study.explorer.replay([(calls, origin.seed) for calls in scenarios])
        return (found[0] for _, found in self.study.on_mutant(list(filter(self.study.is_sound, samples)), mutated))
