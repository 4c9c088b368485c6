"""`heldout hidden open`."""

from pathlib import Path

import click

from heldout.cli.hidden._common import contents, open_editor, say


@click.command("open")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def command(folder: Path) -> None:
    """Write the set out for editing, laid out as it was sealed.

    DIR is new or empty, or was opened earlier and has no unsealed edits.
    """
    from heldout.hidden.edit.open_and_seal import open_folder

    version = open_folder(open_editor(), folder)
    say(f"Wrote {contents(version.cases)} to {folder}.")
    say("git ignores the folder, but any program on this machine can read it, a coding agent too. Delete it when done.")
