"""What the hook keeps between calls, for one base. It lies in the user's cache, and losing it only costs time."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from heldout import __version__
from heldout.atomic import write_atomically
from heldout.git.repo import Repo
from heldout.project.user_cache import cache_folder

_MOST_SESSIONS = 20


@dataclass
class Memory:
    file: Path
    base: str  # with the release that wrote it
    is_slow: bool | None = None  # whether the suite leaves too little time to be run whole
    tree: str = ""  # the last that was checked, which the next two are about
    found: dict[str, str] = field(default_factory=dict)  # texts for the agent, by a key that outlasts moved lines
    notes: list[str] = field(default_factory=list)
    told: dict[str, list[str]] = field(default_factory=dict)  # keys, by the agent's session

    @classmethod
    def of(cls, repo: Repo, commit: str) -> "Memory":
        name = hashlib.blake2b(os.fsencode(repo.folder), digest_size=4).hexdigest()
        file, base = cache_folder(repo.top) / f"hook-{name}.json", f"{commit} {__version__}"
        with suppress(OSError, ValueError, TypeError):
            kept = cls(file, **json.loads(file.read_bytes()))
            return kept if kept.base == base else cls(file, base, kept.is_slow)
        return cls(file, base)

    def heard(self, session: str) -> None:
        if session and self.found:
            keys = list(dict.fromkeys([*self.told.pop(session, ()), *self.found]))
            self.told = dict([*self.told.items(), (session, keys)][-_MOST_SESSIONS:])
            self.save()

    def save(self) -> None:
        with suppress(OSError):
            self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self.file, json.dumps({k: v for k, v in vars(self).items() if k != "file"}).encode())
