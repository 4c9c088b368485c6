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
    from heldout.config import load_config
    from heldout.hidden.edit.privacy import protect_key_file, write_key_file
    from heldout.hidden.sealed.keys import Key, Keys, read_key_file
    from heldout.hidden.sealed.lock import LOCK_FILE

    editor, key_file = open_editor(), key_file.expanduser()
    if editor.lock_file.exists() and not replace:
        raise UsageError(
            f"There is already a hidden set here ({LOCK_FILE}). To change its key, run `heldout hidden rekey`. "
            "If the key is lost, start again with --replace."
        )
    load_config(editor.repo.root)  # a mistake in it should not leave a key behind
    reused = key_file.exists()
    keys = read_key_file(key_file) if reused else Keys((Key.generate(),))
    in_repository = protect_key_file(key_file) if reused else write_key_file(key_file, keys)
    version = editor.start(keys.held[0], reason)

    say(f"Made an empty hidden set in .heldout/, with the {'existing' if reused else 'new'} key in {key_file}.")
    say("Back the key up: without it the cases cannot be read.")
    if in_repository:
        say("git now ignores the key file, but `git clean -x` would delete it. Better keep it outside the repository.")
    if version.lock.replaces:
        say("This replaces an earlier set, which is an amendment: commit it in a pull request of its own.")
    say(
        "",
        "Next, write cases in a folder of their own, then:",
        f"  export HELDOUT_KEY_FILE={shlex.quote(str(key_file.resolve()))}",
        "  heldout hidden run DIR",
        "  heldout hidden seal DIR",
    )
