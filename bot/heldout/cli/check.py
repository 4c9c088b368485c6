"""`heldout check`."""

import os
from pathlib import Path
from typing import Any

import click

from heldout.ci import refuse_in_ci
from heldout.cli import _options
from heldout.cli._group import PytestCommand
from heldout.model.text import printable


@click.command("check", cls=PytestCommand)
@click.option("--base", required=True, metavar="REF", help="The branch that this one will be merged into.")
@_options.python
@click.option("--install", metavar="COMMAND", help="Give each commit a new environment with this command, as in CI.")
@click.option("--credentials", is_flag=True, help="Give --install your index passwords even for a fork's commits.")
@click.option(
    "--closes", type=click.IntRange(1), multiple=True, metavar="ISSUE", help="An issue that the change claims to close."
)
@click.option(
    "--intent", metavar="TEXT", help="For the model verifier: the change's purpose. Default: its commit messages."
)
@click.option(
    "--agent-log",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="For the model verifier: a log of the agent's steps, as text or JSON Lines.",
)
@_options.repeat_budget
@_options.engine
@_options.outputs
@_options.output("--markdown", "Write the pull request comment to this file.")
@click.option("--failures", type=_options.OutputFile(), help="Write a sealed report for `hidden explain` to this file.")
@click.option("--reveal", is_flag=True, help="Print the failing hidden cases. Refused in CI.")
@_options.no_sandbox
def command(
    base: str,
    python: str | None,
    install: str | None,
    credentials: bool,
    closes: tuple[int, ...],
    intent: str | None,
    agent_log: Path | None,
    repeat_budget: float | None,
    outputs: _options.Outputs,
    failures: Path | None,
    reveal: bool,
    no_sandbox: bool,
    **engine: Any,
) -> int:
    """Check this branch as its pull request would be checked.

    Mutates the changed lines, compares their behaviour with the base's, runs the base's hidden cases and applies the
    guard. Uncommitted work counts.
    """
    from heldout.check import CheckRequest, check
    from heldout.cli._local import publish, sandbox_need
    from heldout.config import load_config
    from heldout.git.origin import is_own_work
    from heldout.git.repo import Repo
    from heldout.github.claims import closed_issues
    from heldout.hidden.repeats import REPEAT_BUDGET
    from heldout.mutation.options import MutationOptions
    from heldout.report.terminal import progress_bar
    from heldout.sandbox.isolation import Need, choose_isolation
    from heldout.verifier import with_opinion

    if reveal:
        refuse_in_ci(os.environ, "--reveal", "Use --failures and `heldout hidden explain`.")
    repo = Repo.discover(Path.cwd())
    messages = repo.text("log", "-z", "--format=%B", f"{repo.resolve(base)}..{repo.resolve('HEAD')}").split("\0")
    need = Need.ALWAYS if install else sandbox_need(load_config(repo.root))
    request = CheckRequest(
        repo=repo,
        base=base,
        env=os.environ,
        install=install,
        with_credentials=credentials or bool(install and is_own_work(repo, repo.resolve(base))),
        python=python,
        isolation=choose_isolation(os.environ, need, no_sandbox=no_sandbox),
        options=MutationOptions(**engine),
        closes=frozenset(closes) | closed_issues("", "", messages),
        shrink=reveal,
        repeat_budget=REPEAT_BUDGET if repeat_budget is None else repeat_budget,
    )
    if no_sandbox:
        click.echo(_options.NO_SANDBOX_NOTICE, err=True)
    with progress_bar() as progress:
        outcome = check(request, progress)
        progress("Finishing", 0, 0)
        intent = intent or "\n".join(reversed(messages))
        report = with_opinion(outcome.report, repo, os.environ, intent=intent, agent_log=agent_log, working_tree=True)

    if failures and outcome.sealed_failures:
        failures.write_bytes(outcome.sealed_failures)
    code = publish(report, outputs)
    if reveal and outcome.details:
        from heldout.hidden.reveal import describe_details

        click.echo(printable(f"\n{describe_details(outcome.details)}"))
    return code
