"""Runs of the project's own pytest, with its own options and plugins, and the tests that end differently there."""

import re
from collections.abc import Collection
from dataclasses import replace

from heldout.deadline import NEVER, Deadline
from heldout.mutation.run.baseline import Baseline, Health
from heldout.mutation.run.trials import End, Record, Trial, TrialResult
from heldout.mutation.run.worker import MutationWorker
from heldout.sandbox.isolation import Isolation
from heldout.worker.mutation.setting import NEW_PROCESS

_NO_NETWORK = re.compile(r"Network is unreachable|failure in name resolution|Name or service not known")


def plain_trial(baseline: Baseline) -> Trial:
    """The whole suite. Its limits are loose, since it may measure coverage or start processes, as no other does."""
    slowest = max(baseline.startup, *(test.seconds for test in baseline.tests))
    return Trial(NEW_PROCESS, each=15 + 15 * slowest, total=60 + 20 * baseline.seconds, is_plain=True)


def run_plainly(
    worker: MutationWorker, baseline: Baseline, odd: Collection[int], deadline: Deadline = NEVER
) -> TrialResult | None:
    """Take in how the project's own pytest ends each test. None: it does not pass the `odd` ones either."""
    whole = replace(plain_trial(baseline), record=Record.OUTCOMES)
    worker.plan(baseline.plan())
    # Alone first, which is quick. Most of them just fail, or are skipped, there too.
    if odd and worker.run(replace(whole, only=tuple(odd)), deadline).listed("passed").isdisjoint(odd):
        return None
    if worker.owns_servers:
        worker.close()
    result = worker.run(whole, deadline)
    if result.lists_outcomes:
        _take_in(baseline, result)
    return result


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
    if failing:
        run_plainly(worker, baseline, failing)


def _take_in(baseline: Baseline, control: TrialResult) -> None:
    failed = control.listed("failed")
    baseline.fails_as_a_whole |= control.end is End.FAILED
    for number in failed & baseline.having(Health.PASSED, Health.SKIPPED):
        baseline.tests[number].excuse = "failed in a run of the project's own pytest, though not under heldout"
    for number in control.listed("passed") & baseline.having(Health.FAILED, Health.SKIPPED):
        test = baseline.tests[number]
        what = "fails" if test.health is Health.FAILED else "is skipped"
        test.passes_plainly = True
        test.excuse = f"{what} only under heldout, which records lines and switches off xdist, coverage and shuffling"
