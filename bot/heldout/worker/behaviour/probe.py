"""Tries one input: the same source text that a grown test would hold."""

import contextlib
import dis
import itertools
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any

import pytest

from ..values import NotPlain
from .naming import MOST_PARTS, Code
from .watch import Watch

_CPU_SECONDS = 0.05
_FIRST_CPU_SECONDS = 0.5  # the first call pays for compiled patterns and filled caches
_MOST_VIEWS = 30
_RAISE = dis.opmap["RAISE_VARARGS"]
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
    def __init__(self, code: Code, request: Message) -> None:
        self._code, self._watch, self._watched = code, Watch(), request["watched"]
        self._traced = frozenset(request["traced"])
        self._names: dict[str, Any] = {"pytest": pytest}
        exec("\n".join(request["imports"]), self._names)
        self._checks = {number: compile(text, "<check>", "exec") for number, text in enumerate(request["checks"])}
        self._arcs: set[tuple[str, int, int]] = set()
        self._numbers: dict[tuple[str, int, int], int] = {}
        self._tried = 0
        warnings.simplefilter("error")  # many suites do, and a test should hold in those too
        signal.signal(signal.SIGPROF, _interrupt)

    @contextlib.contextmanager
    def _limited(self) -> Iterator[None]:
        self._tried += 1
        self._watch.seen, self._watch.active = None, True
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS if self._tried > 1 else _FIRST_CPU_SECONDS, 0.01)
        sys.setprofile(self._watch.profile if self._watched else None)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            sys.setprofile(None)
            sys.settrace(None)
            self._watch.active = False

    def observe(self, script: Message) -> Message:
        """What the call gives, as expressions with their values, and the steps from line to line that it takes."""
        self._arcs.clear()
        try:
            with self._limited():
                answer = self._observe(script)
        except (OutOfTime, MemoryError, RecursionError):
            answer = {"late": True}
        except BaseException:
            answer = {"unbuilt": True}
        new = sorted(self._arcs - self._numbers.keys())
        self._numbers.update((arc, number) for number, arc in enumerate(new, len(self._numbers)))
        return answer | {"outside": self._watch.seen, "new": new, "arcs": [self._numbers[arc] for arc in self._arcs]}

    def _observe(self, script: Message) -> Message:
        names = dict(self._names)
        call = compile(script["call"], "<call>", "exec")
        sys.settrace(self._trace if self._traced else None)
        exec(script["setup"], names)
        before = self._views(names, script["mutable"])
        try:
            exec(call, names)
            lazy = isinstance(names.get("result"), Iterator)
            if lazy:
                names["result"] = list(itertools.islice(names["result"], MOST_PARTS + 1))
        except (MemoryError, RecursionError):
            raise
        except Exception as error:
            kinds = list(filter(None, map(self._code.name_of, type(error).__mro__)))
            return {"raised": kinds, "deliberate": self._deliberate(error)}
        views = self._views(names, ["result"] if "result" in names else [])
        after = self._views(names, script["mutable"])
        return {
            "views": views | after,
            "lazy": lazy,
            "changed": [view for view in after if after[view] != before.get(view)],
        }

    def _deliberate(self, error: Exception) -> bool:
        """Whether an error comes from a `raise` in the project's own code, and is not a failed `assert`."""
        last = error.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        if last is None or isinstance(error, (AssertionError, NotImplementedError)):
            return False
        running = last.tb_frame.f_code
        return bool(self._code.path_of(running.co_filename)) and running.co_code[last.tb_lasti] == _RAISE

    def _views(self, names: dict[str, Any], variables: list[str]) -> Message:
        """Expressions with their values: a plain value whole, and a project's object by its public attributes."""
        tracer = sys.gettrace()
        sys.settrace(None)
        views: Message = {}
        for variable in variables:
            value = names[variable]
            try:
                views[variable] = self._code.portable(value)
            except NotPlain:
                for view in self._ways_in(variable, value):
                    with contextlib.suppress(Exception):
                        if not callable(seen := eval(view, names)) or isinstance(seen, type):
                            views[view] = self._code.portable(seen)
        sys.settrace(tracer)
        return views

    def _ways_in(self, variable: str, value: Any) -> list[str]:
        kinds = ((Mapping, "dict"), (bytes, "bytes"), (str, "str"), (Sequence, "list"))
        whole = [f"{reader}({variable})" for kind, reader in kinds if isinstance(value, kind)][:1]
        public = [name for name in dir(value) if not name.startswith("_")] if self._code.owns(type(value)) else []
        # Reading a cache's items may reorder them, so they come last.
        return [*(f"{variable}.{name}" for name in public[:_MOST_VIEWS]), *whole]

    def _trace(self, frame: FrameType, event: str, argument: Any) -> Callable[..., Any] | None:
        path = self._code.path_of(frame.f_code.co_filename) or ""
        if path not in self._traced or frame.f_code.co_name == "<module>":
            return None
        last = 0

        def step(frame: FrameType, event: str, argument: Any) -> Callable[..., Any]:
            nonlocal last
            if event in ("line", "return"):
                line = frame.f_lineno if event == "line" else 0
                self._arcs.add((path, last, line))
                last = line
            return step

        return step

    def check(self, script: Message) -> Message:
        """Which checks held, failed, broke or were dropped. One that failed or was dropped is not tried again."""
        answer: Message = {"held": [], "failed": [], "broke": [], "dropped": []}
        setup = compile(script["setup"], "<setup>", "exec")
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
