"""The mutation worker's start: a server for trials, one that compiles, and a pause from which to start anew."""

import json
import os
import sys
from typing import NoReturn

from .edits import target_files
from .pauses import Pauses
from .server import Server, requests, send
from .setting import NEW_PROCESS, Board, Message, Setting
from .supervise import adopt_orphans, confine


def main() -> None:
    with open(sys.argv[1]) as file:
        values = json.load(file)
    setting = Setting(values)
    if len(sys.argv) > 2:
        _run_pytest(setting, server=int(sys.argv[2]))
    trials, compiler = values["channels"]
    for channel in (trials, compiler):
        os.set_inheritable(channel, False)
    adopt_orphans()
    os.makedirs(f"{setting.kept}/pauses")
    board, server = Board(setting), os.getpid()
    if trial := Pauses(setting, board, server).leave(NEW_PROCESS, lambda trial: None):
        _start_anew(setting, trial, server)
    if not (helper := os.fork()):
        _compile_on_request(setting, compiler)
    Server(setting, board, trials, {helper}).serve()


def _compile_on_request(setting: Setting, channel: int) -> NoReturn:
    source = target_files(setting)
    try:
        for request in requests(channel):
            send(channel, source(request["target"]).check(request["edits"]))
    finally:
        os._exit(0)


def _start_anew(setting: Setting, trial: Message, server: int) -> NoReturn:
    """Become a new interpreter: this one may have imported a target already, through a .pth file."""
    here, plan = os.path.dirname(__file__), setting.read("plan")
    confine(plan["memory"])
    python = [sys.executable, "-B"] if trial["edit"] else [sys.executable]
    if not trial["is_plain"]:
        os.execv(
            sys.executable, [*python, f"{os.path.dirname(here)}/boot.py", "mutation.main", sys.argv[1], str(server)]
        )
    # The tests run as the project runs them, except that a failure which is already known does not end the run.
    os.environ["HELDOUT_SETTING"] = sys.argv[1]
    os.environ["PYTHONPATH"] = f"{os.environ['PYTHONPATH']}:{here}/plain".lstrip(":")
    own = ["-p", "heldout_outcomes", "--maxfail=0"]
    if plan["collect_errors"]:
        own.append("--continue-on-collection-errors")
    os.execv(sys.executable, [*python, "-m", "pytest", *own, *setting.pytest_args])


def _run_pytest(setting: Setting, server: int) -> NoReturn:
    try:
        import pytest
    except ImportError:
        setting.finish("no_pytest")
    if int(pytest.__version__.partition(".")[0]) < 7:
        setting.finish("old_pytest")
    from .pytest_run import PytestRun

    PytestRun(setting, server).run()
