"""Runs `environment.setup`, says which files it made or altered, and keeps its servers up until heldout hangs up.

Each later message asks for their data to be put back.
"""

import json
import select
import subprocess
import sys

from ..mutation.supervise import adopt_orphans, end_children
from .files import states
from .snapshot import ServerSnapshot


def main() -> None:
    adopt_orphans()
    try:
        _serve()
    finally:
        end_children(set())


def _serve() -> None:
    plan = json.loads(sys.stdin.buffer.readline())
    places = plan["places"]
    before = {name: states(folder) for name, folder in places.items()}
    code = _run(plan["command"])
    after = {name: states(folder, before[name]) for name, folder in places.items()}
    made = {name: [path for path in now if path not in before[name]] for name, now in after.items()}
    altered = [path for path, state in before["tree"].items() if after["tree"].get(path) != state]
    is_kept = plan["snapshot"] and not code
    snapshot = (
        ServerSnapshot.take({places[name]: before[name] for name in places}, plan["snapshot"]) if is_kept else None
    )
    print(json.dumps({"code": code, "made": made, "altered": altered}), flush=True)
    while sys.stdin.buffer.readline():
        code = _run(plan["reset"]) if plan["reset"] else int(not (snapshot and snapshot.put_back()))
        print(json.dumps({"code": code, "made": {}}), flush=True)


def _run(words: list[str]) -> int:
    command = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    while command.poll() is None:
        if select.select([sys.stdin], [], [], 0.005)[0]:  # heldout waits no longer
            raise SystemExit
    return command.returncode
