"""The state of the files below a folder."""

import contextlib
import os
import stat
from collections.abc import Container

State = tuple[int, ...]  # what writing to a file would change; empty for a folder
_ENDS = ("__pycache__", ".git", "node_modules", "pyvenv.cfg")


def states(top: str, known: "Container[str] | None" = None) -> dict[str, State]:
    """By path from `top`, outer ones first. With `known`, only those folders are entered."""
    found = {}
    for folder, folders, files in os.walk(top):
        prefix = os.path.join(folder, "")[len(os.path.join(top, "")) :]
        paths = {name: prefix + name for name in (*folders, *files) if name not in _ENDS}
        for name, path in paths.items():
            with contextlib.suppress(FileNotFoundError):  # a server's passing file
                found[path] = state_of(f"{folder}/{name}")
        is_environment = "pyvenv.cfg" in files
        folders[:] = [
            name for name in folders if name in paths and not is_environment and (known is None or paths[name] in known)
        ]
    return found


def state_of(path: str) -> State:
    info = os.lstat(path)
    return () if stat.S_ISDIR(info.st_mode) else (info.st_ino, info.st_size, info.st_ctime_ns)
