"""`heldout grow`."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from heldout.cli import _options as options
from heldout.cli._group import PytestCommand
from heldout.errors import ExitCode, UsageError


@click.command("grow", cls=PytestCommand)
@click.argument("paths", metavar="[PATH ...]", nargs=-1)
@click.option("--base", metavar="REF", help="Only for the lines changed since this branch left REF.")
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="The test file to write. One that was grown before is added to.",
)
@click.option("--reserve", is_flag=True, help="The tests are for the hidden reserve: show them nowhere. Refused in CI.")
@options.python
@options.engine
@options.json_output
@options.no_sandbox
def command(
    paths: tuple[str, ...],
    base: str | None,
    out: Path,
    reserve: bool,
    python: str | None,
    outputs: options.Outputs,
    no_sandbox: bool,
    **engine: Any,
) -> int:
    """Write tests that kill the mutants which yours miss.

    Each is seen to pass on your code and to fail on its mutants. Where the evidence is thin, says why there is none.
    """
    from heldout.atomic import write_atomically
    from heldout.behaviour.grow.destination import Destination
    from heldout.behaviour.grow.engine import grow
    from heldout.cli._local import last_report, local_project, local_scope, mutation_report, write_report
    from heldout.config import load_config
    from heldout.mutation.engine import mutate
    from heldout.mutation.options import MutationOptions
    from heldout.report.grown import print_growth
    from heldout.report.last_report import keep_report
    from heldout.report.terminal import progress_bar
    from heldout.sandbox.bubblewrap import require_sandbox
    from heldout.sandbox.isolation import choose_isolation

    config, settings = load_config(Path.cwd()), MutationOptions(**engine)
    if outputs.json and outputs.json.resolve() == out.resolve():
        raise UsageError(f"--out and --json both name {out}. Give each a file of its own.")
    destination = Destination.of(out, Path.cwd(), reserve=reserve)
    if destination.reserve:
        _check_reserve(out)
    isolation = choose_isolation(os.environ, no_sandbox=no_sandbox, needed=True)
    if no_sandbox:
        click.echo(options.NO_SANDBOX_NOTICE, err=True)
    else:
        require_sandbox()
    project = local_project(python, no_sandbox=no_sandbox)
    with ExitStack() as stack:
        scope = local_scope(paths, base, stack)
        progress = stack.enter_context(progress_bar())
        result = mutate(project, scope, config.mutation, settings, progress)
        growth = grow(replace(project, isolation=isolation), result.mutants, config, settings, destination, progress)
        report = mutation_report(result, config.gate, scope)

    if growth.tests:
        # Read again: the user may have edited it while the tests were growing.
        write_atomically(out.resolve(), Destination.of(out, Path.cwd(), reserve=reserve).draft.extended(growth.tests))
    report = replace(report, grown=None if destination.reserve else growth)
    keep_report(report, last_report())
    write_report(report, outputs)
    print_growth(growth, result.mutants, out, reserve=destination.reserve)
    return ExitCode.PASSED


def _check_reserve(out: Path) -> None:
    from heldout.behaviour.grow.destination import is_hidden
    from heldout.ci import in_ci

    if in_ci(os.environ):
        raise UsageError(
            "Tests for the reserve are not grown in CI, whose files others read. Grow them on your machine."
        )
    if out.resolve().is_relative_to(Path.cwd().resolve()) and not is_hidden(out):
        raise UsageError(
            f"{out} is in the project, where it could be committed. "
            "Run `heldout hidden open DIR`, and give --out DIR/reserve/test_grown.py."
        )
