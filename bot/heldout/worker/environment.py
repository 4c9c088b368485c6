"""Runs `environment.setup`, says which files it made, and keeps its servers up until heldout hangs up."""

import json
import os
import select
import subprocess
import sys
from collections.abc import Iterator

from .mutation.supervise import adopt_orphans, end_children

_ENDS = ("__pycache__", ".git", "node_modules", "pyvenv.cfg")


def main() -> None:
    adopt_orphans()
    plan = json.loads(sys.stdin.buffer.readline())
    before = {name: set(_paths(folder, None)) for name, folder in plan["places"].items()}
    command = subprocess.Popen(plan["command"], stdin=subprocess.DEVNULL, stdout=sys.stderr)
    while command.poll() is None:
        if select.select([sys.stdin], [], [], 0.005)[0]:  # heldout waits no longer
            return end_children(set())
    known = {name: (before[name], _paths(folder, before[name])) for name, folder in plan["places"].items()}
    made = {name: [path for path in now if path not in earlier] for name, (earlier, now) in known.items()}
    print(json.dumps({"code": command.returncode, "made": made}), flush=True)
    sys.stdin.buffer.read()
    return end_children(set())


def _paths(top: str, known: "set[str] | None") -> Iterator[str]:
    """The paths below a folder. With `known`, only those folders are entered."""
    for folder, folders, files in os.walk(top):
        paths = {name: os.path.relpath(f"{folder}/{name}", top) for name in (*folders, *files) if name not in _ENDS}
        yield from paths.values()
        is_environment = "pyvenv.cfg" in files
        folders[:] = [
            name for name in folders if name in paths and not is_environment and (known is None or paths[name] in known)
        ]
