"""Notes the calls that the suite makes of the project's functions, with arguments that a test could build again."""

import dataclasses
import dis
import inspect
import json
import random
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from ..values import NotPlain, Record, decode, encode
from .callables import Callee, first_argument, identify
from .naming import Code

MOST_CALLS = 150  # kept for each function
MOST_STEPS = 8
_LOOKS = 60  # at one function in one test, so that a hot loop costs little
_RESUME = dis.opmap.get("RESUME")


@dataclasses.dataclass
class _History:
    """How an object was made, and which of its methods have been called since."""

    thing: Any  # held, so that its id stays its own
    record: Record | None  # None once that can no longer be told
    steps: list[Any] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class _Seen:
    target: Callee
    calls: dict[str, Any] = dataclasses.field(default_factory=dict)
    offered: int = 0
    direct: bool = False  # a test calls it itself
    reaches: set[tuple[str, int]] = dataclasses.field(default_factory=set)  # path and first line, of functions


class CallRecorder:
    def __init__(self, code: Code, wanted: list[str]) -> None:
        self._code, self._wanted = code, frozenset(wanted)
        self._targets: dict[tuple[CodeType, type], _Seen | None] = {}
        self._seen: dict[tuple[str, str], _Seen] = {}
        self._histories: dict[int, _History] = {}
        self._looks: dict[CodeType, int] = {}
        self._random = random.Random(0)

    def next_test(self) -> None:
        self._looks.clear()
        self._histories.clear()

    def trace(self, frame: FrameType, event: str, argument: Any) -> None:
        """Note a call, as `sys.settrace`'s function. It asks for no lines, so it costs one call for each call."""
        running = frame.f_code
        path = self._code.path_of(running.co_filename)
        # A dataclass's constructor has no file.
        if (path or (running.co_name == "__init__" and running.co_filename == "<string>")) and not _resumed(frame):
            looks = self._looks[running] = self._looks.get(running, 0) + 1
            try:
                if looks <= _LOOKS:
                    self._note(frame, path)
                elif history := self._histories.get(id(first_argument(frame))):
                    history.record = None
            except Exception:  # looking at the project's objects runs its code, and must not fail its test
                return

    def findings(self) -> list[dict[str, Any]]:
        return [
            seen.target.describe(self._code)
            | {"calls": list(seen.calls.values()), "direct": seen.direct, "reaches": sorted(seen.reaches)}
            for seen in self._seen.values()
        ]

    def _identify(self, frame: FrameType) -> _Seen | None:
        key = (frame.f_code, type(first_argument(frame)))
        if key not in self._targets:
            target = identify(frame, self._code)
            seen = self._seen.setdefault((target.owner, target.attribute), _Seen(target)) if target else None
            self._targets[key] = seen
        return self._targets[key]

    def _callers(self, frame: FrameType) -> Iterator[FrameType]:
        caller = frame.f_back
        while caller:
            if self._code.path_of(caller.f_code.co_filename) or caller.f_code.co_name == "__init__":
                yield caller
            caller = caller.f_back

    def _note(self, frame: FrameType, path: str | None) -> None:
        seen, callers = self._identify(frame), list(self._callers(frame))
        if path in self._wanted:
            for leader in filter(None, (seen, *map(self._identify, callers))):
                leader.reaches.add((path, frame.f_code.co_firstlineno))
        if seen is None:
            return
        target, receiver = seen.target, first_argument(frame)
        seen.direct |= not callers
        bound = target.form in ("constructor", "method", "property")
        if bound and any(first_argument(caller) is receiver for caller in callers):
            return  # an object's calls of its own methods may meet it half-way through a change
        passed = target.passed(frame)
        options = (each.name for each in target.parameters if each.default is not each.empty)
        if any(name in passed and name[0] == "_" for name in options):
            self._histories.pop(id(receiver), None)
            return  # an option that is the project's own business
        self._keep(seen, {"self": receiver, **passed} if target.form in ("method", "property") else passed)
        if target.form == "constructor":
            fields = self._fields(target, passed)
            self._histories[id(receiver)] = _History(receiver, None if fields is None else Record(target.owner, fields))
        elif target.form == "method" and (history := self._histories.get(id(receiver))):
            fields, name = self._fields(target, passed), target.attribute
            if fields is None or len(history.steps) >= MOST_STEPS or (name[0] == "_" and name[-2:] != "__"):
                history.record = None
            else:
                history.steps.append([name, encode(fields)])

    def _keep(self, seen: _Seen, passed: dict[str, Any]) -> None:
        histories = {name: self._histories[id(value)] for name, value in passed.items() if id(value) in self._histories}
        try:
            arguments = {
                name: self._code.portable(value, self._made if name in histories else self._untouched)
                for name, value in passed.items()
            }
        except NotPlain:
            return
        steps = [[name, *step] for name, history in histories.items() for step in history.steps]
        call = {"arguments": arguments, "steps": steps}
        key = json.dumps(call)
        if key in seen.calls:
            return
        seen.offered += 1
        if len(seen.calls) >= MOST_CALLS:  # a fair sample, or the last tests would have no say
            if self._random.randrange(seen.offered) >= MOST_CALLS:
                return
            del seen.calls[self._random.choice(list(seen.calls))]
        seen.calls[key] = call

    def _made(self, value: Any) -> Record | None:
        history = self._histories.get(id(value))
        return history.record if history else None

    def _untouched(self, value: Any) -> Record | None:
        history = self._histories.get(id(value))
        return history.record if history and not history.steps else None

    def _fields(self, target: Callee, passed: dict[str, Any]) -> dict[str, Any] | None:
        """Arguments under their names or, where they must go by position, under their numbers."""
        by_position = any(
            each.kind in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL) and each.name in passed
            for each in target.parameters
        )
        is_method = target.form == "method"
        positional: list[Any] = []
        named: dict[str, Any] = {}
        for each in target.parameters:
            if each.kind is each.VAR_POSITIONAL:
                positional += passed.get(each.name, ())
            elif each.kind is each.VAR_KEYWORD:
                named |= passed.get(each.name, {})
            elif each.kind is not each.KEYWORD_ONLY and (by_position or (is_method and each.default is each.empty)):
                positional.append(passed.get(each.name, each.default))
            elif each.name in passed:
                named[each.name] = passed[each.name]
        fields = {str(number): value for number, value in enumerate(positional)} | named
        try:
            return {name: decode(self._code.portable(value, self._untouched)) for name, value in fields.items()}
        except NotPlain:
            return None


def _resumed(frame: FrameType) -> bool:
    """Whether the frame is a generator that is waking, which Python reports as a call each time."""
    if not frame.f_code.co_flags & inspect.CO_GENERATOR:
        return False
    if _RESUME is None:
        return frame.f_lasti >= 0
    operation, place = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    return operation != _RESUME or bool(place & 3)
