"""From the suite's calls to a few cases that catch many mutants: explore, try the mutants, choose, measure."""

import contextlib
import functools
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from heldout.behaviour.budget import reusing_copies
from heldout.behaviour.divergence import Divergence
from heldout.behaviour.draft.cases import MOST_CALLS, DraftedCase, case_calls, is_expectable, may_draft
from heldout.behaviour.explorer import Aim, Sample
from heldout.behaviour.outcomes import Spot
from heldout.behaviour.reading import Sources
from heldout.behaviour.recording import record_all
from heldout.behaviour.runner import InputRunner
from heldout.behaviour.study import Study, open_study
from heldout.behaviour.subjects import Calls, Place, SubjectCall
from heldout.config import Config
from heldout.deadline import BudgetSpent, Deadline
from heldout.errors import MeasureError
from heldout.model.comparison import Shift
from heldout.model.mutants import Mutant
from heldout.mutation.engine import make_mutants
from heldout.mutation.generate.scope import Scope
from heldout.mutation.options import MutationOptions, Progress
from heldout.project.project import Project

T = TypeVar("T")
# The share that each stage gets of the time that is left when it begins. Measuring has the rest.
_RECORDING, _EXPLORING, _TRYING = 0.15, 0.3, 0.7
_VARIED = 150  # scenarios for each function, in a round
_ROUNDS = 3
_PER_LINE = 10  # candidates
_PER_MUTANT = 40
_FIXED_COST = 500  # of reading any case, in characters
_Catches = dict[Sample, dict[Mutant, Spot]]


@dataclass(frozen=True)
class Drafted:
    catches: Mapping[DraftedCase, frozenset[Mutant]]  # as measured with the finished cases, the most useful first
    mutants: int
    untried: int  # for want of time


def draft(
    project: Project,
    paths: Sequence[str],
    config: Config,
    options: MutationOptions,
    chance: random.Random,
    most_cases: int,
    deadline: Deadline,
    progress: Progress,
) -> Drafted:
    """At most `most_cases` for the mutants of `paths`, or of the whole project. `chance` must be a secret."""
    progress("Making mutants", 0, 0)
    mutants = [each.mutant for each in make_mutants(project, Scope(tuple(paths)), config.mutation, options)]
    if not mutants:
        return Drafted({}, 0, 0)
    chance.shuffle(mutants)  # in case time runs out
    wanted = sorted({mutant.path for mutant in mutants})
    pytest_args = (*config.mutation.pytest_args, *options.pytest_args)
    progress("Recording the suite's calls", 0, 0)
    with contextlib.suppress(BudgetSpent), reusing_copies(project) as project:
        sources = Sources(project, wanted, deadline)
        recording = record_all(sources, wanted, pytest_args, deadline, _RECORDING)
        if not recording.judged.ran:
            if not recording.judged.whole:
                raise BudgetSpent
            raise MeasureError("pytest ran no test, so there are no calls to start from. Check `heldout doctor`.")
        with open_study(sources, recording, wanted, may_draft, chance, deadline) as study:
            drafter = _Drafter(study, {each: study.aim_at(each) for each in deadline.in_time(mutants)}, progress)
            drafter.explore(deadline.share(_EXPLORING))
            trying = deadline.share(_TRYING)
            cases = drafter.finish(_choose(drafter.try_mutants(trying), study.explorer.cost, most_cases))
            if cases or not trying.is_over:
                return drafter.measure(cases)
    raise BudgetSpent


class _Drafter:
    def __init__(self, study: Study, aims: Mapping[Mutant, Aim], progress: Progress) -> None:
        self._study, self._aims, self._progress = study, aims, progress
        self._public = {_input_of(call) for subject in study.recording.subjects for call in subject.calls}
        self._steady: dict[Sample, bool] = {}

    def explore(self, deadline: Deadline) -> None:
        by_function = list({aim.around: aim for aim in self._aims.values()}.values())
        for done, aim in enumerate(by_function * _ROUNDS):
            self._progress("Varying the calls", done, _ROUNDS * len(by_function))
            if not deadline.is_over:
                self._study.widen(aim, max(_VARIED, 8 * _VARIED // len(by_function)))

    def _fit(self, samples: Iterable[Sample], most: int) -> list[Sample]:
        """Some that are short, new, and the same in another process: the plainest, and some others."""
        new = [each for each in samples if len(each.calls) <= MOST_CALLS and self._is_new(each)]
        new.sort(key=lambda each: self._study.explorer.cost(each.calls) / len(each.calls))
        rest = new[most // 2 : 6 * most]
        chosen = [*new[: most // 2], *self._study.explorer.variation.chance.sample(rest, min(len(rest), most // 2))]
        unknown = [each for each in chosen if each not in self._steady]
        for sample, run in zip(unknown, self._study.other_runner.replay([each.calls for each in unknown]), strict=True):
            self._steady[sample] = run is not None and run.agrees_with(sample.runs[0])
        return [each for each in chosen if self._steady[each]]

    def _is_new(self, sample: Sample) -> bool:
        """Whether its input is no public test's: its one call with arguments differs, or two of several do."""
        given = [call for call in sample.calls if call.subject.path and call.plain_arguments]
        return sum(_input_of(call) not in self._public for call in given) >= min(2, max(1, len(given)))

    def try_mutants(self, deadline: Deadline) -> _Catches:
        """Try every mutant on the same few scenarios, so that one can be seen to catch many. Then seek the rest."""
        by_line: dict[Place, list[Sample]] = defaultdict(list)
        by_lines = {aim.lines: aim for aim in self._aims.values()}
        for aim in by_lines.values():
            if sum(len(by_line[place]) for place in aim.lines[0]) < _PER_LINE and not deadline.is_over:
                for sample in self._fit(self._study.reaching(aim), _PER_LINE):
                    for place in sample.runs[0].lines:
                        by_line[place].append(sample)

        def common(mutant: Mutant) -> list[Sample]:
            samples = dict.fromkeys(
                sample for place in sorted(self._aims[mutant].lines[0]) for sample in by_line[place]
            )
            return sorted(samples, key=lambda each: -len(each.runs[0].lines))[:: 1 + len(samples) // _PER_MUTANT]

        catches: _Catches = defaultdict(dict)
        self._try({mutant: common(mutant) for mutant in self._aims}, catches, deadline)
        caught = {mutant for found in catches.values() for mutant in found}
        more = functools.cache(lambda lines: self._fit(self._study.reaching(by_lines[lines]), 4 * _PER_MUTANT))
        missed = (mutant for mutant in self._aims if mutant not in caught and not deadline.is_over)
        self._try({mutant: more(self._aims[mutant].lines) for mutant in missed}, catches, deadline)
        return catches

    def _try(self, plan: Mapping[Mutant, list[Sample]], catches: _Catches, deadline: Deadline) -> None:
        def attempt(mutant: Mutant, runner: InputRunner) -> list[tuple[Sample, Spot]]:
            found = self._study.on_mutant(plan[mutant], self._study.mutated(mutant), runner)
            spots = ((sample, [each.spot for each in divergences if _shows(each)]) for sample, divergences in found)
            return [(sample, shown[0]) for sample, shown in spots if shown]

        for mutant, found in self._on_both_runners("Trying mutants", attempt, list(plan), deadline).items():
            for sample, spot in found:
                catches[sample][mutant] = spot

    def _on_both_runners(
        self, stage: str, work: Callable[[Mutant, InputRunner], T], mutants: Sequence[Mutant], deadline: Deadline
    ) -> dict[Mutant, T]:
        done: dict[Mutant, T] = {}
        pending = iter(mutants)

        def drive(runner: InputRunner) -> None:
            with contextlib.suppress(BudgetSpent):  # the mutant that it cut off stays undone
                while not deadline.is_over and (mutant := next(pending, None)):
                    done[mutant] = work(mutant, runner)
                    self._progress(stage, len(done), len(mutants))

        with ThreadPoolExecutor(2) as threads:
            list(threads.map(drive, (self._study.runner, self._study.other_runner)))
        return done

    def finish(self, chosen: Mapping[Sample, set[Spot]]) -> list[DraftedCase]:
        """Each scenario with its looks as steps, and with what it gives when it runs alone."""
        cases = []
        for sample, spots in chosen.items():
            calls = case_calls(sample, spots)
            [run], [again] = self._study.runner.replay([calls]), self._study.other_runner.replay([calls])
            finished = run and Sample(calls, (run,), sample.seed)
            if finished and again and run and run.steps == again.steps and self._study.is_sound(finished):
                cases += [DraftedCase(calls, run)] if self._is_new(finished) else []
        return [case for case in cases if any(map(case.expected, range(len(case.calls))))]

    def measure(self, cases: Sequence[DraftedCase]) -> Drafted:
        def catchers(mutant: Mutant, runner: InputRunner) -> list[DraftedCase]:
            reaching = [case for case in cases if not self._aims[mutant].lines[0].isdisjoint(case.run.lines)]
            runs = runner.replay([case.calls for case in reaching], mutant=self._study.mutated(mutant))
            return [case for case, run in zip(reaching, runs, strict=True) if run and case.fails_on(run)]

        found = self._on_both_runners("Measuring the cases", catchers, list(self._aims), self._study.deadline)
        catches = {case: frozenset(mutant for mutant, each in found.items() if case in each) for case in cases}
        return Drafted(catches, len(self._aims), len(self._aims) - len(found))


def _input_of(call: SubjectCall) -> object:
    return call.subject, repr(sorted((call.subject.defaults | dict(call.plain_arguments)).items()))


def _shows(divergence: Divergence) -> bool:
    """Whether a case would notice: it expects something there, or the mutant raises at a step."""
    is_step_that_raises = not divergence.spot[1] and divergence.shift is Shift.RAISES
    return is_step_that_raises or is_expectable(divergence.scenario, divergence.runs[0], divergence.spot)


def _choose(catches: _Catches, cost: Callable[[Calls], int], most: int) -> dict[Sample, set[Spot]]:
    """Again and again the scenario that adds most, for its length. Each comes with the spots that show that."""
    chosen: dict[Sample, set[Spot]] = {}
    left = {sample: dict(found) for sample, found in catches.items()}
    weights = {sample: (_FIXED_COST + cost(sample.calls)) ** 0.5 for sample in left}
    while len(chosen) < most and (left := {sample: found for sample, found in left.items() if found}):
        best = max(left, key=lambda sample: len(left[sample]) / weights[sample])
        caught = left.pop(best)
        chosen[best] = set(caught.values())
        for found in left.values():
            for mutant in found.keys() & caught.keys():
                del found[mutant]
    return chosen
