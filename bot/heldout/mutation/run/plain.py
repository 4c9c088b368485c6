"""Runs of the project's own pytest, with none of heldout's shortcuts, and the tests that mind those shortcuts."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from heldout.mutation.run.baseline import Baseline, Health
from heldout.mutation.run.trials import Edit, End, Recording, Stage, Trial, TrialResult
from heldout.mutation.run.worker import MutationWorker
from heldout.sandbox.isolation import Isolation

_NO_NETWORK = re.compile(r"Network is unreachable|failure in name resolution|Name or service not known")


def plain_trial(baseline: Baseline, edits: Iterable[Edit], tolerated: Collection[int]) -> Trial:
    """The whole suite. Its limits are loose, since it may measure coverage or start processes, as no trial does."""
    slowest = max(baseline.startup, *(test.seconds for test in baseline.tests))
    return Trial(
        Stage.FRESH,
        None,
        None,
        tolerated=frozenset(tolerated),
        slack=15 + 10 * slowest,
        total=60 + 20 * baseline.seconds,
        plain=tuple(edits),
    )


def plain_control(baseline: Baseline, tests: Iterable[int] | None = None) -> Trial:
    """A run with no mutant, that goes on after a failure."""
    chosen = None if tests is None else tuple(sorted(tests))
    return replace(plain_trial(baseline, (), ()), tests=chosen, record=Recording.OUTCOMES)


def excuse_failures(worker: MutationWorker, baseline: Baseline) -> None:
    """Mark the failing tests that the sandbox stops, and those that pass under the project's own pytest."""
    failing = baseline.having(Health.FAILED)
    names = [*baseline.collect_errors, *baseline.names(baseline.having(Health.FAILED, Health.FATAL))]
    baseline.blocked = worker.spec.usual_writes.blame(names)
    sandboxed = worker.spec.project.isolation is Isolation.SANDBOX
    for test in (baseline.tests[number] for number in failing):
        write = baseline.blocked.get(test.nodeid)
        # The fault may be the code's own if the error was swallowed, or if a folder is missing in the sandbox.
        if write and write.is_fatal and (not sandboxed or "Read-only file system" in test.error):
            test.excuse = write.explanation
        elif sandboxed and _NO_NETWORK.search(test.error):
            test.excuse = "fails in heldout's sandbox, which has no network"
    failing = frozenset(number for number in failing if not baseline.tests[number].excuse)
    if not failing:
        return
    worker.plan(baseline.plan())
    # Alone first, which is quick. Most of them just fail.
    if worker.run(plain_control(baseline, failing)).listed("passed") & failing:
        if worker.owns_servers:
            worker.restart()
        note_control(baseline, worker.run(plain_control(baseline)))


def note_control(baseline: Baseline, control: TrialResult) -> None:
    """Take in where the project's own pytest, with no mutant, disagrees with the baseline."""
    failed = control.listed("failed")
    baseline.fails_as_a_whole = control.end is End.FAILED and not (failed or baseline.collect_errors)
    for number in failed & baseline.having(Health.PASSED, Health.SKIPPED):
        baseline.tests[number].excuse = "failed in a run of the project's own pytest, though not under heldout"
    for number in control.listed("passed") & baseline.having(Health.FAILED, Health.SKIPPED):
        test = baseline.tests[number]
        what = "fails" if test.health is Health.FAILED else "is skipped"
        test.passes_plainly = True
        test.excuse = f"{what} only under heldout, which records lines and switches off xdist, coverage and shuffling"
