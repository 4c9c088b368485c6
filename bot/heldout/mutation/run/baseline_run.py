"""Taking the baseline: the runs with no mutant."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

from heldout.errors import MeasureError
from heldout.log import log, stage
from heldout.mutation.run.baseline import Baseline, Health, TestFacts
from heldout.mutation.run.plain import excuse_failures
from heldout.mutation.run.trials import COLLECTING, End, Recording, Stage, Trial, TrialResult
from heldout.mutation.run.worker import NONSENSE, MutationWorker
from heldout.project.django import django_advice
from heldout.sandbox.channel import Message, WorkerLost

_MOST_FATAL = 20
_REPEATS, _REPEAT_SECONDS = 20, 3.0


@dataclass(frozen=True)
class Selection:
    """Some tests, which are to stand for the whole suite."""

    includes: Callable[[str], bool]  # by key
    files: tuple[str, ...] | None  # that hold them all, from the project's root; None: not known


@stage("Public tests")
def take_baseline(worker: MutationWorker, only: Selection | None = None) -> Baseline:
    try:
        baseline = _collect(worker, may_be_empty=bool(only and only.files))
        if only:
            chosen = [test for test in baseline.tests if only.includes(test.key)]
            baseline.tests, baseline.is_partial = chosen, bool(only.files) or len(chosen) < len(baseline.tests)
        if not baseline.tests:
            return baseline
        worker.plan(baseline.plan())
        _take_in(baseline, _run_to_the_end(worker, baseline), len(worker.spec.targets))
        log.debug("%d tests ran with no mutant, in %.2f s", len(baseline.tests), baseline.seconds)
        if baseline.is_partial:
            return baseline
        _look_again_at_failures(worker, baseline)
        excuse_failures(worker, baseline)
    except (AttributeError, IndexError, KeyError, OverflowError, TypeError, ValueError):
        raise WorkerLost(NONSENSE) from None
    if not baseline.having(Health.PASSED, Health.FLAKY, Health.FAILED, Health.FATAL):
        raise MeasureError("Every test was skipped, so there is nothing to measure. Run pytest -rs to see why.")
    if Stage.HOT not in baseline.stages:
        log.debug("Slower: the collected suite cannot be forked, so trials start %s", baseline.stages[0])
    return baseline


def _collect(worker: MutationWorker, *, may_be_empty: bool) -> Baseline:
    try:
        return _collected(worker, worker.collection(), may_be_empty=may_be_empty)
    except MeasureError as error:
        if advice := worker.spec.usual_writes.advice():
            raise MeasureError(f"{error}{advice}") from None
        raise


def _collected(worker: MutationWorker, said: Message, *, may_be_empty: bool) -> Baseline:
    python = worker.spec.project.interpreter.executable
    if "problem" in said:
        what = "has no pytest" if said["problem"] == "no_pytest" else "has a pytest older than 7"
        raise MeasureError(f"{python} {what}. Install it there, or name the project's interpreter with --python.")
    errors = {str(nodeid): _cause(str(text)) for nodeid, text in said["collect_errors"].items()}
    is_empty = not (said["tests"] or may_be_empty)
    if errors and is_empty:
        nodeid, cause = next(iter(errors.items()))
        advice = django_advice(worker.spec.project.root, cause)
        raise MeasureError(f"pytest could not collect any test. {nodeid}: {cause}\n{advice}".strip())
    if is_empty:
        advice = "Add some, or say where they are: `-- PATH` after heldout's options."
        raise MeasureError(f"pytest found no tests. {django_advice(worker.spec.project.root) or advice}")
    baseline = Baseline(
        tests=[TestFacts(str(key), str(nodeid)) for key, nodeid in said["tests"]],
        stages=[stage for stage in Stage if said.get(stage, True)],
        collect_errors=errors,
        startup=float(said["seconds"]),
        tidy_first=bool(said["writes"]),
        one_at_a_time=bool(said["outside"]),
        chancy_collection=bool(said["chancy"]),
        judged_whole=bool(said["judged_whole"]),
        test_files={path.removeprefix(f"{worker.copy.root}/") for path in said["test_files"]},
        loaded=set(map(int, said["loaded"])),
        shaping=set(map(int, said["shaping"])),
        preload={Stage.COLD: list(said["imported"])},
        patterns=list(said["patterns"]),
        inputs=set(map(str, said["inputs"])),
    )
    baseline.at_import = baseline.add_arcs(said["arcs"])
    return baseline


def _cause(collect_error: str) -> str:
    lines = collect_error.splitlines()
    marked = [line[1:].strip() for line in lines if line.startswith("E ")]
    return " ".join(marked[-4:] or lines[-1:])


def _whole(worker: MutationWorker, baseline: Baseline, record: Recording) -> Trial:
    tests = tuple(number for number, test in enumerate(baseline.tests) if test.health is not Health.FATAL)
    watch = record is Recording.LINES and bool(worker.spec.targets)
    return Trial(baseline.stages[0], None, tests, record=record, watch=watch, each=worker.spec.patience)


def _run_to_the_end(worker: MutationWorker, baseline: Baseline) -> TrialResult:
    """A test that hangs or ends the process is a failing test, unless it only does so in a forked process."""
    for _ in range(_MOST_FATAL):
        trial = _whole(worker, baseline, Recording.LINES)
        outcome = worker.run(trial)
        if outcome.end is End.PASSED:
            return outcome
        if trial.stage is not Stage.FRESH:
            alone = replace(trial, stage=Stage.FRESH, tests=() if outcome.test == COLLECTING else (outcome.test,))
            if worker.run(alone).end is End.PASSED:
                log.debug("Slower: test %d of the suite hangs or crashes only in a fork", outcome.test + 1)
                baseline.stages = [Stage.FRESH]
                continue
        if outcome.test == COLLECTING:
            raise MeasureError("pytest collected the tests once and failed to a second time. Is the suite stable?")
        baseline.tests[outcome.test].health = Health.FATAL
        baseline.tests[outcome.test].error = "it hangs" if outcome.end is End.SLOW else "it ends the test process"
    raise MeasureError(f"More than {_MOST_FATAL} tests hang or end the test process. Run pytest to see why.")


def _take_in(baseline: Baseline, outcome: TrialResult, targets: int) -> None:
    start = ""  # the digest of shared state before the first test
    looks: list[int] = []  # the tests after which the state was looked at
    for note in outcome.notes:
        lines, tests = baseline.add_arcs(note.get("arcs", ())), 0
        if "start" in note:
            start = str(note["start"] or "")
            baseline.at_import |= lines
        elif "users" in note:
            tests, later = (_as_bits(note[key], len(baseline.tests)) for key in ("users", "later"))
            for line in lines:
                baseline.after_line[line] = baseline.after_line.get(line, 0) | later
        elif "test" in note:
            test, tests = baseline.tests[note["test"]], 1 << note["test"]
            test.health, test.seconds = Health(note["outcome"]), float(note["seconds"])
            test.error = str(note["error"])
            test.chancy, test.exclusive = bool(note["chancy"]), bool(note["outside"])
            test.state, test.path = str(note["state"] or ""), int(note["path"])
            test.remote = bool(note["remote"])
            looks += [note["test"]] * (note["state"] is not None)
            baseline.remote |= test.remote
            baseline.inputs.update(map(str, note["inputs"]))
            for target in note["reads"]:
                baseline.after_read.setdefault(target, (1 << len(baseline.tests)) - tests)
            for target in range(targets) if note["reaches_all"] else note["reads"]:
                baseline.by_file[target] = baseline.by_file.get(target, 0) | tests
        elif "imported" in note:
            baseline.preload = {
                Stage.HOT: note["imported"],
                Stage.COLD: baseline.preload[Stage.COLD] + note["imported"],
            }
            baseline.threads_end = bool(note["threads_end"])
            baseline.memory = int(note["memory"])
            baseline.modules = {str(name): str(path) for name, path in note["modules"].items()}
        for line in lines if tests else ():
            baseline.by_line[line] = baseline.by_line.get(line, 0) | tests
    _mark_stretches(baseline, start, looks)


def _mark_stretches(baseline: Baseline, start: str, looks: list[int]) -> None:
    before = start
    for earlier, last in pairwise([-1, *sorted({*looks, len(baseline.tests) - 1})]):
        stretch, tests = range(earlier + 1, last + 1), baseline.tests[earlier + 1 : last + 1]
        after = tests[-1].state
        writes = after != before or not before or any(test.remote for test in tests)
        for test in tests:
            test.stretch, test.writes = stretch, writes
        before = after


def _as_bits(tests: list[int], count: int) -> int:
    return sum(1 << number for number in set(tests) if 0 <= number < count)


def _outcomes(outcome: TrialResult) -> dict[int, bool]:
    return {note["test"]: note["outcome"] != "failed" for note in outcome.notes if "test" in note}


def _look_again_at_failures(worker: MutationWorker, baseline: Baseline) -> None:
    """Tell tests that fail from those that are flaky, and from those that only mind the worker's shortcuts."""
    failed = baseline.having(Health.FAILED)
    if not failed:
        return
    if worker.owns_servers:
        worker.restart()
    trial = _whole(worker, baseline, Recording.OUTCOMES)
    again = worker.run(replace(trial, stage=Stage.FRESH))
    in_suite = _outcomes(again)
    recovered = {number for number in failed if in_suite.get(number)}
    alone: dict[int, set[bool]] = {number: set() for number in failed}
    deadline = time.monotonic() + _REPEAT_SECONDS
    for repeat in range(_REPEATS):
        undecided = tuple(number for number in sorted(failed) if len(alone[number]) < 2)
        if not undecided or (repeat > 1 and time.monotonic() > deadline):
            break
        for number, passed in _outcomes(worker.run(replace(trial, tests=undecided))).items():
            alone[number].add(passed)
    for number, test in enumerate(baseline.tests):
        if len(alone.get(number, ())) == 2 or (test.health is Health.PASSED and in_suite.get(number) is False):
            test.health = Health.FLAKY
        elif number in recovered:
            test.health, test.chancy = Health.PASSED, True
            # Its trace ended where it failed.
            for target in range(len(worker.spec.targets)):
                baseline.by_file[target] = baseline.by_file.get(target, 0) | 1 << number
            if alone[number] == {False}:
                baseline.stages = [Stage.FRESH]
