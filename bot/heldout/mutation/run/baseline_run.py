"""Taking the baseline: the runs with no mutant."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from heldout.deadline import NEVER, Deadline
from heldout.errors import MeasureError
from heldout.log import log, stage
from heldout.mutation.run.baseline import Baseline, Health, TestFacts
from heldout.mutation.run.plain import excuse_failures
from heldout.mutation.run.trials import End, Record, Trial, TrialResult
from heldout.mutation.run.worker import NONSENSE, MutationWorker
from heldout.project.django import django_advice
from heldout.sandbox.channel import Message, WorkerLost
from heldout.worker.mutation.setting import COLLECTED, FINISHING, NEW_PROCESS, STEPS_A_TEST

_MOST_FATAL = 20
_REPEATS, _REPEAT_SECONDS = 20, 3.0


@dataclass(frozen=True)
class Selection:
    """Some tests, which are to stand for the whole suite."""

    includes: Callable[[str], bool]  # by key
    files: tuple[str, ...] | None  # that hold them all, from the project's root; None: not known


@stage("Collecting tests")
def collect(worker: MutationWorker, only: Selection | None = None, *, may_be_empty: bool = False) -> Baseline:
    """The tests, none of which has run yet."""
    with _distrusting():
        baseline = _collect(worker, may_be_empty=may_be_empty or bool(only and only.files))
    if only:
        chosen = [test for test in baseline.tests if only.includes(test.key)]
        baseline.tests, baseline.is_partial = chosen, bool(only.files) or len(chosen) < len(baseline.tests)
    return baseline


@stage("Public tests")
def take_baseline(worker: MutationWorker, baseline: Baseline) -> Baseline:
    """Run the tests that were collected, and fill in what they do."""
    if not baseline.tests:
        return baseline
    with _distrusting():
        run_once(worker, baseline, leaves_pauses=bool(worker.spec.targets))
        log.debug("%d tests ran with no mutant, in %.2f s", len(baseline.tests), baseline.seconds)
        if baseline.is_partial:
            return baseline
        _look_again_at_failures(worker, baseline)
        excuse_failures(worker, baseline)
    if not baseline.having(Health.PASSED, Health.FLAKY, Health.FAILED, Health.FATAL):
        raise MeasureError("Every test was skipped, so there is nothing to measure. Run pytest -rs to see why.")
    return baseline


def run_once(
    worker: MutationWorker, baseline: Baseline, only: Collection[int] | None = None, *, leaves_pauses: bool = False
) -> None:
    """Run all the tests that were collected, or `only` some, and fill in what they do."""
    with _distrusting():
        _take_in(baseline, _run_to_the_end(worker, baseline, only, leaves_pauses), len(worker.spec.targets))


def run_apart(
    worker: MutationWorker, baseline: Baseline, tests: Iterable[int], deadline: Deadline = NEVER, **how: Any
) -> dict[int, str | None]:
    """Run some tests without the others, and give each one's failure. `how` are more fields of the trial."""
    trial = Trial(_before_the_tests(worker, baseline), only=tuple(tests), record=Record.OUTCOMES)
    with _distrusting():
        return _failures(worker.run(replace(trial, each=worker.spec.patience, **how), deadline))


def repeat_apart(worker: MutationWorker, baseline: Baseline, tests: Collection[int]) -> dict[int, set[bool]]:
    """Whether some tests pass without the others: each is repeated for a while, or until it has gone both ways."""
    seen: dict[int, set[bool]] = {number: set() for number in tests}
    deadline = Deadline.after(_REPEAT_SECONDS)
    for repeat in range(_REPEATS):
        undecided = [number for number in sorted(tests) if len(seen[number]) < 2]
        if not undecided or (repeat > 1 and deadline.is_over):
            break
        for number, failure in run_apart(worker, baseline, undecided).items():
            seen[number].add(failure is None)
    return seen


def leave_pauses(worker: MutationWorker, collected: Baseline) -> None:
    """Run the suite in another worker beside the baseline, so that it has pauses of its own when the mutants come."""
    worker.collection()
    if COLLECTED in worker.pauses and collected.tests:
        worker.plan(collected.plan())
        worker.run(Trial(COLLECTED, record=Record.OUTCOMES, leaves_pauses=True, each=worker.spec.patience))


@contextmanager
def _distrusting() -> Iterator[None]:
    try:
        yield
    except (AttributeError, IndexError, KeyError, OverflowError, TypeError, ValueError):
        raise WorkerLost(NONSENSE) from None


def _collect(worker: MutationWorker, *, may_be_empty: bool) -> Baseline:
    try:
        return _collected(worker, worker.collection(), may_be_empty=may_be_empty)
    except MeasureError as error:
        if advice := worker.spec.usual_writes.advice():
            raise MeasureError(f"{error}{advice}") from None
        raise


def _collected(worker: MutationWorker, said: Message, *, may_be_empty: bool) -> Baseline:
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
        tests=[
            TestFacts(str(key), str(id), file.removeprefix(f"{worker.copy.root}/")) for key, id, file in said["tests"]
        ],
        skipped_files={str(nodeid): str(why) for nodeid, why in said["skipped_files"].items()},
        deselected=set(map(str, said["deselected"])),
        collect_errors=errors,
        startup=float(said["seconds"]),
        shares=bool(said["shared"]),
        chancy_collection=bool(said["chancy"]),
        needs_coverage=bool(said["needs_coverage"]),
        test_files={path.removeprefix(f"{worker.copy.root}/") for path in said["test_files"]},
        shaping=set(map(int, said["shaping"])),
        preload=list(said["imported"]),
        patterns=list(said["patterns"]),
        inputs=set(map(str, said["inputs"])),
    )
    baseline.at_import = baseline.add_arcs(said["arcs"])
    return baseline


def _cause(collect_error: str) -> str:
    lines = collect_error.splitlines()
    marked = [line[1:].strip() for line in lines if line.startswith("E ")]
    return " ".join(marked[-4:] or lines[-1:])


def _before_the_tests(worker: MutationWorker, baseline: Baseline) -> int:
    """The last pause from which the whole suite can be run."""
    return max(step for step in worker.pauses if step <= min(COLLECTED, baseline.last_pause))


def _run_to_the_end(
    worker: MutationWorker, baseline: Baseline, only: Collection[int] | None, leaves_pauses: bool
) -> TrialResult:
    """A test that hangs or ends the process is a failing test, unless it only does so in a fork."""
    for _ in range(_MOST_FATAL):
        start = _before_the_tests(worker, baseline)
        left = set(range(len(baseline.tests)) if only is None else only) - baseline.having(Health.FATAL)
        if not left:
            return TrialResult(End.PASSED, FINISHING, [])
        trial = Trial(start, record=Record.LINES, leaves_pauses=leaves_pauses, each=worker.spec.patience)
        trial = replace(trial, only=None if only is None else tuple(left))
        worker.plan(baseline.plan())
        result = worker.run(trial)
        if result.end is End.PASSED:
            return result
        alone = Trial(NEW_PROCESS, only=(max(result.test, 0),), record=Record.OUTCOMES, each=trial.each)
        if start != NEW_PROCESS and worker.run(alone).end is End.PASSED:
            log.debug("Slower: the suite hangs or crashes only in a fork, so each trial is a new process")
            baseline.last_pause = NEW_PROCESS
        elif result.test < 0:
            raise MeasureError("pytest collected the tests once, and a second run broke off. Is the suite stable?")
        else:
            baseline.tests[result.test].health = Health.FATAL
            baseline.tests[result.test].error = "it hangs" if result.end is End.SLOW else "it ends the test process"
    raise MeasureError(f"More than {_MOST_FATAL} tests hang or end the test process. Run pytest to see why.")


def _take_in(baseline: Baseline, result: TrialResult, targets: int) -> None:
    for note in result.notes:
        if "at_import" in note:
            baseline.at_import |= baseline.add_arcs(note["at_import"])
        elif note.get("step", -1) >= 0:
            step = int(note["step"])
            bit = 1 << range(len(baseline.tests))[step // STEPS_A_TEST]
            baseline.steps.append((step, float(note["began"])))
            for line in baseline.add_arcs(note["arcs"]):
                baseline.first_step.setdefault(line, step)
                baseline.in_test[line] = baseline.in_test.get(line, 0) | bit
        elif "last_pause" in note:
            baseline.last_pause = min(baseline.last_pause, max(COLLECTED, int(note["last_pause"])))
        elif note.get("test", -1) >= 0:
            _take_in_test(baseline, note, targets)
        elif "imported" in note:
            baseline.preload += note["imported"]
            baseline.threads_end, baseline.memory = bool(note["threads_end"]), int(note["memory"])
            baseline.fails_as_a_whole = not (note["passed_whole"] or baseline.is_partial)
            baseline.modules = {str(name): str(path) for name, path in note["modules"].items()}


def _take_in_test(baseline: Baseline, note: Message, targets: int) -> None:
    test, bit = baseline.tests[note["test"]], 1 << note["test"]
    test.health, test.seconds = Health(note["outcome"]), float(note["seconds"])
    test.error, test.chancy = str(note["error"]), bool(note["chancy"])
    baseline.shares |= bool(note["shared"])
    baseline.remote |= bool(note["remote"])
    baseline.inputs.update(map(str, note["inputs"]))
    for line in baseline.add_arcs(note["arcs"]):
        baseline.by_line[line] = baseline.by_line.get(line, 0) | bit
    for target in range(targets) if note["reaches_all"] else note["reads"]:
        baseline.by_file[target] = baseline.by_file.get(target, 0) | bit


def _failures(result: TrialResult) -> dict[int, str | None]:
    ended = (note for note in result.notes if note.get("test", -1) >= 0)
    return {note["test"]: str(note["error"]) if note["outcome"] == "failed" else None for note in ended}


def _look_again_at_failures(worker: MutationWorker, baseline: Baseline) -> None:
    """Tell tests that fail from those that are flaky, and from those that only mind being forked or traced."""
    failed = baseline.having(Health.FAILED)
    if not failed:
        return
    if worker.owns_servers:
        worker.close()
    trial = Trial(NEW_PROCESS, record=Record.OUTCOMES, each=worker.spec.patience)
    in_suite = {number: failure is None for number, failure in _failures(worker.run(trial)).items()}
    recovered = {number for number in failed if in_suite.get(number)}
    alone = repeat_apart(worker, baseline, failed)
    for number, test in enumerate(baseline.tests):
        if len(alone.get(number, ())) == 2 or (test.health is Health.PASSED and in_suite.get(number) is False):
            test.health = Health.FLAKY
        elif number in recovered:
            test.health, test.chancy = Health.PASSED, True
            # Its trace ended where it failed.
            for target in range(len(worker.spec.targets)):
                baseline.by_file[target] = baseline.by_file.get(target, 0) | 1 << number
            if alone[number] == {False}:
                baseline.last_pause = NEW_PROCESS
