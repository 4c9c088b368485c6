"""The tests that pass on the base, and fail with the merge's product, again when they are repeated."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from heldout.errors import MeasureError
from heldout.mutation.run.baseline import Baseline, Health, TestFacts
from heldout.mutation.run.baseline_run import repeat_apart, run_once
from heldout.mutation.run.plain import excuse_failures
from heldout.mutation.run.public import PublicRun
from heldout.mutation.run.suite import Suite, collected
from heldout.mutation.run.worker import MutationWorker
from heldout.sandbox.channel import WorkerLost

_FAILS, _PASSES = (Health.FAILED, Health.FATAL), (Health.PASSED,)
_LAST_ERROR = re.compile(r"^  \| (?:E +)?([\w.]*(?:Error|Exception|Exit|Configured)\b.*)", re.MULTILINE)
_LACKS_A_PLUGIN = re.compile("unrecognized arguments|Missing required plugins|Error importing plugin")


@dataclass(frozen=True)
class BrokenOnMerge:
    test: TestFacts  # as the base collects it
    error: str
    lines: frozenset[tuple[int, int]]  # of the traced files, that it ran on the merge


@dataclass(frozen=True)
class Failures:
    broken: list[BrokenOnMerge]
    fail_on_both: int = 0


def holder_of(nodeid: str, holders: Collection[str]) -> str | None:
    """The file, folder or class among these that a test lies in."""
    return next((each for each in holders if each in ("", ".") or nodeid.startswith((f"{each}::", f"{each}/"))), None)


def find_failures(
    on_merge: Callable[[], MutationWorker], on_base: Callable[[], Suite], public: PublicRun, *, have_run: bool
) -> Failures:
    """If these very tests `have_run` in the change's own run, only those that did not pass there need to again.

    Each side is only started once it is needed. A test that the merge's product causes to be skipped has failed.
    """
    failing, unpassed = public.failing, {**public.skipped, **public.failing}
    if have_run and not (unpassed and _may_be_broken(on_base(), unpassed)):
        return Failures([], len(failing))
    merged = _collect(on_merge())
    tests = merged.baseline.tests
    chosen = [number for number, test in enumerate(tests) if test.nodeid in unpassed] if have_run else None
    run_once(merged.worker, merged.baseline, chosen)
    # One that needs the tests before it to fail has now passed, and was seen to fail twice already.
    for test in (test for test in tests if have_run and test.nodeid in failing and test.health not in _FAILS):
        test.health, test.error = Health.FAILED, failing[test.nodeid]
    if not (merged.baseline.having(*_FAILS) or merged.baseline.collect_errors or merged.baseline.skipped):
        return Failures([])
    base = on_base()
    twins = _twins(base.baseline, merged.baseline)
    errors = _errors(base.baseline, merged.baseline, twins)
    _run(base, errors)
    passing = errors.keys() & base.baseline.having(*_PASSES)
    # A test may need those before it. One that fails on all three versions in one way just fails.
    doubted = {
        number
        for number in errors.keys() - passing
        if (test := base.baseline.tests[number]).health in _FAILS
        and (test.nodeid not in failing or _gist(test.error) != _gist(errors[number]))
    }
    steady, need_order = _repeat(merged, {twins[number] for number in passing | doubted if number in twins})
    if len(errors) < len(base.baseline.tests) and (doubted or need_order):
        _renew(base)
        run_once(base.worker, base.baseline)
        passing = errors.keys() & base.baseline.having(*_PASSES)
    again = _collect_again(merged) if passing - twins.keys() else {}
    broken = [
        BrokenOnMerge(base.baseline.tests[number], errors[number], _lines(merged.baseline, twins.get(number)))
        for number in sorted(passing)
        if (
            twins[number] in steady
            if number in twins
            else holder_of(base.baseline.tests[number].nodeid, again) is not None
        )
    ]
    return Failures(broken, len(errors.keys() & base.baseline.having(*_FAILS)))


def _may_be_broken(base: Suite, failing: Mapping[str, str]) -> bool:
    """Whether any of these tests is the base's, and does not fail there in the same way."""
    tests = base.baseline.tests
    names = {
        n: test.nodeid if test.nodeid in failing else holder_of(test.nodeid, failing) for n, test in enumerate(tests)
    }
    errors = {number: failing[name] for number, name in names.items() if name is not None}
    _run(base, errors)
    return any(
        tests[number].health in _PASSES
        or (tests[number].health in _FAILS and error and _gist(error) != _gist(tests[number].error))
        for number, error in errors.items()
    )


def _collect(worker: MutationWorker) -> Suite:
    """A pytest that cannot start, as when `conftest.py` imports a name that is gone, fails every test."""
    try:
        return collected(worker)
    except WorkerLost as error:
        causes = _LAST_ERROR.findall(str(error))
        if not causes or _LACKS_A_PLUGIN.search(str(error)):
            said = " ".join(line.removeprefix("  | ") for line in str(error).splitlines()[1:][-4:])
            raise MeasureError(
                f"With the base's settings, pytest does not start on the merge. {said}".strip()
            ) from None
        return Suite(worker, Baseline(collect_errors={"": causes[-1]}))


def _collect_again(suite: Suite) -> dict[str, str]:
    suite.worker.close()
    return _uncollected(_collect(suite.worker).baseline)


def _uncollected(baseline: Baseline) -> dict[str, str]:
    return baseline.skipped_files | baseline.collect_errors


def _twins(base: Baseline, merged: Baseline) -> dict[int, int]:
    """Each test's number on the merge. Parameters that the product supplies may have other ids there."""
    by_id = {test.nodeid: number for number, test in enumerate(merged.tests)}
    known = {test.nodeid for test in base.tests}
    by_key = {test.key: number for number, test in enumerate(merged.tests) if test.nodeid not in known}
    found = {number: by_id.get(test.nodeid, by_key.get(test.key)) for number, test in enumerate(base.tests)}
    return {number: twin for number, twin in found.items() if twin is not None}


def _errors(base: Baseline, merged: Baseline, twins: dict[int, int]) -> dict[int, str]:
    errors, files = {}, _uncollected(merged)
    for number, test in enumerate(base.tests):
        if number in twins:
            if (twin := merged.tests[twins[number]]).health in _FAILS or twin.is_skipped:
                errors[number] = twin.error
        elif (holder := holder_of(test.nodeid, files)) is not None:
            errors[number] = files[holder]
    return errors


def _run(suite: Suite, tests: Collection[int]) -> None:
    if waiting := suite.baseline.having(Health.SKIPPED).intersection(tests):
        run_once(suite.worker, suite.baseline, waiting)


def _renew(suite: Suite) -> None:
    if suite.worker.owns_servers:
        suite.worker.close()


def _repeat(suite: Suite, tests: set[int]) -> tuple[set[int], bool]:
    """Those of the failed tests that fail steadily, and whether any does so only after the tests before it.

    The project's own pytest has the last word, in a new process.
    """
    baseline = suite.baseline
    if skipped := tests & baseline.having(Health.SKIPPED):
        _run(suite, skipped)
        tests = tests - baseline.having(*_PASSES)
    for number in baseline.having(Health.FAILED) - tests:
        baseline.tests[number].health = Health.SKIPPED
    if not (failed := baseline.having(Health.FAILED)):
        return tests, False
    _renew(suite)
    excuse_failures(suite.worker, baseline)
    alone = repeat_apart(suite.worker, baseline, [number for number in failed if not baseline.tests[number].excuse])
    unsteady = {number for number in failed if len(alone.get(number, (True, False))) == 2}
    return tests - unsteady, {True} in alone.values()


def _gist(error: str) -> str:
    """An error without what differs from one run to the next."""
    return re.sub(r"0x[0-9a-f]+|/\S+|\d{4,}", "", error.partition("\n")[0])


def _lines(baseline: Baseline, test: int | None) -> frozenset[tuple[int, int]]:
    return frozenset(line for line, tests in baseline.by_line.items() if test is not None and tests >> test & 1)
