"""`heldout hidden remove`."""

import click

from heldout.cli.hidden._common import open_editor, say


@click.command("remove")
def command() -> None:
    """Remove the set, and leave a signed note that the key's holder did so."""
    open_editor().remove()
    say(
        "Removed the hidden set. Its sealed versions stay in git's history.",
        "Commit .heldout/ in a pull request of its own. Once that merges, the rest of heldout can be deleted.",
    )
