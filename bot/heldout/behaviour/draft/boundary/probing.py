"""Running would-be cases as a check would run them, to learn what the code answers."""

import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from pydantic import TypeAdapter, ValidationError

from heldout.behaviour.boundary.respelling import Unwritable
from heldout.behaviour.boundary.traces import Boundary
from heldout.behaviour.draft.boundary.expectations import Seen
from heldout.behaviour.draft.boundary.files import Opening, PytestFile, into_files
from heldout.behaviour.draft.boundary.requests import Asked
from heldout.config.hidden import HiddenConfig
from heldout.deadline import Deadline
from heldout.hidden.cases.catalog import read_catalog
from heldout.hidden.results import CaseResult, Repeat
from heldout.hidden.run.all_files import run_cases
from heldout.hidden.run.prepared import prepare
from heldout.hidden.run.workers import Recording
from heldout.mutation.options import Progress
from heldout.project.project import Project

_SEEN = TypeAdapter(Seen)
_OBSERVER = "from _heldout_worker.hidden.observer import Observer"
_FILES_FOR_A_WORKER = 2


@dataclass(eq=False)
class Probe:
    """One request or command from a test's state, and the reads that follow it."""

    route: str
    opening: Opening
    steps: Sequence[Asked]
    words: Sequence[str]  # to look for in a page
    seen: defaultdict[int, list[Seen]] = field(default_factory=lambda: defaultdict(list))  # by step, from each run
    seconds: float | None = None
    failure: str | None = None

    @property
    def kind(self) -> Boundary:
        return self.opening.excerpt.call.original.kind

    def steady(self, step: int = 0) -> Seen | None:
        """Its answer, if every run gave one with the same outcome, and that is no crash."""
        runs = self.seen[step]
        is_steady = len({(run.outcome, run.sends_to_login) for run in runs}) == 1 and len(runs) == len(self.seen[0])
        return runs[0] if is_steady and not (runs[0].is_accident or self.failure) else None

    def variable(self, step: int) -> str:
        return "later" if step else "response" if self.kind is Boundary.REQUEST else "result"

    def lines(self, step: int) -> list[str]:
        asked = self.steps[step]
        lines = [*asked.first, f"{self.variable(step)} = {asked.source}"]
        return (
            ["capsys.readouterr()", *lines, "printed = capsys.readouterr().out"]
            if self.kind is Boundary.CALL
            else lines
        )

    @property
    def fixtures(self) -> list[str]:
        return [*self.steps[0].fixtures, *["capsys"] * (self.kind is Boundary.CALL)]


@dataclass
class Prober:
    project: Project
    policy: HiddenConfig
    workers: int
    progress: Progress
    start_seconds: float = 0  # of a file, before its first case ends

    @property
    def uses_asyncio(self) -> bool:
        return "pytest-asyncio" in self.policy.plugins

    def marks(self, opening: Opening) -> list[str]:
        """The one that an automatic mode would have added."""
        test = opening.excerpt.test
        is_async = type(test).__name__.startswith("Async") and not opening.excerpt.holder
        return ["pytest.mark.asyncio"] if is_async and self.uses_asyncio and not test.decorator_list else []

    def observe(self, title: str, probes: Sequence[Probe], deadline: Deadline, hash_seed: int = 0) -> None:
        """Run each once more."""
        cases = []
        for number, probe in enumerate(probes):
            try:
                cases.append(
                    probe.opening.case(
                        f"test_{number}", self.marks(probe.opening), _lines(number, probe), probe.fixtures
                    )
                )
            except Unwritable:
                probe.failure = "Its test's helpers give one name two meanings."
        parts = self.workers * (_FILES_FOR_A_WORKER if len(cases) > 500 else 1)
        files = into_files(cases, math.ceil(len(cases) / parts))
        ended: dict[str, float] = {}

        def note(answer: dict[str, Any]) -> None:
            ended[str(answer.get("case")).rpartition("::")[2].partition("[")[0]] = time.monotonic()
            with contextlib.suppress(ValidationError, LookupError, TypeError):
                for each in answer["observed"]:
                    probes[each["case"]].seen[each["step"]].append(_SEEN.validate_python(each["answer"]))

        texts = {f"test_{at}.py": file.render(uses_asyncio=self.uses_asyncio) for at, file in enumerate(files)}
        results = self.run(title, texts, deadline, hash_seed, Recording((), note))
        for result in results:
            if not result.passed:
                last = (
                    result.detail.partition("\nThis run had")[0].strip().rpartition("\n")[2].removeprefix("E ").strip()
                )
                probes[int(result.case.rpartition("_")[2])].failure = last or "It failed."
        self._time(probes, ended, files, {result.file: result.seconds for result in results})

    def _time(
        self, probes: Sequence[Probe], ended: Mapping[str, float], files: list[PytestFile], seconds: Mapping[str, float]
    ) -> None:
        for at, file in enumerate(files):
            order = sorted((case.name for case in file.cases if case.name in ended), key=ended.__getitem__)
            for earlier, name in pairwise(order):
                probes[int(name.rpartition("_")[2])].seconds = ended[name] - ended[earlier]
            if order and f"test_{at}.py" in seconds:
                self.start_seconds = seconds[f"test_{at}.py"] - (ended[order[-1]] - ended[order[0]])

    def run(
        self,
        title: str,
        files: Mapping[str, str],
        deadline: Deadline,
        hash_seed: int = 0,
        recording: Recording | None = None,
    ) -> Sequence[CaseResult]:
        if not files:
            return ()
        catalog = read_catalog({name: text.encode() for name, text in files.items()})
        return run_cases(
            self.project,
            prepare(catalog, self.policy, self.project, ""),
            repeat=Repeat(frozenset(case.id for case in catalog.cases), hash_seed, on_base=True),
            jobs=self.workers,
            progress=lambda done, total: self.progress(title, done, total),
            deadline=deadline,
            recording=recording,
        )


def _lines(number: int, probe: Probe) -> list[str]:
    def of_step(step: int) -> Iterator[str]:
        name = probe.variable(step)
        noting = {Boundary.REQUEST: f"response({name})", Boundary.CALL: f"output({name} or 0, printed)"}
        lines, asked = probe.lines(step), probe.steps[step]
        if not (step or probe.route.startswith("GET")) and probe.opening.excerpt.call.original.is_of_django:
            lines.insert(-1, "observer.before_a_write()")
        lines += [
            f"observer.{noting.get(probe.kind, f'result({name})')}",
            *[f"observer.check({asked.check})"] * bool(asked.check),
        ]
        yield f"with observer.step({step}):"
        yield from (f"    {line}" for line in lines)

    start = [_OBSERVER, f"observer = Observer({number}, {list(probe.words)!r}, locals())"]
    return [*start, *(line for step in range(len(probe.steps)) for line in of_step(step))]
