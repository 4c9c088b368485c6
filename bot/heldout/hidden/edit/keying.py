"""Giving the set a key: its first, or a new one."""

from pathlib import Path

from heldout.config import load_config
from heldout.errors import UsageError
from heldout.hidden.edit.editor import SetEditor
from heldout.hidden.edit.privacy import protect_key_file, write_key_file
from heldout.hidden.sealed.keys import Key, Keys, read_key_file
from heldout.hidden.sealed.versions import Version
from heldout.sandbox.secrets import KEY_VARIABLE


def start_set(editor: SetEditor, key_file: Path, reason: str | None = None) -> tuple[Version, bool]:
    """Seal an empty set to the key in `key_file`, or to a new one. Also says whether that file is in a repository."""
    load_config(editor.repo.root)  # a mistake in it should not leave a key behind
    if key_file.exists():
        keys = read_key_file(key_file)
        in_repository = protect_key_file(key_file)
    else:
        keys = Keys((Key.generate(),))
        in_repository = write_key_file(key_file, keys)
    return editor.start(keys.held[0], reason), in_repository


def rekey(editor: SetEditor, key_file: Path | None) -> tuple[Version, Version]:
    """Seal the set to a new key written to `key_file`, or else to the one given key that it has never had."""
    previous, keys = editor.current(), editor.keys
    if key_file:
        new = Key.generate()
        # Both keys, and before the lock changes: whenever this stops, the file opens the set.
        write_key_file(key_file, Keys((new, previous.lock.authenticate(keys))))
    else:
        unused = [key for key in keys.held if key.id not in previous.cases.key_ids]
        if len(unused) != 1:
            raise UsageError(
                f"A rekey needs one new key, and {len(unused) or 'none'} of those given "
                f"{'are' if unused else 'is'} new. Make one with --key-file FILE, "
                f"or put the current key and the new one in {KEY_VARIABLE}."
            )
        new = unused[0]
    return previous, editor.save(previous, previous.cases, key=new)
