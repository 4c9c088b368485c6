"""`heldout hidden list`."""

import os

import click

from heldout.cli.hidden._common import say, workspace


@click.command("list")
def command() -> None:
    """List the cases, the reserve and the history.

    In CI, where logs may be public, it prints counts only.
    """
    from heldout.execution.ci import in_ci
    from heldout.hidden.describe import describe_counts, describe_set

    version = workspace().current()
    say(*describe_counts(version))
    if not in_ci(os.environ):
        say(*describe_set(version.cases))
