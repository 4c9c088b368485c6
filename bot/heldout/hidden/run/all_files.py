"""Running a suite of hidden cases on one version of a project."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed

from heldout.hidden.cases.catalog import Case
from heldout.hidden.results import CaseResult
from heldout.hidden.run.data_file import run_calls
from heldout.hidden.run.patience import Repeat
from heldout.hidden.run.prepared import PreparedCases
from heldout.hidden.run.provenance import Provenance
from heldout.hidden.run.pytest_file import run_pytest_file
from heldout.hidden.run.workers import CodeUnderTest
from heldout.project.project import Project
from heldout.sandbox.channel import Cancelled
from heldout.sandbox.process import usable_cores

Part = Iterator[CaseResult]  # one file's results; nothing runs until the first is asked for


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
) -> tuple[CaseResult, ...]:
    """Each case's result, once. Raises `CannotStart` if the cases cannot be tried at all.

    `other` is the version that this one will be compared with, when the two share an environment.
    `only` holds ids of results, ids of cases or names of files. `files` are laid over the project: a mutant, say.
    A `repeat` runs the files that it is about as they ran before, with the same `only`.
    """
    provenance = Provenance(project, suite.product_paths, files or {}, suite.base_names.base)
    provenance.check_files()
    subject = CodeUnderTest.of(project, suite.product_paths, other, provenance)
    jobs = jobs or usable_cores()
    parts = _parts(subject, suite, None if only is None else frozenset(only), repeat)

    def run(part: Part) -> list[CaseResult]:
        with contextlib.suppress(Cancelled):
            return [] if subject.cancel.is_set() else list(part)
        return []

    with ThreadPoolExecutor(jobs) as pool:
        try:
            futures = [pool.submit(run, part) for part in parts]
            progress(0, len(parts))
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                progress(done, len(parts))
        finally:
            subject.cancel.set()  # after an error or Ctrl-C, the other threads must not see their cases out
    return tuple(result for future in futures for result in future.result())


def _parts(
    subject: CodeUnderTest, suite: PreparedCases, only: frozenset[str] | None, repeat: Repeat | None
) -> list[Part]:
    """Split the run by file. A file shares nothing with another, so adding or retiring one changes no other result."""

    def chosen(result: str, case: str) -> bool:
        return only is None or not only.isdisjoint((result, case, case.partition("::")[0]))

    wanted = repeat.ids if repeat else only
    files = suite.catalog.files.keys() if wanted is None else {name.partition("::")[0] for name in wanted}
    parts = [run_pytest_file(subject, suite, file, chosen, repeat) for file in suite.catalog.visible if file in files]
    by_file: dict[str, list[Case]] = {}
    for case in suite.catalog.cases:
        if case.entry and case.file in files and chosen(case.id, case.id):
            by_file.setdefault(case.file, []).append(case)
    for calls in by_file.values():
        while repeat and calls and calls[-1].id not in repeat.ids:  # what comes after a case cannot bear on it
            calls.pop()
        parts.append(run_calls(subject, suite, calls, repeat))
    return parts
