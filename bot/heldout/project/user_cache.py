"""Where heldout keeps what it remembers about a checkout."""

import hashlib
import os
import tempfile
from pathlib import Path


def cache_folder(top: Path) -> Path:
    """A checkout's folder in the user's cache, and never inside `top`. It may not exist yet."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")).absolute()
    name = hashlib.blake2b(os.fsencode(top), digest_size=8).hexdigest()
    if home.is_relative_to(top):
        return Path(tempfile.gettempdir(), f"heldout-cache-{os.getuid()}", name)
    return home / "heldout" / name
