"""Tries one input: a scenario, or the source text of a test."""

import contextlib
import importlib
import signal
import sys
import time
from collections.abc import Iterator
from types import FrameType
from typing import Any

import pytest

from ..awaiting import run_steps
from ..replay import NotFound, Replay
from ..scenario import Action
from .loading import Loading
from .looks import MISFIT, Looks
from .naming import Code
from .watch import Outside, Watch

_FIRST_CPU_SECONDS = 0.5  # the first call pays for compiled patterns and filled caches
_WAIT_SECONDS = 1.0  # on top of ten times the CPU time, for a call that waits for what never comes
_MOST_LOOKED_AT = 4  # results of one scenario
_EXIT = {"action": "exit"}
Message = dict[str, Any]


class OutOfTime(BaseException):
    pass


def _interrupt(number: int, frame: FrameType | None) -> None:
    caller = frame
    while caller:  # an import that is cut short leaves its module broken
        if caller.f_code.co_filename.startswith("<frozen importlib"):
            return
        caller = caller.f_back
    raise OutOfTime


class Probe:
    def __init__(self, code: Code, loading: Loading, request: Message) -> None:
        self._loading, self._watched, self._cpu_seconds = loading, request["watched"], request["cpu_seconds"]
        self._looks = Looks(code, request["attributes"], request["ordered"])
        self._names: dict[str, Any] = {"pytest": pytest}
        exec("\n".join(request["imports"]), self._names)
        for module in () if request["checks"] else request["modules"]:
            with contextlib.suppress(BaseException):
                importlib.import_module(module)
        self._checks = {number: compile(text, "<check>", "exec") for number, text in enumerate(request["checks"])}
        self._told: set[int] = set()  # probes whose meaning has been sent
        self._tried = 0
        self._watch = Watch(code, request["tolerated"])
        signal.signal(signal.SIGPROF, _interrupt)
        signal.signal(signal.SIGALRM, _interrupt)

    @contextlib.contextmanager
    def _limited(self) -> Iterator[None]:
        self._tried += 1
        self._watch.seen, self._watch.active = None, True
        seconds = self._cpu_seconds + (_FIRST_CPU_SECONDS if self._tried == 1 else 0)
        try:
            signal.setitimer(signal.ITIMER_PROF, seconds, 0.05)
            signal.setitimer(signal.ITIMER_REAL, _WAIT_SECONDS + 10 * self._cpu_seconds, 0.05)
            sys.setprofile(self._watch.profile if self._watched else None)
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.setitimer(signal.ITIMER_REAL, 0)
            sys.setprofile(None)
            self._watch.active = False

    def observe(self, steps: list[Message]) -> Message:
        """What each step gives, what the results look like in the end, and which probes it passes.

        A step that is late or reaches outside ends the scenario, and has no outcome.
        """
        hits = self._loading.hits
        hits.clear()
        answer: Message = {"steps": [], "looks": []}
        start = time.process_time()
        try:
            with self._limited():
                run_steps(self._observe(steps, answer))
        except (OutOfTime, MemoryError):
            answer["late"] = True
        except BaseException:
            answer["looks"] = []
        answer["new"] = [(probe, *self._loading.meaning(probe)) for probe in hits - self._told]
        self._told |= hits
        return answer | {"outside": self._watch.seen, "arcs": list(hits), "seconds": time.process_time() - start}

    async def _observe(self, steps: list[Message], answer: Message) -> None:
        replay, objects = Replay(), dict[int, tuple[int, Any]]()
        try:
            for number, step in enumerate(steps):
                outcome = await self._take(replay, step)
                if self._watch.seen:
                    return
                answer["steps"].append(outcome)
                if outcome and outcome[0] != "raised":
                    result = replay.result
                    if outcome[0] == "object" or outcome[2]:
                        objects.setdefault(id(result), (number, result))
                    replay.keep(step["name"])
            # The first object is often the one that the scenario is about.
            found = list(objects.values())
            for number, result in [*found[:1:-1][: _MOST_LOOKED_AT - 2], *found[1::-1]]:
                with contextlib.suppress(Outside):
                    seen = await self._looks.at(result, self._went_outside)
                    answer["looks"] += [(number, ways, outcome) for ways, outcome in seen]
                self._went_outside()
        finally:
            while replay.is_inside:
                await replay.take(_EXIT)

    def _went_outside(self) -> bool:
        """Whether a look did. That rules out the look, and not the scenario."""
        seen, self._watch.seen = self._watch.seen, None
        return seen is not None

    async def _take(self, replay: Replay, step: Message) -> list[Any] | None:
        """A step's outcome. None: it needs a result that is not there, or an argument that cannot be built."""
        replay.result = None
        try:
            error = await replay.take(step)
        except NotFound:
            return ["raised", [], MISFIT]
        except Exception:
            return None
        if isinstance(error, (OutOfTime, MemoryError)):
            raise error
        if error is None:
            return self._looks.returned(replay.result)
        return self._looks.raised(error, assigning=step["action"] == Action.SET.value)

    def check(self, setup_text: str) -> Message:
        """Which checks held, failed, broke or were dropped. One that failed or was dropped is not tried again."""
        answer: Message = {"held": [], "failed": [], "broke": [], "dropped": []}
        setup = compile(setup_text, "<setup>", "exec")
        for number, check in list(self._checks.items()):
            names = dict(self._names)
            try:
                with self._limited():
                    exec(setup, names)
                    exec(check, names)
                end = "held" if names.get("applied") else None
            except AssertionError:
                end = "failed"
            except (OutOfTime, MemoryError):
                end = "dropped"
            except BaseException:
                end = "broke"
            end = "dropped" if self._watch.seen else end  # it calls another function, and that one is not pure
            if end:
                answer[end].append(number)
            if end in ("failed", "dropped"):
                del self._checks[number]
        return answer | {"last": not self._checks}
