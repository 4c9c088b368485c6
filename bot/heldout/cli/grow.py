"""`heldout grow`."""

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
    from heldout.cli._local import local_config, local_project, local_scope, mutation_report, write_report
    from heldout.config import load_config
    from heldout.mutation.engine import mutate
    from heldout.mutation.options import MutationOptions
    from heldout.report.grown import print_growth
    from heldout.report.terminal import progress_bar

    config, settings = load_config(Path.cwd()), MutationOptions(**engine)
    if outputs.json and outputs.json.resolve() == out.resolve():
        raise UsageError(f"--out and --json both name {out}. Give each a file of its own.")
    destination = Destination.of(out, Path.cwd(), reserve=reserve)
    isolation = options.sandbox_unless(no_sandbox, or_confined=not destination.reserve)
    with ExitStack() as stack:
        scope = local_scope(paths, base, stack)
        project = local_project(python, local_config(scope), no_sandbox=no_sandbox)
        progress = stack.enter_context(progress_bar())
        result = mutate(project, scope, config.mutation, settings, progress)
        growth = grow(replace(project, isolation=isolation), result.mutants, config, settings, destination, progress)
        report = mutation_report(result, config.gate, scope)

    if growth.tests:
        # Read again: the user may have edited it while the tests were growing.
        write_atomically(out.resolve(), Destination.of(out, Path.cwd(), reserve=reserve).grown.extended(growth.tests))
    report = replace(report, grown=None if destination.reserve else growth)
    write_report(report, outputs)
    print_growth(growth, result.mutants, out, reserve=destination.reserve)
    return ExitCode.PASSED
