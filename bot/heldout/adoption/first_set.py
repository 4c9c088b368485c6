"""A project's key and its first, empty, hidden set."""

from pathlib import Path

from heldout.config import load_config
from heldout.hidden.edit.editor import SetEditor
from heldout.hidden.edit.privacy import protect_key_file, write_key_file
from heldout.hidden.sealed.keys import Key, Keys, read_key_file
from heldout.hidden.sealed.versions import Version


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
