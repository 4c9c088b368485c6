"""`heldout hidden open`."""

from pathlib import Path

import click

from heldout.cli.hidden._common import contents, open_editor, say
from heldout.model.text import plural


@click.command("open")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--archive", is_flag=True, help="Also write the retired files, under DIR/archive/. They are only to read."
)
def command(folder: Path, archive: bool) -> None:
    """Write the set out for editing, laid out as it was sealed.

    DIR is new or empty, or was opened earlier and has no unsealed edits.
    """
    from heldout.hidden.edit.archive import write_archive
    from heldout.hidden.edit.open_and_seal import open_folder

    version = open_folder(open_editor(), folder)
    say(f"Wrote {contents(version.cases)} to {folder}.")
    if archive and version.cases.archive:
        say(f"Wrote {plural(len(version.cases.archive), 'retired file')} to {write_archive(folder, version.cases)}.")
        say("Sealing leaves them retired. To use one again, copy it out of there.")
    elif archive:
        say("No file has been retired.")
    say("git ignores the folder, but any program on this machine can read it, a coding agent too. Delete it when done.")
