"""`heldout hidden`: one module per command."""

import click

from heldout.cli._group import ModuleGroup


@click.group("hidden", cls=ModuleGroup, package=__name__)
def command() -> None:
    """Make, edit and look after the hidden set.

    The key comes from HELDOUT_KEY or HELDOUT_KEY_FILE. These commands edit files under .heldout/ and leave
    committing to you.
    """
