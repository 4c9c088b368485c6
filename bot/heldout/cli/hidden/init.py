"""`heldout hidden init`."""

import shlex
from pathlib import Path

import click

from heldout.cli.hidden._common import checked_reason, open_editor, say
from heldout.errors import UsageError


@click.command("init")
@click.option(
    "--key-file",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write the key. If the file already holds one, that key is used.",
)
@click.option("--replace", is_flag=True, help="Start again in place of a set whose key is lost.")
@click.option("--reason", metavar="TEXT", callback=checked_reason, help="Why, for the new set's history.")
def command(key_file: Path, replace: bool, reason: str | None) -> None:
    """Make a key and an empty set."""
    from heldout.hidden.edit.keying import start_set
    from heldout.hidden.sealed.lock import LOCK_FILE

    editor, key_file = open_editor(), key_file.expanduser()
    if editor.has_set and not replace:
        raise UsageError(
            f"There is already a hidden set here ({LOCK_FILE}). To change its key, run `heldout hidden rekey`. "
            "If the key is lost, start again with --replace."
        )
    reused = key_file.exists()
    version, in_repository = start_set(editor, key_file, reason)

    say(f"Made an empty hidden set in .heldout/, with the {'existing' if reused else 'new'} key in {key_file}.")
    say("Back the key up: without it the cases cannot be read.")
    if in_repository:
        say("git now ignores the key file, but `git clean -x` would delete it. Better keep it outside the repository.")
    if version.lock.replaces:
        say("This replaces an earlier set, which is an amendment: commit it in a pull request of its own.")
    say(
        "",
        "Next, write cases in a folder of their own, or have `heldout hidden draft DIR` write some to read. Then:",
        f"  export HELDOUT_KEY_FILE={shlex.quote(str(key_file.resolve()))}",
        "  heldout hidden run DIR",
        "  heldout hidden seal DIR",
    )
