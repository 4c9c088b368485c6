"""The mutation worker's start. The fresh server stays here, where pytest has not been imported."""

import json
import os
import sys
import time
from typing import NoReturn

from .server import Server, Servers, TrialRequest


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
    boot = os.path.join(os.path.dirname(os.path.dirname(__file__)), "boot.py")
    flags = ["-B"] if sys.dont_write_bytecode else []
    os.execv(sys.executable, [sys.executable, *flags, boot, "mutation.main", path])
