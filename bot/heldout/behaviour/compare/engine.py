"""From a change to its differences in behaviour: record, vary, replay on both sides, shrink, confirm."""

import contextlib
import functools
import random
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from heldout.behaviour.compare.causes import Causes
from heldout.behaviour.compare.changes import BASE, HEAD, SIDES, Changed, find_changes
from heldout.behaviour.compare.new_tests import Files, changed_tests, count_new_tests, judge_on_base
from heldout.behaviour.compare.search import Search, aim_at
from heldout.behaviour.compare.showing import Showing, Shown
from heldout.behaviour.explorer import NOT_IN_TIME, Explorer
from heldout.behaviour.habits import Habits
from heldout.behaviour.reading import Sources
from heldout.behaviour.recording import RecordedSuite, RecordingPlan, Seed, Subjects, modules_in, read_recording, record
from heldout.behaviour.runner import InputRunner, RunnerSetup, open_runner, open_second_runner
from heldout.behaviour.subjects import Place, Subject, SubjectCall, whole
from heldout.behaviour.suite import ChangedTestResults, ChangedTests
from heldout.behaviour.variation import Variation
from heldout.config import Config
from heldout.deadline import BudgetSpent, Deadline
from heldout.errors import MeasureError
from heldout.log import log, stage
from heldout.model.change import Change
from heldout.model.comparison import ChangedFunction, Compared, Comparison
from heldout.mutation.generate.changed import statements_of
from heldout.mutation.generate.scope import is_in_scope
from heldout.mutation.options import MutationOptions, Progress, no_progress
from heldout.project.project import Project
from heldout.sandbox.channel import Message
from heldout.worker.behaviour.conditions import Span
from heldout.worker.behaviour.watch import ENVIRONMENT, WARNING

# The share that each stage gets of the time that is left when it begins. Showing has the rest.
_RECORDING, _REPLAYING, _SEARCHING = 0.25, 0.12, 0.8
_UNSETTLED = "seemed to differ, but the time budget ran out before that could be confirmed"
_MOST_FAR_SEEDS = 400


def compare(
    base: Project,
    merged: Project,
    change: Change,
    config: Config,
    options: MutationOptions,
    progress: Progress = no_progress,
    *,
    paths: Sequence[str] = (),
    seed: int = 0,
) -> Compared:
    """Compare two versions within `config.compare.budget`. Raises MeasureError if they cannot be run in it.

    `paths` are files or folders, from the project's root, outside which changes are left out.
    """
    deadline, files = Deadline.after(config.compare.budget), change.within(merged.folder)

    def is_wanted(path: str | None) -> bool:
        named = path is not None and (not paths or any(PurePosixPath(path).is_relative_to(each) for each in paths))
        return named and is_in_scope(path or "", config.mutation)

    code = [(old, new) for old, new in files if is_wanted(new or old)]
    if not code:
        return Compared((), Comparison())
    pytest_args = (*config.mutation.pytest_args, *options.pytest_args)
    try:
        sides = [Sources(side, deadline=deadline) for side in (base, merged)]
        unread = [pair for pair in deadline.in_time(code) if not all(map(_parses, sides, pair))]
        changed = find_changes(sides, [pair for pair in code if pair not in unread])
        comparer = _Comparer(sides, changed, pytest_args, merged.workers(options.jobs), deadline, progress)
        found = comparer.run(files, random.Random(seed)) if changed else Compared((), Comparison())
    except BudgetSpent:
        raise MeasureError("Nothing was compared in the time that `compare.budget` gives.") from None
    left_out = tuple(
        ChangedFunction(path, PurePosixPath(path).name, 0, "cannot be parsed on both commits")
        for path in (new or old or "" for old, new in unread)
    )
    return replace(found, comparison=replace(found.comparison, functions=found.comparison.functions + left_out))


def _parses(side: Sources, path: str | None) -> bool:
    return path is None or statements_of(side.file(path).content) is not None


@dataclass
class _Comparer:
    sides: Sequence[Sources]
    changed: Sequence[Changed]
    pytest_args: Sequence[str]
    workers: int
    deadline: Deadline
    progress: Progress

    @functools.cached_property
    def _paths(self) -> list[str]:
        return sorted({path for function in self.changed for path in function.paths})

    def _places(self, side: int) -> frozenset[Place]:
        return frozenset().union(*(function.places(side) for function in self.changed))

    def _conditions(self, side: int) -> dict[str, list[Span]]:
        return {
            path: [span for each in self.changed if each.paths[side] == path for span in each.conditions(side)]
            for path in self._paths
        }

    def run(self, files: Files, chance: random.Random) -> Compared:
        tests = changed_tests(self.sides[BASE].project, self.sides[HEAD].project, files, self.deadline)
        recordings, on_base = self._record(files, tests)
        on_head, seeds = recordings[HEAD].judged, self._seeds(recordings)
        subjects = list(dict.fromkeys(each for recording in recordings for each in recording.subjects))
        habits = Habits(subjects, self.sides[HEAD].file)
        variation = Variation(habits, chance, _may_show, watches_arguments=True, copies=True)
        with contextlib.ExitStack() as stack:
            search = self._open_search(stack, seeds, variation)
            explorer = search.explorer
            with stage("Replaying the recorded calls"):
                replayed = explorer.replay_recorded(seeds, self.deadline.share(_REPLAYING))
                unrecorded = self._unrecorded(subjects, variation)
                replayed += explorer.replay_recorded(unrecorded, self.deadline.share(_REPLAYING))
                # A changed test asks for something unless it is seen to pass without the change.
                asking = on_head.passed - on_base.passed
                asked = [(seed.calls, seed) for seed in recordings[HEAD].seeds if seed.test in asking and seed.reaches]
                of_tests = explorer.replay(asked, watched=True, until=self.deadline.share(_REPLAYING))
                search.causes.ask(of_tests, asking, recordings[HEAD], on_base)
                search.note(replayed)
            aims = {
                aim_at(each, self.sides, replayed, search.causes): each for each in self.deadline.in_time(self.changed)
            }
            aims = {aim: function for aim, function in aims.items() if aim.seeds}
            with stage("Varying them"), contextlib.suppress(BudgetSpent):  # the search knows what it did not get to
                search.run(aims, self.deadline.share(_SEARCHING), self.progress)
            log.debug(
                "%d recorded scenarios, %d replayed, %d inputs, %d outlines of differences",
                len(seeds),
                len(replayed),
                search.inputs,
                len(search.found),
            )
            with stage("Shrinking and repeating the differences"):
                shown = Showing(search, self.deadline).differences()
        comparison = Comparison(
            functions=tuple(self._account(function, search, shown, recordings) for function in self.changed),
            inputs=search.inputs,
            new_tests=count_new_tests(tests, on_head, on_base),
            more=shown.more,
            whole_suite=all(each.judged.whole for each in recordings),
        )
        return Compared(shown.differences, comparison)

    def _open_search(self, stack: contextlib.ExitStack, seeds: Sequence[Seed], variation: Variation) -> Search:
        modules, attributes = modules_in(seeds), self.sides[HEAD].attributes_in_tests()
        tolerated = ENVIRONMENT, WARNING  # both sides get the same environment, and a warning is no result

        def first(side: int) -> InputRunner:
            sources, conditions = self.sides[side], self._conditions(side)
            setup = RunnerSetup(
                sources.paths, modules, attributes, self._paths, tolerated, ordered=True, conditions=conditions
            )
            return stack.enter_context(open_runner(sources.project, setup, self.deadline))

        def second(side: int) -> InputRunner:
            setup = replace(runners[side].setup, traced=())
            return stack.enter_context(open_second_runner(self.sides[side].project, runners[side], setup))

        runners = list(map(first, SIDES))
        new_runners = functools.cache(lambda: list(map(second, SIDES)))
        return Search(Explorer(runners, variation, watched=False), Causes(self.changed), new_runners)

    @stage("Recording the suite's calls")
    def _record(self, files: Files, tests: ChangedTests) -> tuple[list[RecordedSuite], ChangedTestResults]:
        """Record half of the suite on each side, and the edited files on both. Try the new tests on the base."""
        self.progress("Recording the suite's calls", 0, 0)
        share = _RECORDING / (1 if self.workers > 1 else 2)
        stems = (PurePosixPath(path.removesuffix("/__init__.py")).stem for path in self._paths)
        words = {
            word.strip("_") for word in (*stems, *(part for each in self.changed for part in each.name.split(".")))
        }
        edited = {path for pair in files for path in pair if path}

        def recording(side: int, changed: ChangedTests) -> Message:
            plan = RecordingPlan(changed, sorted(words), sorted(self._places(side)), side, sorted(edited))
            return record(self.sides[side], self._paths, self.pytest_args, plan, self.deadline, share)

        def on_base() -> tuple[ChangedTestResults, Message]:
            base, head = (side.project for side in self.sides)
            judged = judge_on_base(base, head, files, tests, self.pytest_args, self.deadline, share)
            with contextlib.suppress(MeasureError):  # the head's calls are enough to go on with
                return judged, recording(BASE, ChangedTests())
            return judged, {}

        with ThreadPoolExecutor(self.workers) as threads:
            on_head = threads.submit(recording, HEAD, tests)
            (judged, of_base), of_head = threads.submit(on_base).result(), on_head.result()
        known = Subjects()
        recordings = [
            read_recording(of_head, self.sides[HEAD], known),
            read_recording(of_base, self.sides[BASE], known),
        ][::-1]
        if not any(each.judged.ran for each in recordings):
            if not recordings[HEAD].judged.whole:
                raise BudgetSpent
            raise MeasureError("pytest ran no test, so there are no calls to compare.")
        return recordings, judged

    def _seeds(self, recordings: Sequence[RecordedSuite]) -> list[Seed]:
        """The public part of each scenario that comes near the change, the nearest first, and then the shortest."""
        ranked: dict[object, tuple[tuple[int, ...], Seed]] = {}
        for side in (HEAD, BASE):
            places = self._places(side)
            for seed in recordings[side].seeds:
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

    def _account(
        self, function: Changed, search: Search, shown: Shown, recordings: Sequence[RecordedSuite]
    ) -> ChangedFunction:
        path, inputs = function.paths[HEAD], search.causes.inputs[function]
        if function in shown.unsettled:
            return ChangedFunction(path, function.name, 0, _UNSETTLED)
        if function in search.unvaried and not any(
            (each.path, each.function) == (path, function.name) for each in shown.differences
        ):
            return ChangedFunction(path, function.name, 0, NOT_IN_TIME)
        if not inputs:
            return ChangedFunction(path, function.name, 0, _why_not(function, search.explorer, recordings))
        statements = (each for hunk in function.hunks for each in hunk.statements[HEAD])
        unreached = {
            each.lines[0]
            for each in statements
            if not any(search.causes.was_run(HEAD, (path, line)) for line in each.lines)
        }
        return ChangedFunction(path, function.name, inputs, None, tuple(sorted(unreached)))


def _may_show(call: SubjectCall) -> bool:
    is_generated_repr = call.subject.attribute == "__repr__" and call.subject.path is None  # any new field changes it
    return call.is_in_interface and not is_generated_repr


def _why_not(function: Changed, explorer: Explorer, recordings: Sequence[RecordedSuite]) -> str:
    if not function.is_function:
        return "has changed, but no recorded call is known to use it"
    if not function.definitions[BASE]:
        return "is new, and no call that also works on the base reaches it"
    if not function.definitions[HEAD]:
        return "was removed"
    places = function.places(HEAD) | function.places(BASE)
    reasons = [why for seed, why in explorer.left_alone.items() if not places.isdisjoint(seed.reaches)]
    if reasons:
        return max(sorted(reasons), key=reasons.count)
    around = tuple(function.around(side) for side in SIDES)
    if any(sample.reaches(around) and all(run.fits for run in sample.runs) for sample in explorer.seeds):
        return "was called, but no input reached its changed lines"
    if recordings[HEAD].judged.broken - recordings[BASE].judged.broken:
        return (
            "is not reached by a call that works on both commits, and the change keeps some tests from being imported"
        )
    if function.paths[BASE] != function.paths[HEAD]:
        return "has moved, and no call that works on both commits reaches it"
    if any(not places.isdisjoint(reached) for recording in recordings for reached in recording.reached.values()):
        return "is not reached by a public call that can be made again on both commits"
    return (
        "is not run by any test"
        if all(each.judged.whole for each in recordings)
        else "is not run by the tests that there was time for"
    )
