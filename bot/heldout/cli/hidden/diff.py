"""`heldout hidden diff`."""

import os

import click

from heldout.ci import refuse_in_ci
from heldout.cli.hidden._common import open_editor, say


@click.command("diff")
@click.argument("ref")
def command(ref: str) -> None:
    """Show what an amendment changes.

    Compares the set and policy at REF with those of the working tree, older side first. So REF can be the base,
    from the amendment's branch, or the amendment, from the base. Refused in CI.
    """
    from heldout.hidden.edit.describe import describe_difference
    from heldout.hidden.edit.sides import older_and_newer

    refuse_in_ci(os.environ, "`hidden diff`")
    say(*describe_difference(*older_and_newer(open_editor(), ref)))
