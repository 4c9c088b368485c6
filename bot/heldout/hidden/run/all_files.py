"""Running a suite of hidden cases on one version of a project."""

import contextlib
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import takewhile

from heldout.deadline import NEVER, Deadline
from heldout.hidden.cases.catalog import Case
from heldout.hidden.results import CaseResult, Repeat
from heldout.hidden.run.data_file import run_calls
from heldout.hidden.run.pool import RunnerPool, thread_count
from heldout.hidden.run.prepared import PreparedCases
from heldout.hidden.run.provenance import Provenance
from heldout.hidden.run.pytest_file import run_pytest_file
from heldout.hidden.run.standby import FileSandboxes
from heldout.hidden.run.workers import CodeUnderTest, Recording
from heldout.project.copy import reusing_servers
from heldout.project.project import Project
from heldout.sandbox.channel import Cancelled

Part = Callable[[CodeUnderTest], Iterator[CaseResult]]  # runs one file
_REPEATED_APART = 4  # files
# Each thread costs a copy of the project. So in a large one the first works alone for a while, and may well finish.
_BYTES_FOR_A_SECOND_ALONE, _MOST_SECONDS_ALONE = 5 << 20, 3


def run_cases(
    project: Project,
    suite: PreparedCases,
    *,
    other: Project | None = None,
    only: Collection[str] | None = None,
    repeat: Repeat | None = None,
    files: Mapping[str, bytes] | None = None,
    jobs: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
    deadline: Deadline = NEVER,
    recording: Recording | None = None,
) -> tuple[CaseResult, ...]:
    """Each case's result, once. Raises `CannotStart` if the cases cannot be tried at all.

    `other` is the version that this one will be compared with, when the two share an environment.
    `only` holds ids of results, ids of cases or names of files. `files` are laid over the project: a mutant, say.
    A `repeat` runs the files that it is about as they ran before, with the same `only`.
    A file that the `deadline` cuts off has no results.
    """
    if repeat:
        suite = replace(suite, environment=replace(suite.environment, hash_seed=repeat.hash_seed))
    subject = subject_of(project, suite, other, files)
    subject = replace(subject, watch_outside=bool(repeat and repeat.watch_outside), recording=recording)
    parts = parts_of(suite, None if only is None else frozenset(only), repeat)
    wanted = [file for file in parts if not repeat or file in repeat.files]
    results: dict[str, list[CaseResult]] = {}
    all_taken, has_setup = threading.Event(), bool(suite.environment.config.setup)
    # A few failures are worth a sandbox each, so that none of them owes anything to sharing one. So is a file whose
    # servers are put back.
    is_shared = not has_setup and (repeat is None or len(wanted) > _REPEATED_APART)
    threads = min(thread_count(subject.project, jobs), len(wanted))
    alone = min(project.size / _BYTES_FOR_A_SECOND_ALONE, _MOST_SECONDS_ALONE) if is_shared and threads > 1 else 0

    def work(runner: FileSandboxes, waiting: Iterator[str]) -> None:
        all_taken.wait(0 if runner is runners[0] else alone)
        try:
            with contextlib.suppress(Cancelled), runner:
                for file in takewhile(lambda _: not subject.cancel.is_set(), waiting):
                    results[file] = _timed(parts[file], runner.for_file(is_pytest=file in suite.catalog.visible))
                    progress(len(results), len(wanted))
        finally:
            all_taken.set()

    with reusing_servers(subject.project, is_tidy=True) as served, deadline.setting(subject.cancel):
        runners = [FileSandboxes(replace(subject, project=served), is_shared=is_shared) for _ in range(threads)]
        with RunnerPool(runners, subject.cancel) as pool:
            progress(0, len(wanted))
            pool.share(wanted, work)
    return tuple(result for file in parts for result in results.get(file, ()))


def _timed(part: Part, subject: CodeUnderTest) -> list[CaseResult]:
    began = time.monotonic()
    results = list(part(subject))
    seconds, seed = time.monotonic() - began, subject.project.environment.hash_seed
    note = f"\nThis run had PYTHONHASHSEED={seed}." if seed else ""
    return [replace(each, seconds=seconds, detail=each.detail + ("" if each.passed else note)) for each in results]


def subject_of(
    project: Project, suite: PreparedCases, other: Project | None = None, files: Mapping[str, bytes] | None = None
) -> CodeUnderTest:
    provenance = Provenance(project, suite.product_paths, files or {}, suite.base_names.base)
    provenance.check_files({name for case in suite.catalog.cases if case.entry for name in case.entry.run_as_main})
    return CodeUnderTest.of(replace(project, environment=suite.environment), suite.product_paths, other, provenance)


def parts_of(suite: PreparedCases, only: frozenset[str] | None, repeat: Repeat | None) -> dict[str, Part]:
    """Split the run by file."""

    def chosen(result: str, case: str) -> bool:
        return only is None or not only.isdisjoint((result, case, case.partition("::")[0]))

    files = suite.catalog.files.keys() if only is None else {name.partition("::")[0] for name in only}
    parts: dict[str, Part] = {
        file: partial(run_pytest_file, suite=suite, file=file, chosen=chosen, repeat=repeat)
        for file in suite.catalog.visible
        if file in files
    }
    by_file: dict[str, list[Case]] = {}
    for case in suite.catalog.cases:
        if case.entry and case.file in files and chosen(case.id, case.id):
            by_file.setdefault(case.file, []).append(case)
    for file, calls in by_file.items():
        while repeat and calls and calls[-1].id not in repeat.ids:  # what comes after a case cannot bear on it
            calls.pop()
        parts[file] = partial(run_calls, suite=suite, cases=calls, repeat=repeat)
    return parts
