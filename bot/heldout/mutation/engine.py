"""The engine's front door: from a scope to verdicts and weak areas."""

import hashlib
import math

from heldout.config.mutation import MutationConfig
from heldout.execution.project import Project
from heldout.execution.workshop import usable_cores
from heldout.model.mutants import FunctionCoverage, MutationDetail, MutationResult
from heldout.model.score import Score
from heldout.mutation.cache import Cache
from heldout.mutation.candidate import FileCatalogue
from heldout.mutation.memory import Memory
from heldout.mutation.options import MutationOptions, Progress, no_progress
from heldout.mutation.schedule import share
from heldout.mutation.scope import Scope, Target, select
from heldout.mutation.session import Session, open_session
from heldout.mutation.weak_areas import weak_areas


def mutate(
    project: Project, scope: Scope, config: MutationConfig, options: MutationOptions, progress: Progress = no_progress
) -> MutationResult:
    targets, skipped = select(project.root, project.folder, scope, config)
    settings = (config.pytest_args, options.pytest_args, config.test_timeout)
    request = (
        [(t.path, t.lines and sorted(t.lines)) for t in targets],
        skipped,
        config,
        options.exhaustive,
        options.shard,
    )
    memory = Memory(Cache(None) if options.no_cache else Cache.open(project, settings), request)
    if result := memory.result():
        return result
    progress("Running the tests", 0, 0)
    with open_session(
        project, [t.path for t in targets], config, options, memory, _benches(targets, options)
    ) as session:
        files = session.catalogue(targets)
        if files:
            from heldout.mutation import uncovered  # noqa: F401  (slow to import, and the suite is still running)
        survey = session.survey
        # Test files by the project's own naming, which only pytest knows.
        files = [file for file in files if file.target.path not in survey.test_files or file.target.path in scope.paths]
        candidates = [candidate for file in files for candidate in file.candidates]
        seconds = math.inf if options.exhaustive else options.budget or config.budget
        mutants = tuple(session.judge(share(candidates, options.shard), seconds, progress))
        detail = MutationDetail(
            skipped=(*skipped, *(each for file in files for each in file.skipped)),
            failing_tests=(
                *survey.collect_errors,
                *(survey.tests[n].nodeid for n in sorted(session.knowledge.failing)),
            ),
            flaky_tests=tuple(survey.tests[number].nodeid for number in sorted(session.knowledge.flaky)),
            shard=options.shard,
            scope=hashlib.sha256(" ".join(each.mutant.id for each in candidates).encode()).hexdigest()[:16],
            functions=_functions(session, files),
        )
    result = MutationResult(survey.score, mutants, weak_areas(detail.functions, mutants), detail)
    memory.keep_result(result)
    return result


def public_score(project: Project, pytest_args: tuple[str, ...]) -> Score:
    options = MutationOptions(pytest_args=pytest_args)
    with open_session(project, [], MutationConfig(), options, Memory(Cache(None)), benches=1) as session:
        return session.survey.score


def _benches(targets: list[Target], options: MutationOptions) -> int:
    """A worker costs a collection, so a change of a few lines gets few."""
    lines = sum(math.inf if target.lines is None else len(target.lines) for target in targets)
    return int(max(1, min(options.jobs or usable_cores(), lines)))


def _functions(session: Session, files: list[FileCatalogue]) -> tuple[FunctionCoverage, ...]:
    if not files:
        return ()
    from heldout.mutation.uncovered import function_coverage

    return tuple(
        function
        for file in files
        if file.candidates or not file.skipped
        for function in function_coverage(session.root, file, session.survey.arcs.get(file.number, set()))
    )
