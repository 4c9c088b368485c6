"""A run with no mutant, which notes what each test reaches, costs and leaves behind."""

import json
import os
import random
import resource
import sys
import time
from collections.abc import Generator
from typing import NoReturn

import pytest

from .observe.recorder import LineRecorder
from .observe.tracing import Arc, Tracer, path_of
from .server import TrialRequest
from .setting import Message
from .supervise import queued_seconds
from .trial import Suite

# What digests of shared state may cost: this many seconds, and this share of the tests' own time.
_DIGEST_SECONDS, _DIGEST_SHARE = 0.1, 0.1


def flat(arcs: set[Arc]) -> list[int]:
    return [number for arc in sorted(arcs) for number in arc]


class BaselineRun:
    def __init__(self, suite: Suite, order: TrialRequest, tracer: Tracer, recorder: LineRecorder) -> None:
        self._suite, self._request, self._keys = suite, order.request, order.plan["keys"]
        self._tracer, self._recorder = tracer, recorder
        self._recording = self._request["record"] == "lines"
        self._clock = time.perf_counter  # held here, where a library that freezes time does not look
        self._pid = os.getpid()
        self._digest_credit = _DIGEST_SECONDS

    def _follow_child_processes(self) -> None:
        setting = self._suite.setting
        if os.path.exists(setting.child_lines):
            os.unlink(setting.child_lines)
        os.environ["HELDOUT_TRACE"] = json.dumps([setting.targets, setting.child_lines])
        os.environ["PYTHONPATH"] = f"{os.path.dirname(__file__)}/observe/child:{os.environ.get('PYTHONPATH', '')}"
        os.register_at_fork(after_in_child=self._in_forked_child)

    def _in_forked_child(self) -> None:
        self._recorder.withdraw()
        self._tracer.report_to_parent()

    def run(self) -> NoReturn:
        suite = self._suite
        before = set(sys.modules)
        if self._recording:
            self._follow_child_processes()
            suite.plugin.on_wide_fixture = self._wide_fixture
        suite.effects.written.clear()
        suite.state.begin()
        suite.setting.note({"start": self._digest(0), "arcs": flat(self._tracer.take())})
        tests = [(number, suite.items.get(self._keys[number])) for number in self._request["tests"]]
        for at, (number, item) in enumerate(tests, 1):
            if item:
                suite.board.start(number)
                suite.setting.note({"test": number, **self._measure(item, tests[at][1] if at < len(tests) else None)})
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        ending = {"memory": peak, "modules": module_files(), "threads_end": suite.join_threads(0.5)}
        suite.setting.note({"imported": sorted(set(sys.modules) - before), **ending})
        suite.setting.finish("passed")

    def _measure(self, item: pytest.Item, following: pytest.Item | None) -> Message:
        suite, dice = self._suite, random.getstate()
        if self._recording:
            self._recorder.start()
        errors = suite.plugin.errors = []
        suite.effects.take()
        suite.forget_source()
        started = self._clock() - queued_seconds()
        outcome = suite.plugin.run(item, following)
        intact = self._recorder.stop()
        if os.getpid() != self._pid:
            os._exit(0)
        seconds = max(0.0, self._clock() - queued_seconds() - started)
        state = self._digest(seconds)
        seen, arcs = suite.effects.take(), self._recorder.take()
        generated = getattr(getattr(item, "obj", None), "is_hypothesis_test", False) is True
        return {
            "outcome": outcome,
            "error": errors[0] if errors else "",
            "seconds": seconds,
            "state": state,
            "arcs": flat(arcs),
            "path": path_of(arcs),
            "reaches_all": not intact or seen.untraceable,
            "reads": sorted(seen.read_targets),
            "chancy": seen.chancy or generated or random.getstate() != dice,
            "outside": seen.outside,
            "remote": seen.remote,
            "inputs": sorted(seen.read_outside),
        }

    def _digest(self, test_seconds: float) -> str | None:
        """The shared state, unless looking at it has already taken its share of the time."""
        self._digest_credit += _DIGEST_SHARE * test_seconds
        if self._digest_credit < 0 or not self._request["watch"]:
            self._suite.keep_track()
            return None
        started = self._clock() - queued_seconds()
        state = self._suite.digest()
        self._digest_credit -= self._clock() - queued_seconds() - started
        return state

    def _wide_fixture(self, name: str, scope: str) -> Generator[None, None, None]:
        """Record what a shared fixture runs as reached by every test that uses it, not only the first."""
        earlier = self._recorder.take()
        yield
        arcs = self._recorder.take()
        self._recorder.give_back(earlier | arcs)
        if arcs:
            items = self._suite.items
            within = [number for number, key in enumerate(self._keys) if key.startswith(scope.strip("."))]
            users = [number for number in within if name in getattr(items.get(self._keys[number]), "fixturenames", ())]
            later = [number for number in within if number >= self._suite.board.step()[1]]
            self._suite.setting.note({"users": users, "later": later, "arcs": flat(arcs)})


def module_files() -> dict[str, str]:
    """Where each module outside the standard library came from."""
    files = {
        name: vars(module).get("__file__")
        for name, module in sys.modules.copy().items()
        if name.partition(".")[0] not in sys.stdlib_module_names and type(module) is type(sys)
    }
    return {name: path for name, path in files.items() if isinstance(path, str)}
