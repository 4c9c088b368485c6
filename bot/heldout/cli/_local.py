"""What the commands that work on the current folder share."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import click

from heldout.cli._options import Outputs
from heldout.config import Config, committed_config, load_config, parse_config
from heldout.config.gate import GateConfig
from heldout.errors import MeasureError, UsageError
from heldout.git.diff import change_between
from heldout.git.repo import Repo
from heldout.model.mutants import MutationResult
from heldout.model.report import Report
from heldout.mutation.generate.scope import Scope
from heldout.project.checkouts import checked_out
from heldout.project.environment import Environment
from heldout.project.project import Project
from heldout.report.json_report import keep_report, last_report_file, render_json
from heldout.report.terminal import print_report
from heldout.sandbox.isolation import Need, choose_isolation
from heldout.verdict import decide, gate_reasons


def _local_repo() -> Repo:
    """The repository around this folder, as tests may read all of it. A folder that git does not track stands alone."""
    root = Path.cwd()
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    if top != root and not Repo(root).run("ls-files", ".").stdout:
        top = root
    return Repo(top, "/".join(root.relative_to(top).parts))


def local_project(python: str | None, config: Config, *, no_sandbox: bool = False, is_advice: bool = False) -> Project:
    """The project in this folder. Its writes are confined, and in CI or beside a key or a token it has the sandbox."""
    isolation = choose_isolation(
        os.environ, sandbox_need(config), no_sandbox=no_sandbox, is_advice=is_advice
    ).required()
    return checked_out(_local_repo(), python, isolation, Environment.of(config.environment, os.environ))


def sandbox_need(config: Config) -> Need:
    """Only the sandbox gives each worker the ports and the /tmp that its own servers need."""
    return Need.WHERE_IT_WORKS if config.environment.setup else Need.NEAR_SECRETS


def local_scope(paths: tuple[str, ...], base: str | None, stack: ExitStack) -> Scope:
    """What to mutate. With a base, uncommitted work counts as part of the change."""
    if base is None:
        return Scope(paths)
    load_config(Path.cwd())  # refuses a huge one before git reads it whole
    repo = stack.enter_context(Repo.discover(Path.cwd()).scratch_objects())
    return Scope(paths, change_between(repo, repo.resolve(base), repo.snapshot()), repo)


def local_config(scope: Scope) -> Config:
    """The working tree's config, with the base's `inherit` and `ports`, and its `gate` and `mutation` if it gates."""
    config, base = load_config(Path.cwd()), _base_config(scope)
    if base is None:
        return config
    if config.environment.access != base.environment.access:
        click.echo("`environment.inherit` and `ports` are the base's, so yours apply once they are merged.", err=True)
    config = replace(config, environment=config.environment.with_access_of(base.environment))
    return replace(config, gate=base.gate, mutation=base.mutation) if base.gate.mutation_score else config


def _base_config(scope: Scope) -> Config | None:
    if not (scope.repo and scope.change):
        return None
    try:
        return parse_config(committed_config(scope.repo, scope.change.commits.base))
    except UsageError:
        return Config()  # the change may be the one that mends it


def gate_of(report: Report) -> GateConfig:
    """The gate of the base that a report was measured against. With no base, the working tree's."""
    if report.commits is None:
        return load_config(Path.cwd()).gate
    try:
        repo = Repo(Repo.discover(Path.cwd()).top, report.folder)
        return parse_config(committed_config(repo, repo.resolve(report.commits.base))).gate
    except UsageError:
        if report.base_gate is None:
            raise MeasureError(
                f"The gate is that of the base, {report.commits.base[:7]}, which cannot be read here. "
                "Run this in a clone that has that commit."
            ) from None
        return GateConfig(mutation_score=report.base_gate)


def mutation_report(result: MutationResult, gate: GateConfig, scope: Scope) -> Report:
    reasons, base = gate_reasons(gate, result.mutants, None, result.detail), _base_config(scope)
    return Report(
        verdict=decide(reasons),
        reasons=reasons,
        public=result.public,
        mutants=result.mutants,
        weak_areas=result.weak_areas,
        mutation_detail=result.detail,
        commits=scope.change.commits if scope.change else None,
        folder=scope.repo.folder if scope.repo else _local_repo().folder,
        base_gate=(base.gate.mutation_score or 0) if base else None,
    )


def last_report() -> Path:
    """Where the current folder's latest report is kept."""
    return last_report_file(_local_repo().top, Path.cwd())


def publish(report: Report, outputs: Outputs) -> int:
    """Write and print the report, and give its exit code."""
    write_report(report, outputs)
    print_report(report)
    return report.verdict.exit_code


def write_report(report: Report, outputs: Outputs) -> None:
    """Write the files that were asked for, and keep a report with mutants for `heldout show`."""
    if report.mutation_detail:
        keep_report(report, last_report())
    if outputs.json:
        outputs.json.write_text(render_json(report))
    if outputs.markdown:
        from heldout.report.comment import render_comment

        outputs.markdown.write_text(render_comment(report), encoding="utf-8")
    views = {"html": outputs.html, "sarif": outputs.sarif, "stryker": outputs.stryker}
    if any(views.values()):
        from heldout.report.formats import write_formats
        from heldout.report.sources import read_from_folder

        write_formats(report, read_from_folder(Path.cwd()), {name: file for name, file in views.items() if file})
