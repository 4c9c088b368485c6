"""`heldout hidden diff`."""

import os

import click

from heldout.cli.hidden._common import say, workspace
from heldout.errors import UsageError


@click.command("diff")
@click.argument("ref")
def command(ref: str) -> None:
    """Show what an amendment changes.

    Compares the set and policy at REF with those of the working tree, older side first. So REF can be the base,
    from the amendment's branch, or the amendment, from the base. Refused in CI.
    """
    from heldout.execution.ci import in_ci
    from heldout.hidden.describe import describe_difference
    from heldout.hidden.sides import older_and_newer

    if in_ci(os.environ):
        raise UsageError("`hidden diff` prints hidden cases, so it does not run in CI. Run it on your own machine.")
    say(*describe_difference(*older_and_newer(workspace(), ref)))
