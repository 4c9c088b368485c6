"""Notes the calls that the suite makes of the project's code, as scenarios that can be replayed without it.

A scenario need not do all that its test did. It only has to be input of the kind that the code is meant for.
"""

import collections
import contextlib
import dataclasses
import dis
import enum
import inspect
import itertools
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType, FunctionType
from typing import Any

from ..values import NotPlain, Record, Ref, decode, encode
from .callables import Callee, first_argument, identify, offered_by, parameters_of
from .chains import CallChain, CallChains, KnownObject, NotedCall, Place, Scenarios
from .naming import Code, closure_name, fields_of
from .stand_ins import MAKE_MOCK, SET_MOCK, Callback, as_lambda, standard_object

# Looks at one function, so that a hot loop costs little.
_OUTER_LOOKS = 120  # in one test
_INNER_LOOKS, _ALL_INNER_LOOKS = 20, 400
_MOST_CALLS = 40_000  # after which the rest of a test runs at full speed
_RESUME = dis.opmap.get("RESUME")
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_YIELDS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_Tracer = Callable[[FrameType, str, Any], Any]


@dataclasses.dataclass
class _Running:
    """A frame of the project's that is outermost, or whose call was noted."""

    call: NotedCall | None = None
    chain: CallChain | None = None
    receiver: Any = None
    identified: bool = False
    inner: bool = False


class _Stack(threading.local):
    def __init__(self) -> None:
        self.frames: list[_Running] = []


class CallRecorder:
    def __init__(self, code: Code, wanted: list[str], most_alike: int) -> None:
        self._code, self._wanted = code, frozenset(wanted)
        # Code goes by its id, since hashing it is slow.
        self._identified: dict[tuple[int, type], Callee | None] = {}
        self._callees: dict[tuple[str, str, str], Callee] = {}
        self._direct: set[Callee] = set()
        self._entered: set[Callee] = set()
        self._unbuilt: dict[Callee, set[Place]] = {}
        self._chains, self._scenarios, self._stack = CallChains(), Scenarios(most_alike), _Stack()
        self._suspended: dict[FrameType, _Running] = {}
        self._closures: dict[int, collections.deque[FunctionType]] = {}
        self._callbacks: dict[int, dict[int, tuple[Callback, Any]]] = {}
        self._looks: collections.Counter[tuple[int, bool]] = collections.Counter()
        self._all_looks: collections.Counter[int] = collections.Counter()
        self._numbers = itertools.count()
        self._calls = 0  # of the project's code, in this test

    def keep_objects(self) -> None:
        """Let later tests use the objects made so far, by collection or by a fixture."""
        self._chains.make_lasting()

    def finish_test(self, test: str | None) -> None:
        """`test` is named if it may ask for the change: it is new or edited, or it has failed."""
        for chain in self._chains.finish():
            self._scenarios.offer(chain, test)
        self._looks.clear()
        self._calls = 0
        self._suspended.clear()
        self._stack.frames.clear()

    def findings(self) -> dict[str, Any]:
        for module in list(sys.modules.values()):
            if self._code.path_of(getattr(module, "__dict__", {}).get("__file__") or "") in self._wanted:
                with contextlib.suppress(Exception):
                    for callee in filter(None, offered_by(module, self._code)):
                        self._scenarios.number_of(self._canonical(callee))
        for callee in self._unbuilt:
            self._scenarios.number_of(callee)
        subjects = [
            callee.describe(self._code)
            | {"direct": callee in self._direct, "enters": callee in self._entered}
            | {"reaches": sorted(self._unbuilt.get(callee, ()))}
            for callee in self._scenarios.callees
        ]
        return {"subjects": subjects, "scenarios": self._scenarios.chosen()}

    def trace(self, frame: FrameType, event: str, argument: Any) -> _Tracer | None:
        """Note a call, as `sys.settrace`'s function. It asks for no lines, so it costs about one call for each."""
        running = frame.f_code
        path = self._code.path_of(running.co_filename)
        try:
            if path:
                self._calls += 1
                if self._calls > _MOST_CALLS:
                    sys.settrace(None)
                    return None
                return self._enter(frame, path)
            if id(running) in self._callbacks and self._stack.frames:
                frame.f_trace_lines = False
                return self._answered
            # The constructor of a dataclass or a model is not in the project's files.
            if running.co_name == "__init__" and self._is_made(type(first_argument(frame))):
                return self._enter(frame, None)
        except Exception:  # looking at the project's objects runs its code, and must not fail its test
            pass
        return None

    def _is_made(self, kind: type) -> bool:
        return self._code.owns(kind) and not issubclass(kind, enum.Enum)

    def _enter(self, frame: FrameType, path: str | None) -> _Tracer | None:
        running, frames = frame.f_code, self._stack.frames
        if running.co_flags & _SUSPENDS and _resumed(frame):
            entry = self._suspended.pop(frame, None)
        else:
            entry = self._note(frame)
        if entry is None and not frames:
            entry = _Running()
        if entry:
            frames.append(entry)
        if path in self._wanted:
            place = path, running.co_firstlineno
            for each in frames:
                if each.call:
                    each.call.reaches.add(place)
        if entry is None:
            return None
        frame.f_trace_lines = False
        return self._returned

    def _returned(self, frame: FrameType, event: str, result: Any) -> _Tracer | None:
        if event != "return" or not self._stack.frames:
            return self._returned
        entry, flags = self._stack.frames.pop(), frame.f_code.co_flags
        if entry.call and entry.chain:
            if flags & _SUSPENDS:
                self._suspended[frame] = entry
            if not flags & _YIELDS and not (entry.inner and entry.call.callee.form != "constructor"):
                with contextlib.suppress(Exception):
                    made = entry.receiver if entry.call.callee.attribute == "__init__" else result
                    self._bind(made, entry.call.name, entry.chain, inner=entry.inner)
        return None

    def _bind(self, thing: Any, target: str, chain: CallChain, *, inner: bool) -> None:
        kind = type(thing)
        if kind in (list, tuple) and "[" not in target:
            for place, item in enumerate(thing[:6]):
                self._bind(item, f"{target}[{place}]", chain, inner=inner)
            return
        is_closure = kind is FunctionType and self._code.path_of(thing.__code__.co_filename)
        known = self._chains.find(thing)
        if (is_closure or self._code.own_class(kind)) and (known is None or (known.chain.inner and not inner)):
            chain = next((each.chain for each in chain.members), chain)  # it may have been joined to another since
            self._chains.bind(thing, target, chain)
            if is_closure:
                self._closures.setdefault(id(thing.__code__), collections.deque(maxlen=30)).appendleft(thing)

    def _note(self, frame: FrameType) -> _Running | None:
        running, frames = frame.f_code, self._stack.frames
        inner = bool(frames) and (frames[0].identified or frames[-1].identified)
        looks = self._looks[id(running), inner] = self._looks[id(running), inner] + 1
        if looks > (_INNER_LOOKS if inner else _OUTER_LOOKS) or (
            inner and self._all_looks[id(running)] > _ALL_INNER_LOOKS
        ):
            return None if inner else _Running(identified=True)
        callee, receiver = self._identify(frame)
        if callee is None:
            return None
        inner = inner or bool(frames and not callee.decorated)
        if inner:
            self._all_looks[id(running)] += 1
            busy = receiver is not None and any(each.receiver is receiver for each in frames)
            if busy or not _is_public(callee):  # an object's calls of itself may meet it half-way through a change
                return None
        else:
            self._direct.add(callee)
        if running.co_flags & _YIELDS and frame.f_back and frame.f_back.f_globals.get("__name__") == "contextlib":
            self._entered.add(callee)
        number = next(self._numbers)
        entry = _Running(NotedCall(number, f"v{number}", callee, {}), None, receiver, identified=True, inner=inner)
        assert entry.call
        try:
            entry.chain = self._add(entry.call, receiver, callee.passed(frame), inner=inner)
        except NotPlain:
            entry.call.reaches = self._unbuilt.setdefault(callee, set())
        return entry

    def _identify(self, frame: FrameType) -> tuple[Callee | None, Any]:
        """What is being called, and on which object."""
        first = first_argument(frame)
        key = (id(frame.f_code), first if isinstance(first, type) else type(first))
        if key not in self._identified:
            callee = identify(frame, self._code)
            self._identified[key] = callee and self._canonical(callee)
        if callee := self._identified[key]:
            return callee, first if callee.has_receiver or callee.attribute == "__init__" else None
        for function in self._closures.get(id(frame.f_code), ()):  # one that an earlier call returned
            cells = zip(frame.f_code.co_freevars, function.__closure__ or (), strict=True)
            if all(frame.f_locals.get(name) is cell.cell_contents for name, cell in cells):
                owner = closure_name(function)
                return self._canonical(Callee(owner, "method", "__call__", function, parameters_of(function))), function
        return None, None

    def _canonical(self, callee: Callee) -> Callee:
        return self._callees.setdefault((callee.owner, callee.form, callee.attribute), callee)

    def _add(self, call: NotedCall, receiver: Any, passed: dict[str, Any], *, inner: bool) -> CallChain | None:
        callee, used = call.callee, list[KnownObject]()

        def stand_in(value: Any, convert: Callable[[Any], Any]) -> Any:
            known = self._chains.find(value)
            if known and inner and not known.chain.inner:
                known = None  # a test's own object would get the project's calls as well as the test's
            fields = fields_of(type(value)) if self._code.name_of(type(value)) else []
            if fields and not (known and any(each.callee.has_receiver for each in known.chain.calls)):
                return Record(self._code.name_of(type(value)) or "", {n: convert(getattr(value, n)) for n in fields})
            if not known and (other := standard_object(value, convert) or self._constant(value) or as_lambda(value)):
                return other
            if not known and self._is_blank(value):
                return Record(self._code.name_of(type(value)) or "", {})
            if known := known or (None if inner else self._mock_for(value)):
                used.append(known)
            return known and Ref(known.target)

        if callee.has_receiver:
            call.arguments["self"] = encode(self._receiver(receiver, used, inner=inner))
        for parameter in (each for each in callee.parameters if each.name in passed):
            optional = parameter.default is not parameter.empty
            if optional and parameter.name.startswith("_"):
                raise NotPlain("an option that is the project's own business")
            # Without an option that cannot be built, it is still a fair call.
            with contextlib.suppress(*[NotPlain] if optional else []):
                call.arguments[parameter.name] = self._code.portable(passed[parameter.name], stand_in)
        return self._chains.add(call, used, inner=inner)

    def _receiver(self, receiver: Any, used: list[KnownObject], *, inner: bool) -> Ref:
        known = self._chains.find(receiver) or (None if inner else self._attribute_for(receiver))
        if known and not (inner and not known.chain.inner):
            used.append(known)
            return Ref(known.target)
        if constant := self._constant(receiver):
            return constant
        is_plain = fields_of(type(receiver)) or self._is_blank(receiver)
        if known or not is_plain or not (owner := self._code.name_of(type(receiver))):
            raise NotPlain("how the object was made is not known")
        fields = {name: self._code.portable(getattr(receiver, name)) for name in fields_of(type(receiver))}
        parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in fields]
        constructor = self._canonical(Callee(owner, "constructor", "", None, parameters))
        used.append(self._made_by(receiver, constructor, fields, inner=inner))
        return Ref(used[-1].target)

    def _is_blank(self, thing: Any) -> bool:
        """Whether an object is of a class with no constructor, and still as it was made."""
        kind: Any = type(thing)
        has_none = kind.__init__ is object.__init__ and kind.__new__ is object.__new__
        return (
            has_none
            and self._code.owns(kind)
            and not getattr(thing, "__dict__", True)
            and bool(self._code.name_of(kind))
        )

    def _made_by(self, thing: Any, callee: Callee, arguments: dict[str, Any], *, inner: bool) -> KnownObject:
        number = next(self._numbers)
        call = NotedCall(-1 / (number + 1), f"v{number}", callee, arguments)  # it needs nothing, so it can come first
        return self._chains.bind(thing, call.name, CallChain([call], inner))

    def _attribute_for(self, thing: Any) -> KnownObject | None:
        """An object that a test took from a public attribute of a known one."""
        for known in self._chains.latest():
            for name, value in getattr(known.thing, "__dict__", {}).items():
                if value is thing and not name.startswith("_") and not known.chain.inner:
                    return self._chains.bind(thing, f"{known.target}.{name}", known.chain)
        return None

    def _constant(self, thing: Any) -> Ref | None:
        """An object that a module of the project offers by name, such as a sentinel."""
        if not self._code.owns(type(thing)):
            return None
        parts = type(thing).__module__.split(".")
        for module in (".".join(parts[:length]) for length in range(1, len(parts) + 1)):
            for name, value in getattr(sys.modules.get(module), "__dict__", {}).items():
                if value is thing and not name.startswith("_"):
                    return Ref(f"{module}:{name}")
        return None

    def _mock_for(self, thing: Any) -> KnownObject | None:
        callback = Callback.of(thing)
        if callback is None or self._code.path_of(callback.code.co_filename) or self._code.own_class(type(thing)):
            return None
        known = self._made_by(thing, MAKE_MOCK, {}, inner=False)
        known.chain.calls[0].callback = callback
        self._callbacks.setdefault(id(callback.code), {})[id(callback.receiver)] = callback, thing
        return known

    def _answered(self, frame: FrameType, event: str, answer: Any) -> _Tracer:
        """Note what a callable of the tests' answered. A clock that has moved is set before the call that read it."""
        listening = self._callbacks[id(frame.f_code)]
        found = listening.get(id(first_argument(frame))) or listening.get(id(None))
        if event == "return" and found:
            with contextlib.suppress(Exception):
                data = self._code.portable(answer)
                reader, known = next(self._outer_calls(), None), self._chains.find(found[1])
                if found[0].hear(frame, decode(data)) and reader and known:
                    arguments = {"self": encode(Ref(known.target)), "value": data}
                    setting = NotedCall(reader.number - 0.5, f"v{next(self._numbers)}", SET_MOCK, arguments)
                    self._chains.add(setting, [known], inner=False)
        return self._answered

    def _outer_calls(self) -> Iterator[NotedCall]:
        return (each.call for each in self._stack.frames if each.call and not each.inner)


def _is_public(callee: Callee) -> bool:
    names = [*callee.owner.replace(":", ".").split("."), callee.attribute]
    return not any(name.startswith("_") and not name.endswith("__") for name in names)


def _resumed(frame: FrameType) -> bool:
    """Whether a generator or a coroutine is waking, which Python reports as a call each time."""
    if _RESUME is None:
        return frame.f_lasti >= 0
    operation, place = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    return operation != _RESUME or bool(place & 3)
