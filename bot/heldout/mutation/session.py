"""One version of a project on the benches: its survey, its mutants and their verdicts."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath

from heldout.config.mutation import MutationConfig
from heldout.execution.project import Project
from heldout.execution.sandbox import Isolation
from heldout.execution.workshop import Workshop, open_workshop
from heldout.model.mutants import Mutant, MutantStatus
from heldout.mutation.baseline import take_survey
from heldout.mutation.candidate import Candidate, FileCatalogue, Judgement
from heldout.mutation.judge import without_a_run
from heldout.mutation.knowledge import Knowledge
from heldout.mutation.memory import Memory
from heldout.mutation.options import MutationOptions, Progress
from heldout.mutation.schedule import judge_all
from heldout.mutation.scope import Target
from heldout.mutation.survey import Health, Survey
from heldout.mutation.unread import find_unread

_TESTS_LISTED = 10
_OUT_OF_TIME = Judgement(MutantStatus.NOT_RUN, reason="the time budget was spent")


class Session:
    def __init__(
        self, project: Project, workshop: Workshop, config: MutationConfig, options: MutationOptions, memory: Memory
    ) -> None:
        self.root = workshop.root
        self._project, self._stations, self._memory = project, workshop.stations, memory
        self._config, self._options = config, options
        # The suite runs while the mutants are made.
        self._survey = self._stations[0].submit(take_survey)

    @property
    def survey(self) -> Survey:
        return self._survey.result()

    @cached_property
    def knowledge(self) -> Knowledge:
        self._memory.begin(self.survey)
        return Knowledge(self.survey, set(self.survey.having(Health.FLAKY)) | self._memory.flaky(self.survey))

    def catalogue(
        self, targets: Sequence[Target], earlier: Callable[[str], bytes | None] | None = None
    ) -> list[FileCatalogue]:
        """`earlier` reads a file as it was before the change."""
        if not targets:
            return []
        with _collector_paused():
            from heldout.mutation.catalogue import Cataloguer, with_unique_ids

        bench = self._stations[-1].started()
        cataloguer = Cataloguer(self.root, self._config, bench.check, self._options.exhaustive, earlier)
        files = []
        for target in targets:
            with _collector_paused():
                files.append(cataloguer.catalogue(bench.spec.targets.index(target.path), target))
        with_unique_ids(files)
        return files

    def judge(self, candidates: Sequence[Candidate], seconds: float, progress: Progress) -> list[Mutant]:
        """The same mutants, with their verdicts."""
        survey, known = self.survey, self.knowledge
        deadline = time.monotonic() + seconds
        runnable = [each for each in candidates if each.mutant.status is not MutantStatus.IGNORED]
        judged = {each.mutant.id: free for each in runnable if (free := without_a_run(each, known))}
        judged |= self._memory.judgements(survey, runnable) | self._shadowed(runnable)
        alone = survey.one_at_a_time and self._project.isolation is not Isolation.SANDBOX
        known.unread = find_unread(self.root, runnable, survey)
        flaky = None
        # A test that turns out to be flaky loses the kills that it has already made.
        while flaky != known.flaky:
            flaky = set(known.flaky)
            judged = {name: judgement for name, judgement in judged.items() if judgement.killer not in flaky}
            waiting = [each for each in runnable if each.mutant.id not in judged]
            for candidate, judgement in judge_all(self._stations[: 1 if alone else None], known, waiting, deadline):
                judged[candidate.mutant.id] = judgement
                self._memory.keep(survey, candidate, judgement)
                progress("Running mutants", len(judged), len(runnable))
            self._memory.keep_flaky(survey, known.flaky)
        return [self._with_verdict(each, judged.get(each.mutant.id, _OUT_OF_TIME)) for each in candidates]

    def _with_verdict(self, candidate: Candidate, judgement: Judgement) -> Mutant:
        if candidate.mutant.status is MutantStatus.IGNORED:
            return candidate.mutant
        names: tuple[str, ...] = ()
        if judgement.status is MutantStatus.SURVIVED:
            running = self.knowledge.usable(self.survey.running(candidate.edit.target, candidate.lines))
            names = tuple(self.survey.tests[test].nodeid for test in islice(running, _TESTS_LISTED))
        return replace(candidate.mutant, status=judgement.status, reason=judgement.reason, tests=names)

    def _shadowed(self, candidates: Sequence[Candidate]) -> dict[str, Judgement]:
        copies = {path: self.other_copy(path) for path in {each.mutant.path for each in candidates}}
        return {
            each.mutant.id: Judgement(MutantStatus.ERROR, reason=f"the tests import another copy of this file: {copy}")
            for each in candidates
            if (copy := copies[each.mutant.path])
        }

    def other_copy(self, path: str) -> str | None:
        """Where the tests import another copy of a file and never this one, they say nothing about it."""
        bench = self._stations[0].bench
        if self.survey.arcs.get(bench.spec.targets.index(path)):
            return None
        file = PurePosixPath(path)
        parts = file.parent.parts if file.name == "__init__.py" else file.with_suffix("").parts
        top = len(file.parts) - 1
        while top and self.root.joinpath(*file.parts[:top], "__init__.py").exists():
            top -= 1
        found = self.survey.modules.get(".".join(parts[top:]))
        if found is None or found == str(bench.room.root / path):
            return None
        # Two loose scripts of one name are no copies of each other.
        in_package = top < len(file.parts) - 1
        return found.removeprefix(f"{bench.room.root}/") if in_package or "site-packages" in found else None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Syntax trees are many small objects, and walking them over and over takes a third of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def open_session(
    project: Project,
    paths: Sequence[str],
    config: MutationConfig,
    options: MutationOptions,
    memory: Memory,
    benches: int,
) -> Iterator[Session]:
    """`paths` are the files whose lines are traced, and which may be mutated."""
    arguments = (*config.pytest_args, *options.pytest_args)
    with open_workshop(project, tuple(paths), arguments, benches, config.test_timeout) as workshop:
        yield Session(project, workshop, config, options, memory)
