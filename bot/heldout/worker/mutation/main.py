"""The mutation worker's start. The fresh server stays here, where pytest has not been imported."""

import json
import os
import sys
import time
from typing import NoReturn

from .server import Server, Servers, TrialRequest
from .setting import Message


def main() -> None:
    with open(sys.argv[1]) as file:
        values = json.load(file)
    values["began"] = time.monotonic()
    for descriptor in values["channels"].values():
        os.set_inheritable(descriptor, False)
    servers = Servers(values)
    order = TrialRequest(*values["order"]) if "order" in values else None
    if order is None:
        if os.fork():
            _serve_fresh(servers)
        servers.keep_channels("cold", "hot")
    if problem := _pytest_problem():
        Server(servers, "hot").send({"problem": problem})
        os._exit(1)
    from .pytest_run import PytestRun

    PytestRun(servers, order).run()


def _pytest_problem() -> str | None:
    try:
        import pytest
    except ImportError:
        return "no_pytest"
    return "old_pytest" if int(pytest.__version__.partition(".")[0]) < 7 else None


def _serve_fresh(servers: Servers) -> NoReturn:
    """For each trial, start this worker again in a new interpreter."""
    servers.keep_channels("fresh")
    order = Server(servers, "fresh").serve()
    servers.keep_channels()
    path = f"{servers.setting.scratch}/order.json"
    with open(path, "w") as file:
        json.dump({**servers.values, "order": [order.request, order.plan]}, file)
    if order.request["plain"] is not None:
        _become_pytest(path, servers.setting.pytest_args, order.plan)
    boot = os.path.join(os.path.dirname(os.path.dirname(__file__)), "boot.py")
    flags = ["-B"] if sys.dont_write_bytecode else []
    os.execv(sys.executable, [sys.executable, *flags, boot, "mutation.main", path])


def _become_pytest(order: str, arguments: list[str], plan: Message) -> NoReturn:
    """Run the tests as the project does, except that a failure which is already known does not end the run."""
    os.environ["HELDOUT_ORDER"] = order
    os.environ["PYTHONPATH"] = f"{os.environ['PYTHONPATH']}:{os.path.dirname(__file__)}/plain".lstrip(":")
    own = ["-p", "heldout_outcomes", "--maxfail=0", *["--continue-on-collection-errors"] * bool(plan["collect_errors"])]
    os.execv(sys.executable, [sys.executable, "-m", "pytest", *own, *arguments])
