"""One version of a project, recorded and explored, on whose scenarios mutants can be tried."""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from heldout.behaviour.accidents import is_incidental
from heldout.behaviour.divergence import Divergence, divergences, up_to
from heldout.behaviour.explorer import Aim, Explorer, Sample
from heldout.behaviour.habits import Habits
from heldout.behaviour.outcomes import Raised, Run
from heldout.behaviour.reading import Sources
from heldout.behaviour.recording import RecordedSuite, modules_in
from heldout.behaviour.runner import InputRunner, Mutated, RunnerSetup, open_runner, open_second_runner
from heldout.behaviour.subjects import Place, SubjectCall, whole
from heldout.behaviour.values.shapes import distinct
from heldout.behaviour.variation import Focus, Variation
from heldout.deadline import Deadline
from heldout.model.comparison import Shift
from heldout.model.mutants import Mutant
from heldout.mutation.generate.source import mutated_file
from heldout.worker.values import short_name

_REPLAYING = 0.1  # of the time
_PER_LINE = 300  # scenarios kept
_FOR_ONE_RUNNER = 100  # scenarios; more are worth importing a mutant twice
_FOR_A_CLASS = 5
_SECONDS_EACH = 0.002


@dataclass
class Study:
    sources: Sources
    recording: RecordedSuite
    explorer: Explorer
    runner: InputRunner
    other_runner: InputRunner  # hashes strings differently
    deadline: Deadline  # after it, whatever needs a runner raises BudgetSpent
    _by_line: dict[Place, list[Sample]] = field(default_factory=dict)
    _aims: dict[tuple[str, frozenset[int]], Aim] = field(default_factory=dict)

    def replay_recorded(self) -> None:
        allows, seeds = self.explorer.variation.allows, self.recording.seeds
        allowed = (replace(seed, calls=whole(filter(allows, seed.calls))) for seed in seeds)
        self.keep(
            self.explorer.replay_recorded([seed for seed in allowed if seed.calls], self.deadline.share(_REPLAYING))
        )

    def keep(self, samples: Iterable[Sample]) -> list[Sample]:
        """Remember those that a test may rest on, by the lines that they run."""
        sound = [sample for sample in samples if self.is_sound(sample)]
        for sample in sound:
            for place in sample.runs[0].lines:
                kept = self._by_line.setdefault(place, [])
                if len(kept) < _PER_LINE:
                    kept.append(sample)
                else:
                    kept[self.explorer.variation.chance.randrange(_PER_LINE)] = sample
        return sound

    def is_sound(self, sample: Sample) -> bool:
        """Whether every call is answered, on input that the code is meant for."""
        run = sample.runs[0]
        failed = (run.at((number, ())) for number in range(len(sample.calls)) if not run.returned(number))
        is_answered = sample.is_whole and all(isinstance(each, Raised) and each.deliberate for each in failed)
        return is_answered and self.explorer.is_meant(sample)

    def aim_at(self, mutant: Mutant) -> Aim:
        file = self.sources.file(mutant.path)
        reach = file.reach(mutant)
        if not reach.functions and (aim := self._aim_at_class(mutant)):
            return aim
        functions = reach.functions or frozenset(file.functions)
        around = frozenset((mutant.path, line) for first in functions for line in file.span(first))
        lines = frozenset((mutant.path, line) for line in reach.lines) or around
        if (mutant.path, functions) not in self._aims:
            seeds = [sample for sample in self.explorer.seeds if sample.reaches((around,))]
            seeds = seeds or [sample for place in sorted(around) for sample in self._by_line.get(place, ())[:3]]
            places = {(mutant.path, first) for first in functions}
            callers = {call.subject for each in seeds for call in each.calls if places & call.subject.reaches}
            literals = distinct(value for first in sorted(functions) for value in file.literals(first))[:60]
            self._aims[mutant.path, functions] = Aim((around,), (around,), Focus(literals, callers), seeds)
        return replace(self._aims[mutant.path, functions], lines=(lines,))

    def _aim_at_class(self, mutant: Mutant) -> Aim | None:
        """For a mutant in a class's header or body: the shortest scenarios that have one of its objects."""
        name = short_name(mutant.function)
        holding = (each for each in self.explorer.seeds if name in map(short_name, each.runs[0].kinds.values()))
        seeds = sorted(holding, key=lambda each: len(each.calls))[:_FOR_A_CLASS]
        lines = frozenset(place for each in seeds for place in each.runs[0].lines)
        return Aim((lines,), (frozenset(),), Focus(), seeds) if lines else None

    def reaching(self, aim: Aim) -> list[Sample]:
        """The known scenarios that run its lines."""
        return list(dict.fromkeys(sample for place in sorted(aim.lines[0]) for sample in self._by_line.get(place, ())))

    def widen(self, aim: Aim, count: int) -> list[Sample]:
        """New scenarios that run its lines, out of `count` tries."""
        samples = self.keep(self.explorer.vary(aim, count, count * _SECONDS_EACH))
        return [sample for sample in samples if sample.reaches(aim.lines)]

    def mutated(self, mutant: Mutant) -> Mutated:
        return mutant.path, mutated_file(self.sources.file(mutant.path).content, mutant)

    def on_mutant(
        self, samples: Sequence[Sample], mutated: Mutated, runner: InputRunner | None = None
    ) -> Iterator[tuple[Sample, list[Divergence]]]:
        """The scenarios on which a mutant differs in a way that a test may hold it to."""
        scenarios = [sample.calls for sample in samples]
        runners = [runner] if runner else [self.runner, self.other_runner][: 1 + (len(samples) > _FOR_ONE_RUNNER)]
        share = max(1, math.ceil(len(samples) / len(runners)))

        def replay(each: InputRunner, start: int) -> list[Run | None]:
            return each.replay(scenarios[start : start + share], mutant=mutated)

        with ThreadPoolExecutor(len(runners)) as threads:
            runs = [run for part in threads.map(replay, runners, range(0, len(samples), share)) for run in part]
        for sample, run in zip(samples, runs, strict=True):
            if run and (found := list(filter(_is_promised, divergences(sample.calls, sample.runs[0], run)))):
                yield sample, found

    def repeats(self, divergence: Divergence) -> bool:
        """Whether the real code gives the same when the scenario runs alone, under another hash seed."""
        number, ways = divergence.spot
        calls, real = up_to(divergence.scenario, divergence.spot), divergence.runs[0]
        [again] = self.other_runner.replay([calls])
        return again is not None and again.steps[len(calls) - 1 :] == [
            real.looks[number, ways] if ways else real.steps[number]
        ]


def _is_promised(divergence: Divergence) -> bool:
    """A test should not preserve an accident, or hang."""
    real = divergence.outcomes[0]
    if (isinstance(real, Raised) and not real.deliberate) or divergence.shift is Shift.HANGS:
        return False
    return divergence.shift is not Shift.VALUE or not is_incidental(
        divergence.scenario, divergence.runs[0], divergence.spot
    )


@contextmanager
def open_study(
    sources: Sources,
    recording: RecordedSuite,
    wanted: Sequence[str],
    allows: Callable[[SubjectCall], bool],
    chance: random.Random,
    deadline: Deadline,
) -> Iterator[Study]:
    """Replay the recorded calls that `allows` accepts. Lines are followed in the `wanted` files."""
    setup = RunnerSetup(sources.paths, modules_in(recording.seeds), sources.attributes_in_tests(), wanted)
    copies = sources.tests_name("pickle", "deepcopy")  # or else nobody has promised that an object can be copied
    variation = Variation(Habits(recording.subjects, sources.file), chance, allows, copies=copies)
    with (
        open_runner(sources.project, setup, deadline) as runner,
        open_second_runner(sources.project, runner, setup) as other_runner,
    ):
        study = Study(sources, recording, Explorer([runner], variation, watched=True), runner, other_runner, deadline)
        study.replay_recorded()
        yield study
