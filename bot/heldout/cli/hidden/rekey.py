"""`heldout hidden rekey`."""

from pathlib import Path

import click

from heldout.cli.hidden._common import open_editor, say


@click.command("rekey")
@click.option(
    "--key-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Make a new key, and write it here with the old one. Default: the unused one of the two keys given.",
)
def command(key_file: Path | None) -> None:
    """Seal the set to a new key."""
    from heldout.hidden.edit.keying import rekey

    previous, version = rekey(open_editor(), key_file.expanduser() if key_file else None)
    old, new = previous.lock.key, version.lock.key
    say(f"Sealed the set to key {new}, in place of {old}." + (f" {key_file} holds both." if key_file else ""))
    say(
        "",
        "So that nobody is locked out, go in this order:",
        "  1. Put both keys in the HELDOUT_KEY secret, and give them to the other maintainers.",
        "  2. Commit .heldout/ in a pull request of its own, and merge it.",
        f"  3. Delete key {old} from the secret once every base branch has the new lock.",
        "",
        "The old key still opens the versions in git's history. If it leaked, so did those cases: replace them.",
    )
