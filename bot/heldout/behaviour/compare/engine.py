"""From a change to its differences in behaviour, and an account of what was compared."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from heldout.behaviour.boundary.heirs import inherited_methods
from heldout.behaviour.boundary.session import Watching
from heldout.behaviour.compare.at_boundaries import AtBoundaries, compare_at_boundaries
from heldout.behaviour.compare.change_finder import find_changes
from heldout.behaviour.compare.changes import BASE, HEAD, SIDES, Changed
from heldout.behaviour.compare.new_tests import Files, changed_tests, count_new_tests
from heldout.behaviour.compare.replaying import Replayed, Replaying
from heldout.behaviour.compare.runs import SuiteRuns, TestsAt
from heldout.behaviour.explorer import NOT_IN_TIME
from heldout.behaviour.reading import Sources
from heldout.config import Config
from heldout.deadline import BudgetSpent, Deadline
from heldout.errors import MeasureError
from heldout.log import stage
from heldout.model.change import Change
from heldout.model.comparison import MOST_SHOWN, ChangedFunction, Compared, Comparison, Difference, Shift
from heldout.mutation.generate.changed import statements_of
from heldout.mutation.generate.scope import is_in_scope, unusable
from heldout.mutation.options import MutationOptions, Progress, no_progress
from heldout.project.migrations import is_migration
from heldout.project.project import Project

_BOUNDARIES = 0.85  # of the time that is left after the suite runs
_SEARCHING = 0.3  # of the whole budget, for varying replayed calls: more than that seldom finds more
_UNIMPORTED = "is not reached by a call that works on both commits, and the change keeps some tests from being imported"
_UNSETTLED = "seemed to differ, but the time budget ran out before that could be confirmed"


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
    tests_at: TestsAt = lambda path, lines: None,
) -> Compared:
    """Compare two versions within `config.compare.budget`. Raises MeasureError if they cannot be run in it.

    `paths` are files or folders, from the project's root, outside which changes are left out. Lines are the merge's.
    """
    deadline, files = Deadline.after(config.compare.budget), change.within(merged.folder)

    def is_wanted(path: str | None) -> bool:
        named = path is not None and (not paths or any(PurePosixPath(path).is_relative_to(each) for each in paths))
        if not (path and named and is_in_scope(path, config.mutation)):
            return False
        return bool(unusable(merged.root, path)) or not is_migration(path, (merged.root / path).read_bytes())

    code = [(old, new) for old, new in files if is_wanted(new or old)]
    if not code:
        return Compared((), Comparison())
    pytest_args = (*config.mutation.pytest_args, *options.pytest_args)
    try:
        sides = [Sources(side, deadline=deadline) for side in (base, merged)]
        unread = [pair for pair in deadline.in_time(code) if not all(map(_parses, sides, pair))]
        changed = find_changes(sides, [pair for pair in code if pair not in unread])
        found = Compared((), Comparison())
        if changed:
            progress("Watching the tests on both commits", 0, 0)
            runs = _suite_runs(sides, changed, files, pytest_args, tests_at, merged.workers(options.jobs), deadline)
            found = _compared(runs, config.compare.budget, random.Random(seed), deadline, progress)
    except BudgetSpent:
        raise MeasureError("Nothing was compared in the time that `compare.budget` gives.") from None
    left_out = tuple(
        ChangedFunction(path, PurePosixPath(path).name, 0, "cannot be parsed on both commits")
        for path in (new or old or "" for old, new in unread)
    )
    return replace(found, comparison=replace(found.comparison, functions=found.comparison.functions + left_out))


def _parses(side: Sources, path: str | None) -> bool:
    return path is None or statements_of(side.file(path).content) is not None


def _suite_runs(
    sides: Sequence[Sources],
    changed: Sequence[Changed],
    files: Files,
    pytest_args: Sequence[str],
    tests_at: TestsAt,
    workers: int,
    deadline: Deadline,
) -> SuiteRuns:
    wanted = sorted({path for function in changed for path in function.paths})
    is_blind = any(each.acts_at_import for each in changed)
    heirs = inherited_methods(changed, sides[HEAD])
    lines = [frozenset().union(*(each.around(side) for each in changed)) for side in SIDES]
    watching = [Watching(sides[side], wanted, lines[side], is_blind, heirs, pytest_args, deadline) for side in SIDES]
    tests = changed_tests(sides[BASE].project, sides[HEAD].project, files, deadline)
    return SuiteRuns(watching, changed, files, tests, tests_at, workers)


def _compared(
    runs: SuiteRuns, budget: float, chance: random.Random, deadline: Deadline, progress: Progress
) -> Compared:
    with runs:
        with stage("Watching the tests"):
            runs.run(deadline)
        if not any(each.judged.ran for each in (*runs.recordings, runs.new)):
            deadline.need_time()
            raise MeasureError("pytest ran no test, so there are no calls to compare.")
        replaying = Replaying([each.sources for each in runs.watching], runs.changed, runs)
        watched = compare_at_boundaries(runs, replaying.has_calls_of, deadline.share(_BOUNDARIES))
    try:
        replayed = replaying.run(chance, deadline, budget * _SEARCHING, progress)
    except BudgetSpent:
        if not watched.calls:
            raise
        replayed = None
    return _Account(runs, watched, replayed).compared()


@dataclass
class _Account:
    runs: SuiteRuns
    watched: AtBoundaries
    replayed: Replayed | None

    def compared(self) -> Compared:
        runs, replayed = self.runs, self.replayed
        unexplained, explained = ([each for each in self._differences if each.explained is it] for it in (False, True))
        comparison = Comparison(
            functions=tuple(map(self._function, runs.changed)),
            inputs=self.watched.calls + (replayed.search.inputs if replayed else 0),
            new_tests=count_new_tests(runs.tests, runs.new.judged, runs.new_on_base),
            more=len(unexplained[MOST_SHOWN:]) + (replayed.shown.more if replayed else 0),
            whole_suite=all(each.judged.whole for each in runs.recordings),
        )
        return Compared((*unexplained[:MOST_SHOWN], *explained[:MOST_SHOWN]), comparison)

    @property
    def _differences(self) -> list[Difference]:
        """One for each cause. A replayed one is shrunk and needs no test around it, but says less than a request."""
        outer = {(each.paths[HEAD], each.name) for each in self.watched.beyond_results}
        found = [*(self.replayed.shown.differences if self.replayed else ()), *self.watched.differences]
        found.sort(key=lambda each: (each.path, each.function) in outer and not each.test)
        causes: dict[object, Difference] = {}
        for each in sorted(found, key=lambda each: list(Shift).index(each.kind)):
            causes.setdefault((each.path, each.function, each.explained), each)
        return list(causes.values())

    def _function(self, function: Changed) -> ChangedFunction:
        path, watched, search = function.paths[HEAD], self.watched, self.replayed and self.replayed.search
        shown = [each for each in self._differences if (each.path, each.function) == (path, function.name)]
        is_unsettled = function in watched.unsettled or (self.replayed and function in self.replayed.shown.unsettled)
        if is_unsettled and all(each.explained for each in shown):
            return ChangedFunction(path, function.name, 0, _UNSETTLED)
        if search and function in search.unvaried and not shown and not self._is_at_a_boundary(function):
            return ChangedFunction(path, function.name, 0, NOT_IN_TIME)
        if not (inputs := watched.inputs[function] + (search.causes.inputs[function] if search else 0) or len(shown)):
            return ChangedFunction(path, function.name, 0, self._why_not(function))

        def was_run(line: int) -> bool:
            return (path, line) in watched.lines_run or bool(search and search.causes.was_run(HEAD, (path, line)))

        statements = (each for hunk in function.hunks for each in hunk.statements[HEAD])
        unreached = {each.lines[0] for each in statements if not any(map(was_run, each.lines))}
        return ChangedFunction(path, function.name, inputs, None, tuple(sorted(unreached)))

    def _is_at_a_boundary(self, function: Changed) -> bool:
        """Whether more was compared than the few results that its tests assert anyway."""
        return function in self.watched.beyond_results

    def _why_not(self, function: Changed) -> str:
        if not function.is_function:
            return "has changed, but no recorded call is known to use it"
        if not function.definitions[BASE]:
            return "is new, and no call that also works on the base reaches it"
        if not function.definitions[HEAD]:
            return "was removed"
        if not self.replayed:
            return NOT_IN_TIME
        explorer, runs = self.replayed.search.explorer, self.runs
        places = function.places(HEAD) | function.places(BASE)
        reasons = [why for seed, why in explorer.left_alone.items() if not places.isdisjoint(seed.reaches)]
        if reasons:
            return max(sorted(reasons), key=reasons.count)
        around = tuple(function.around(side) for side in SIDES)
        is_replayed = any(sample.reaches(around) and all(run.fits for run in sample.runs) for sample in explorer.seeds)
        if is_replayed or not around[HEAD].isdisjoint(self.watched.lines_run):
            return "was called, but no input reached its changed lines"
        if runs.recordings[HEAD].judged.broken - runs.recordings[BASE].judged.broken:
            return _UNIMPORTED
        if function.paths[BASE] != function.paths[HEAD]:
            return "has moved, and no call that works on both commits reaches it"
        if any(not around[side].isdisjoint(runs.reached(side)) for side in SIDES):
            return "is not reached by a public call that can be made again on both commits"
        is_whole = all(each.judged.whole for each in runs.recordings)
        return "is not run by any test" if is_whole else "is not run by the tests that there was time for"
