"""Running one file of hidden pytest cases, in a copy of the project that holds no other."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from heldout.deadline import Deadline
from heldout.hidden.cases.intent import Intent
from heldout.hidden.cases.pytest_cases import Source
from heldout.hidden.results import CaseResult, Kind, Label, Outcome, Repeat
from heldout.hidden.run.obstacles import diagnosed
from heldout.hidden.run.prepared import PreparedCases
from heldout.hidden.run.timeouts import CaseTimeouts
from heldout.hidden.run.workers import IMPORT_SECONDS, CodeUnderTest, HiddenWorker, cases_folder, reported
from heldout.project.copy import ProjectCopy
from heldout.sandbox.channel import WorkerLost
from heldout.worker import WorkerModule

Answer = dict[str, Any]
MAX_COLLECTED = 100_000
_CONFIG = "pytest.ini"
_OPTIONS = ("-p", "no:cacheprovider", "-q", "--tb=short", "--show-capture=no", "--color=no", "--capture=sys")


def run_pytest_file(
    subject: CodeUnderTest, suite: PreparedCases, file: str, chosen: Callable[[str, str], bool], repeat: Repeat | None
) -> Generator[CaseResult, None, None]:
    """Run the tests that `chosen` picks by result id and case id. After a crash or a hang, a new process goes on."""
    files = {_CONFIG: b"[pytest]\n", **{path: suite.catalog.files[path] for path in suite.catalog.visible[file]}}
    assert subject.provenance
    run = _FileRun(suite, file, chosen, CaseTimeouts(repeat), subject.provenance.packages, repeat)
    with subject.copy(files, suite.fixtures) as copy:
        while run.pending is None or run.pending:
            with subject.worker(copy, WorkerModule.HIDDEN_PYTEST, **_plan(subject, copy, suite, file)) as worker:
                yield from run.attempt(worker)


def _plan(subject: CodeUnderTest, copy: ProjectCopy, suite: PreparedCases, file: str) -> dict[str, Any]:
    cases = cases_folder(copy)
    places = ["-c", str(cases / _CONFIG), f"--rootdir={cases}", f"--confcutdir={cases}", str(cases / file)]
    config = suite.environment.config
    if config.setup and not config.ports and "pytest-django" in suite.policy.plugins:
        places.append("--reuse-db")  # one that `setup` has migrated
    return {
        "first": [cases],
        "helpers": [copy.root / path for path in suite.helper_paths],
        "arguments": [*_OPTIONS, *subject.pytest_options, *places],
        "plugins": suite.policy.plugins,
        "fixtures": [
            *(f"{copy.root / folder}/" for folder in suite.fixtures.folders),
            *(str(copy.root / file) for file in suite.fixtures.conftests),
        ],
        "conftests": [str(copy.root / path) for path in suite.fixtures.conftests_for(file)],
    }


@dataclass
class _FileRun:
    suite: PreparedCases
    file: str
    chosen: Callable[[str, str], bool]
    timeouts: CaseTimeouts
    product: frozenset[str]  # its top-level packages
    repeat: Repeat | None
    pending: dict[str, Label] | None = None  # by name in the file; None until the first collection

    def __post_init__(self) -> None:
        self._listed = {case.id: case.label for case in self.suite.catalog.cases if case.file == self.file}

    def attempt(self, worker: HiddenWorker) -> Iterator[CaseResult]:
        collected, error = self._collect(worker)
        if self.pending is None:
            self.pending = {name: label for name, label in collected.items() if self.chosen(*self._ids(name))}
            self._end_with_the_last_repeated(self.pending)
            yield from self._not_collected({self._ids(name)[1] for name in collected}, error)
        for name in [name for name in self.pending if name not in collected]:
            yield self._result(name, error or _answer(Outcome.MISSING, "pytest did not collect it a second time."))

        names = list(self.pending)
        for index, name in enumerate(names):
            seconds = self.timeouts.seconds(self._ids(name)[0], self.suite.policy.timeout)
            deadline, set_up = Deadline.after(seconds), False
            try:
                answer = worker.receive(seconds) if index else worker.ask({"run": names}, seconds)
                while "set_up" in answer:  # more than once under a plugin that reruns tests
                    set_up = True
                    answer = worker.receive(deadline.left)
                if answer.get("case") != name:
                    raise WorkerLost
            except WorkerLost as lost:
                outcome, detail = worker.lost(lost, seconds)
                result = self._result(name, _answer(outcome, detail) | ({} if set_up else {"cause": "fixture"}))
                yield replace(result, hurried=outcome is Outcome.TIMED_OUT and seconds < self.suite.policy.timeout)
                return
            yield self._result(name, answer)

    def _end_with_the_last_repeated(self, pending: dict[str, Label]) -> None:
        """What comes after a case cannot bear on it."""
        wanted = {id.partition("[")[0] for id in self.repeat.ids} if self.repeat else set()
        if any(self._ids(name)[1] in wanted for name in pending):
            while self._ids(next(reversed(pending)))[1] not in wanted:
                pending.popitem()

    def _collect(self, worker: HiddenWorker) -> tuple[dict[str, Label], Answer | None]:
        seconds = self.suite.policy.timeout + IMPORT_SECONDS
        try:
            answer = worker.receive(seconds)
            collected = {name: self._label(name, marks) for name, marks in answer["collected"][:MAX_COLLECTED]}
            return collected, dict(answer["error"]) if answer["error"] else None
        except WorkerLost as lost:
            return {}, _answer(Outcome.NOT_STARTED, worker.lost(lost, seconds)[1])
        except (LookupError, TypeError, ValueError, AttributeError):
            return {}, _answer(*reported(None))

    def _not_collected(self, found: set[str], error: Answer | None) -> Iterator[CaseResult]:
        """Results for the tests not found. One that a sound collection passes over counts only if tied to an issue."""
        listed = self._listed or ({self.file: Label()} if error and not found else {})
        for case, label in listed.items():
            if case not in found and (error or label.issue) and self.chosen(case, case):
                outcome, detail = reported(error or _answer(Outcome.MISSING, "pytest did not collect it."))
                outcome = Outcome.MISSING if outcome is Outcome.PASSED else outcome
                result = CaseResult(case, case, Kind.PYTEST, outcome, label, detail, collected=False)
                yield self._diagnosed(result, error)

    def _ids(self, name: str) -> tuple[str, str]:
        return f"{self.file}::{name}", f"{self.file}::{name.partition('[')[0]}"

    def _label(self, name: str, marks: dict[str, Any]) -> Label:
        """A result's label. A parameter may have its own, but the worker only picks among the maintainers' marks."""
        listed = self._listed.get(self._ids(name)[1], Label())
        values = {}
        for key in (part.name for part in fields(Label)):
            written = (getattr(label, key) for label in self.suite.catalog.labels)
            picked = next((value for value in written if value is not None and value == marks.get(key)), None)
            values[key] = picked or getattr(listed, key)
        return Label(**values)

    def _result(self, name: str, answer: Answer) -> CaseResult:
        assert self.pending is not None
        (id, case), (outcome, detail) = self._ids(name), reported(answer)
        self.timeouts.note(id, outcome)
        result = CaseResult(id, case, Kind.PYTEST, outcome, self.pending.pop(name), detail)
        if answer.get("no_parameters") is True and not result.passed:
            result = replace(result, collected=False)
        return self._diagnosed(result, answer)

    def _diagnosed(self, result: CaseResult, answer: Answer | None) -> CaseResult:
        if result.passed:
            return result
        said = answer or {}
        result = replace(result, raised=said.get("raised") is True, in_fixture=said.get("in_fixture") is True)
        return diagnosed(result, answer, self.suite.base_names, lambda: self._intent)

    @cached_property
    def _intent(self) -> Intent:
        files, visible = self.suite.catalog.files, self.suite.catalog.visible[self.file]
        sources = {path: Source.parse(path, files[path]) for path in visible if path.endswith(".py")}
        return Intent.of_file(sources[self.file], sources.values(), self.product)


def _answer(outcome: Outcome, detail: str) -> Answer:
    """An answer in place of one that the worker did not give."""
    return {"outcome": outcome, "detail": detail}
