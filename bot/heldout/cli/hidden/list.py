"""`heldout hidden list`."""

import os

import click

from heldout.ci import in_ci
from heldout.cli.hidden._common import open_editor, say


@click.command("list")
def command() -> None:
    """List the cases, the reserve and the history.

    In CI, where logs may be public, it prints counts only.
    """
    from heldout.hidden.edit.describe import describe_counts, describe_set

    version = open_editor().current()
    say(*describe_counts(version))
    if not in_ci(os.environ):
        say(*describe_set(version.cases))
