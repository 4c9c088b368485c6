"""For each survivor, a property that it breaks or an example on which it differs."""

import random
from dataclasses import dataclass, field
from functools import cached_property

from heldout.behaviour.grow.pins import Pin, pin
from heldout.behaviour.grow.pool import InputRunners, Pool, Sample, essence
from heldout.behaviour.grow.properties import Supported, attack, fits, numbers_in, propose
from heldout.behaviour.grow.refuted import RefutedProperties
from heldout.behaviour.outcomes import read_outcome
from heldout.behaviour.subjects import Subject
from heldout.model.mutants import Mutant
from heldout.mutation.generate.source import mutated_file

_MOST_SEPARATING = 150
_SECRET_CHOICES = 40


@dataclass(frozen=True)
class Lead:
    """How one mutant can be killed, by the input runner's account. Only pytest's account counts."""

    pool: Pool
    pin: Pin  # serves if there is no property, or if pytest finds fault with it
    supported: Supported | None = None
    killer: Sample | None = None  # the input on which the mutant breaks it


@dataclass
class Search:
    """Looks among one subject's inputs for a way to kill each mutant."""

    pool: Pool
    runners: InputRunners
    refuted: RefutedProperties
    subjects: list[Subject]
    secret: random.Random | None  # for the reserve: pass over the input that anyone else's run would pick
    _pinned: set[Sample] = field(default_factory=set)
    _kept: list[Supported] = field(default_factory=list)

    @cached_property
    def _supported(self) -> list[Supported]:
        return attack(self.pool, propose(self.pool, self.subjects), self.runners, self.refuted)

    def lead(self, mutant: Mutant) -> Lead | None:
        file = self.runners.file(mutant.path)
        mutated = (mutant.path, mutated_file(file.content, mutant))
        lines = file.reach(mutant).lines
        separating = self._separating([each for each in self.pool.trusted if each.runs(mutant.path, lines)], mutated)
        if not separating:
            return None
        if self.secret:
            others = separating[1:_SECRET_CHOICES]
            separating = [*self.secret.sample(others, len(others)), separating[0]]
        # An example that is already in use costs the reader nothing more.
        example = min(separating, key=lambda each: each.sample not in self._pinned)
        if broken := self._broken([each.sample for each in separating if fits(self.pool, each.sample)], mutated):
            return Lead(self.pool, example, *broken)
        self._pinned.add(example.sample)
        return Lead(self.pool, example)

    def _separating(self, samples: list[Sample], mutated: tuple[str, bytes]) -> list[Pin]:
        """Inputs on which the mutant differs, plainest first. Most mutants show early, so the rest may wait."""
        found: list[Pin] = []
        early = dict.fromkeys([*samples[: 2 * _MOST_SEPARATING], *(each for each in samples if each in self._pinned)])
        for batch in (list(early), [sample for sample in samples if sample not in early]):
            if found or not batch:
                break
            answers = self.runners.run(self.pool.subject, [sample.script for sample in batch], mutant=mutated)
            for sample, answer in zip(batch, answers, strict=False):
                wanted = len(found) < _MOST_SEPARATING or sample in self._pinned
                if not wanted or essence(answer) == sample.answer:
                    continue
                if made := pin(self.pool, sample, read_outcome(answer)):
                    found.append(made)
        return found

    def _broken(self, samples: list[Sample], mutated: tuple[str, bytes]) -> tuple[Supported, Sample] | None:
        if not samples or not self._supported:
            return None
        ranked = list(dict.fromkeys([*self._kept, *self._supported]))
        scripts, checks = [sample.script for sample in samples], [each.claim.check for each in ranked]
        answers = self.runners.run(self.pool.subject, scripts, checks=checks, mutant=mutated)
        for number, supported in enumerate(ranked):
            for sample, answer in zip(samples, answers, strict=False):
                if sample in supported.held and number in numbers_in(answer, "failed") + numbers_in(answer, "broke"):
                    self._kept.append(supported)
                    return supported, sample
        return None
