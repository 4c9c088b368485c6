"""What the commands that work on the current folder share."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from heldout.cli._options import Outputs
from heldout.config.gate import GateConfig
from heldout.errors import ExitCode, exit_code_of
from heldout.execution.isolation import choose_isolation
from heldout.execution.project import Project
from heldout.execution.sandbox import Isolation, require_sandbox
from heldout.execution.versions import checked_out
from heldout.git.diff import change_between
from heldout.git.repo import Repo
from heldout.model.mutants import MutationResult
from heldout.model.report import Report, failure_report
from heldout.mutation.scope import Scope
from heldout.report.json_report import render_json
from heldout.report.last_report import keep_report, last_report_file
from heldout.report.terminal import print_report
from heldout.verdict import decide, gate_reasons


def _repository_top(root: Path) -> Path:
    """Tests may read from anywhere in the repository. A folder that git does not track is a project by itself."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    if top != root and not Repo(root).run("ls-files", ".").stdout:
        return root
    return top


def _local_repo() -> Repo:
    root = Path.cwd()
    top = _repository_top(root)
    return Repo(top, "/".join(root.relative_to(top).parts))


def local_project(python: str | None, *, no_sandbox: bool = False) -> Project:
    """The user's own code needs no sandbox, unless it runs in CI or could get at a key or a token."""
    isolation = choose_isolation(os.environ, no_sandbox=no_sandbox)
    if isolation is Isolation.SANDBOX:
        require_sandbox()
    return checked_out(_local_repo(), python, isolation)


def local_scope(paths: tuple[str, ...], base: str | None, stack: ExitStack) -> Scope:
    """With a base, uncommitted work counts as part of the change."""
    if base is None:
        return Scope(paths)
    repo = stack.enter_context(Repo.discover(Path.cwd()).scratch_objects())
    return Scope(paths, change_between(repo, repo.resolve(base), repo.snapshot()), repo)


def mutation_report(result: MutationResult, gate: GateConfig, scope: Scope) -> Report:
    # One shard's score is not the score.
    reasons = () if result.detail.shard else gate_reasons(gate, result.mutants, None)
    return Report(
        verdict=decide(reasons),
        reasons=reasons,
        public=result.public,
        mutants=result.mutants,
        weak_areas=result.weak_areas,
        mutation_detail=result.detail,
        commits=scope.change.commits if scope.change else None,
        folder=scope.repo.folder if scope.repo else _local_repo().folder,
    )


def last_report() -> Path:
    """Where the current folder's latest report is kept."""
    return last_report_file(_local_repo().top, Path.cwd())


def publish(report: Report, outputs: Outputs) -> int:
    """Keep, write and print the report, and give its exit code."""
    if report.mutation_detail:
        keep_report(report, last_report())
    write_report(report, outputs)
    print_report(report)
    return report.verdict.exit_code


def write_report(report: Report, outputs: Outputs) -> None:
    if outputs.json:
        outputs.json.write_text(render_json(report))
    if outputs.markdown:
        from heldout.report.comment import render_comment

        outputs.markdown.write_text(render_comment(report), encoding="utf-8")
    if views := {name: file for name in ("html", "sarif", "stryker") if (file := getattr(outputs, name))}:
        from heldout.report.formats import Format, write_formats
        from heldout.report.sources import read_from_folder

        write_formats(report, read_from_folder(Path.cwd()), {Format(name): file for name, file in views.items()})


@contextmanager
def reporting_failure(outputs: Outputs) -> Iterator[None]:
    """Write the reports of a run that breaks off too, so that none from an earlier run passes for this one's."""
    try:
        yield
    except Exception as error:
        if exit_code_of(error) is ExitCode.NOT_MEASURED:
            with suppress(OSError):
                write_report(failure_report(error), outputs)
        raise
