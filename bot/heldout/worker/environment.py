"""Runs `environment.setup`, says which files it made or altered, and keeps its servers up until heldout hangs up."""

import contextlib
import json
import os
import select
import stat
import subprocess
import sys
from collections.abc import Container, Iterator

from .mutation.supervise import adopt_orphans, end_children

_ENDS = ("__pycache__", ".git", "node_modules", "pyvenv.cfg")


def main() -> None:
    adopt_orphans()
    plan = json.loads(sys.stdin.buffer.readline())
    before = {name: dict(_states(folder, None)) for name, folder in plan["places"].items()}
    command = subprocess.Popen(plan["command"], stdin=subprocess.DEVNULL, stdout=sys.stderr)
    while command.poll() is None:
        if select.select([sys.stdin], [], [], 0.005)[0]:  # heldout waits no longer
            return end_children(set())
    after = {name: dict(_states(folder, before[name])) for name, folder in plan["places"].items()}
    made = {name: [path for path in now if path not in before[name]] for name, now in after.items()}
    altered = [path for path, state in before["tree"].items() if after["tree"].get(path) != state]
    print(json.dumps({"code": command.returncode, "made": made, "altered": altered}), flush=True)
    sys.stdin.buffer.read()
    return end_children(set())


def _states(top: str, known: "Container[str] | None") -> Iterator[tuple[str, tuple[int, ...]]]:
    """The paths below a folder, each with what writing to it would change. With `known`, only those are entered."""
    for folder, folders, files in os.walk(top):
        paths = {name: os.path.relpath(f"{folder}/{name}", top) for name in (*folders, *files) if name not in _ENDS}
        for name, path in paths.items():
            with contextlib.suppress(FileNotFoundError):  # a server's passing file
                info = os.lstat(f"{folder}/{name}")
                yield path, () if stat.S_ISDIR(info.st_mode) else (info.st_ino, info.st_size, info.st_ctime_ns)
        is_environment = "pyvenv.cfg" in files
        folders[:] = [
            name for name in folders if name in paths and not is_environment and (known is None or paths[name] in known)
        ]
