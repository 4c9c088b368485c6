"""The half of a comparison that makes the tests' calls again without them: vary, replay, shrink, confirm."""

import contextlib
import functools
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from heldout.behaviour.compare.causes import Causes
from heldout.behaviour.compare.changes import BASE, HEAD, SIDES, Changed
from heldout.behaviour.compare.runs import SuiteRuns
from heldout.behaviour.compare.search import Search, aim_at
from heldout.behaviour.compare.showing import Showing, Shown
from heldout.behaviour.explorer import Explorer
from heldout.behaviour.habits import Habits
from heldout.behaviour.reading import Sources
from heldout.behaviour.recording import Seed, modules_in
from heldout.behaviour.runner import InputRunner, RunnerSetup, open_runner, open_second_runner
from heldout.behaviour.subjects import Place, Subject, SubjectCall, whole
from heldout.behaviour.variation import Variation
from heldout.deadline import BudgetSpent, Deadline
from heldout.log import log, stage
from heldout.mutation.options import Progress
from heldout.worker.behaviour.conditions import Span
from heldout.worker.behaviour.watch import ENVIRONMENT, WARNING

# The share that each stage gets of the time that is left when it begins. Showing has the rest.
_REPLAYING, _SEARCHING = 0.12, 0.8
_MOST_FAR_SEEDS = 400


@dataclass(frozen=True)
class Replayed:
    search: Search
    shown: Shown


@dataclass
class Replaying:
    sides: Sequence[Sources]
    changed: Sequence[Changed]
    runs: SuiteRuns

    @property
    def _paths(self) -> Sequence[str]:
        return self.runs.watching[HEAD].wanted

    def _places(self, side: int) -> frozenset[Place]:
        return frozenset().union(*(function.places(side) for function in self.changed))

    def _conditions(self, side: int) -> dict[str, list[Span]]:
        return {
            path: [span for each in self.changed if each.paths[side] == path for span in each.conditions(side)]
            for path in self._paths
        }

    def has_calls_of(self, function: Changed) -> bool:
        places = function.places(BASE) | function.places(HEAD)
        return any(not places.isdisjoint(seed.reaches) for seed in self._seeds)

    def run(self, chance: random.Random, deadline: Deadline, search_seconds: float, progress: Progress) -> Replayed:
        runs, seeds = self.runs, self._seeds
        subjects = list(
            dict.fromkeys(each for recording in (*runs.recordings, runs.new) for each in recording.subjects)
        )
        habits = Habits(subjects, self.sides[HEAD].file)
        variation = Variation(habits, chance, _may_show, watches_arguments=True, copies=True)
        with contextlib.ExitStack() as stack:
            search = self._open_search(stack, seeds, variation, deadline)
            explorer = search.explorer
            with stage("Replaying the recorded calls"):
                replayed = explorer.replay_recorded(seeds, deadline.share(_REPLAYING))
                unrecorded = self._unrecorded(subjects, variation)
                replayed += explorer.replay_recorded(unrecorded, deadline.share(_REPLAYING))
                asked = [(seed.calls, seed) for seed in runs.asked_seeds()]
                of_tests = explorer.replay(asked, watched=True, until=deadline.share(_REPLAYING))
                search.causes.ask(of_tests, runs.askers(), runs.new_on_base)
                search.note(replayed)
            aims = {aim_at(each, self.sides, replayed, search.causes): each for each in deadline.in_time(self.changed)}
            aims = {aim: function for aim, function in aims.items() if aim.seeds}
            with stage("Varying them"), contextlib.suppress(BudgetSpent):  # the search knows what it did not get to
                search.run(aims, deadline.share(_SEARCHING).within(search_seconds), progress)
            counts = len(seeds), len(replayed), search.inputs, len(search.found)
            log.debug("%d recorded scenarios, %d replayed, %d inputs, %d outlines of differences", *counts)
            with stage("Shrinking and repeating the differences"):
                return Replayed(search, Showing(search, deadline).differences())

    def _open_search(
        self, stack: contextlib.ExitStack, seeds: Sequence[Seed], variation: Variation, deadline: Deadline
    ) -> Search:
        modules, attributes = modules_in(seeds), self.sides[HEAD].attributes_in_tests()
        tolerated = ENVIRONMENT, WARNING  # both sides get the same environment, and a warning is no result

        def first(side: int) -> InputRunner:
            sources, conditions = self.sides[side], self._conditions(side)
            setup = RunnerSetup(
                sources.paths, modules, attributes, self._paths, tolerated, ordered=True, conditions=conditions
            )
            return stack.enter_context(open_runner(sources.project, setup, deadline))

        def second(side: int) -> InputRunner:
            setup = replace(runners[side].setup, traced=())
            return stack.enter_context(open_second_runner(self.sides[side].project, runners[side], setup))

        runners = list(map(first, SIDES))
        new_runners = functools.cache(lambda: list(map(second, SIDES)))
        return Search(Explorer(runners, variation, watched=False), Causes(self.changed), new_runners)

    @functools.cached_property
    def _seeds(self) -> list[Seed]:
        """The public part of each scenario that comes near the change, the nearest first, and then the shortest."""
        ranked: dict[object, tuple[tuple[int, ...], Seed]] = {}
        for side, recording in ((HEAD, self.runs.new), *reversed(list(enumerate(self.runs.recordings)))):
            places = self._places(side)
            for seed in recording.seeds:
                calls = whole(call for call in seed.calls if _may_show(call))
                is_near = not places.isdisjoint(seed.reaches)
                if calls and (seed.reaches or any(call.subject.path in (None, *self._paths) for call in calls)):
                    key = tuple(call.key for call in calls)
                    ranked.setdefault(
                        key,
                        (
                            (not (is_near and seed.test), not is_near, seed.inner, sum(map(len, key)) // 400),
                            replace(seed, calls=calls),
                        ),
                    )
        near = sum(not rank[1] for rank, _ in ranked.values())
        return [seed for _, seed in sorted(ranked.values(), key=lambda each: each[0])][: near + _MOST_FAR_SEEDS]

    def _unrecorded(self, subjects: Sequence[Subject], variation: Variation) -> list[Seed]:
        """A call of each changed public function that no test calls, where there is something to go by."""
        places = self._places(HEAD)
        uncalled = (
            each
            for each in subjects
            if (each.path, each.line) in places and not each.calls and not each.form.has_receiver
        )
        calls = filter(None, map(variation.first_call, uncalled))
        return [
            Seed((call,), frozenset({(call.subject.path or "", call.subject.line)}), inner=True)
            for call in calls
            if _may_show(call)
        ]


def _may_show(call: SubjectCall) -> bool:
    is_generated_repr = call.subject.attribute == "__repr__" and call.subject.path is None  # any new field changes it
    return call.is_in_interface and not is_generated_repr
