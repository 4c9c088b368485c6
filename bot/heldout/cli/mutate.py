"""`heldout mutate`."""

from contextlib import ExitStack
from typing import Any

import click

from heldout.cli import _options as options
from heldout.cli._group import PytestCommand


@click.command("mutate", cls=PytestCommand)
@click.argument("paths", metavar="[PATH ...]", nargs=-1)
@click.option("--base", metavar="REF", help="Mutate only the lines changed since this branch left REF.")
@options.python
@options.engine
@options.outputs
@options.no_sandbox
def command(
    paths: tuple[str, ...],
    base: str | None,
    python: str | None,
    outputs: options.Outputs,
    no_sandbox: bool,
    **engine: Any,
) -> int:
    """Find the changes to your code that the tests would miss.

    Mutates whole files with PATH, changed lines with --base, and the whole project with neither. The code can write
    only to its copy of the project and a temporary folder. Beside a key it needs the sandbox, and in CI prefers it.
    """
    from heldout.cli._local import local_config, local_project, local_scope, mutation_report, publish
    from heldout.mutation.engine import mutate
    from heldout.mutation.options import MutationOptions
    from heldout.report.terminal import progress_bar

    with ExitStack() as stack:
        scope = local_scope(paths, base, stack)
        config = local_config(scope)
        progress = stack.enter_context(progress_bar())
        project = local_project(python, config, no_sandbox=no_sandbox, is_advice=True)
        settings = MutationOptions(**engine, is_gated=bool(config.gate.mutation_score))
        result = mutate(project, scope, config.mutation, settings, progress)
        report = mutation_report(result, config.gate, scope)
    return publish(report, outputs)
