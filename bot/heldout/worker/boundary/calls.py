"""The outermost calls into the product that no tap has seen, found with `sys.settrace`."""

import contextlib
import dis
import functools
import gc
import inspect
import io
import itertools
import re
import sys
import threading
from collections import Counter
from collections.abc import Callable
from types import CodeType, FrameType, FunctionType
from typing import Any

from .plain import edited, plain
from .requests import answer_of, credentials_in, header_names
from .watch import BoundaryWatch, Data

Tracer = Callable[[FrameType, str, Any], Any]
_AWAITS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_SUSPENDED_AT = ("YIELD_VALUE", "YIELD_FROM", "RESUME", "LOAD_CONST")  # by the version of Python
_COMMANDS = ("main", "cli", "handle")  # functions whose output counts
_PRIVATE = re.compile(r"<.*|_(?!_.*__$).*|__repr__|__hash__|__del__")
_IO = ("open", "socket.connect", "subprocess.Popen", "os.mkdir", "os.remove", "os.scandir")
_MOST_ITEMS, _MOST_LOOKS = 200, 40


class Calls:
    def __init__(self, watch: BoundaryWatch, heirs: dict[str, list[str]]) -> None:
        self._watch, self._heirs, self._thread = watch, heirs, threading.get_ident()
        self.also: Tracer | None = None  # another tracer that is to see every call
        self._suspended: dict[FrameType, _Call] = {}
        self._looks: Counter[int] = Counter()
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _IO and self._watch.current is not None and not str(arguments[0]).endswith((".py", ".pyc")):
            self._watch.current["does_io"] = True

    def forget(self) -> None:
        self._suspended.clear()
        self._looks.clear()

    def trace(self, frame: FrameType, event: str, argument: Any) -> Tracer | None:
        other, watch = self.also and self.also(frame, event, argument), self._watch
        if watch.current is not None or threading.get_ident() != self._thread:
            return other
        if watch.code.path_of(frame.f_code.co_filename):
            if call := self._suspended.pop(frame, None) or self._begin(frame):
                frame.f_trace_lines, call.other = False, other
                watch.enter(call.crossing)
                return call.trace
        elif not other and watch.is_test_code(frame.f_code.co_filename):
            frame.f_trace_lines = False
            return self._helper_ends
        return other

    def _begin(self, frame: FrameType) -> "_Call | None":
        watch, code = self._watch, frame.f_code
        self._looks[id(code)] += 1
        if self._looks[id(code)] > _MOST_LOOKS or not code.co_flags & inspect.CO_OPTIMIZED:
            return None
        if not (crossing := watch.arrive("call", code.co_name)):
            return None
        is_direct = bool(frame.f_back and watch.is_test_code(frame.f_back.f_code.co_filename))
        is_public = (is_direct or code.co_name in _COMMANDS) and not _PRIVATE.fullmatch(code.co_name)
        if is_public:
            arguments = {name: frame.f_locals[name] for name in _parameters(code) if name in frame.f_locals}
            crossing["label"] = _label(code, arguments)
            if is_direct and not code.co_flags & _AWAITS:
                self._vary(crossing, code, arguments)
        watch.crossings.append(crossing)
        return _Call(watch, crossing, self._suspended, is_public, code)

    def _vary(self, crossing: Data, code: CodeType, arguments: Data) -> None:
        crossing["given"] = {"arguments": plain(arguments, only_json=True)}
        if code.co_name != "__init__":
            crossing["inherits"] = self._heirs.get(type(arguments.get("self")).__name__, [])
        for variation in self._watch.waiting_at(crossing):
            with self._watch.instead(crossing, variation) as varied:
                if method := variation.get("method"):
                    varied["answer"] = _answer_of_method(arguments["self"], method)
                else:
                    varied["answer"] = _answer_to(code, edited({"arguments": arguments}, variation)["arguments"])

    def _helper_ends(self, frame: FrameType, event: str, result: Any) -> Tracer:
        """Keep the headers that a helper of the tests makes for a user, which the test may not keep itself."""
        if event == "return" and type(result) is dict and credentials_in(header_names(result)):
            code = frame.f_code
            first = next((name for name in _parameters(code) if name != "self"), "")
            who = frame.f_locals.get(first) if re.search("name|user|email|who|role", first) else None
            made = self._watch.made_by_helpers
            made[who if type(who) is str else f"user {len(made) + 1} of {code.co_name}()"] = result
        return self._helper_ends


class _Call:
    def __init__(
        self, watch: BoundaryWatch, crossing: Data, suspended: "dict[FrameType, _Call]", is_public: bool, code: CodeType
    ) -> None:
        self._watch, self.crossing, self._suspended, self._is_public = watch, crossing, suspended, is_public
        self.other: Tracer | None = None
        self._raised: Data | None = None
        self._items: list[Any] = []
        self._output = _Tee() if code.co_name in _COMMANDS and not code.co_flags & _AWAITS else None

    def trace(self, frame: FrameType, event: str, result: Any) -> Tracer:
        if self.other:
            self.other(frame, event, result)
        if event == "exception":
            error = result[1]
            self._raised = _exit(error) if isinstance(error, SystemExit) else self._watch.raised(error, result[2])
        elif event == "return":
            self._returned(frame, result)
        return self.trace

    def _returned(self, frame: FrameType, result: Any) -> None:
        flags, operation = frame.f_code.co_flags, dis.opname[frame.f_code.co_code[frame.f_lasti]]
        if flags & (inspect.CO_GENERATOR | _AWAITS) and operation in _SUSPENDED_AT:
            self._suspended[frame] = self
            if flags & inspect.CO_COROUTINE:  # what runs while it waits is most likely its doing
                return
            self._items += [plain(result)][: _MOST_ITEMS - len(self._items)]
        else:
            printed = self._output.end() if self._output else {}
            if self._is_public and not flags & inspect.CO_ASYNC_GENERATOR:
                value = self._items if flags & inspect.CO_GENERATOR else result
                answer = _answer(value) if operation.startswith("RETURN_") else self._raised
                self.crossing["answer"] = answer and answer | printed
        self._watch.leave()


class _Tee(io.StringIO):
    """Stands in for `sys.stdout` until it ends, and passes everything on."""

    def __init__(self) -> None:
        super().__init__()
        self._real, sys.stdout = sys.stdout, self

    def write(self, text: str) -> int:
        super().write(text)
        return self._real.write(text)

    @property
    def buffer(self) -> Any:
        return self._real.buffer

    def end(self) -> Data:
        sys.stdout = self._real
        return {"text": plain(self.getvalue())}


def _exit(error: SystemExit) -> Data:
    return {"exit": error.code if type(error.code) is int else int(error.code is not None)}


def _answer(value: Any) -> Data:
    """A view that a test calls itself gives a response."""
    if any(kind.__name__ in ("HttpResponseBase", "Response") for kind in type(value).__mro__):
        with contextlib.suppress(Exception):
            body = getattr(value, "body", None) or vars(value).get("_container", [b""])[0]
            return answer_of(int(value.status_code), value.headers.items(), body)
    return {"value": plain(value)}


def _parameters(code: CodeType) -> tuple[str, ...]:
    starred = bool(code.co_flags & inspect.CO_VARARGS) + bool(code.co_flags & inspect.CO_VARKEYWORDS)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]


def _label(code: CodeType, arguments: Data) -> str:
    return f"{type(arguments['self']).__name__}.{code.co_name}" if "self" in arguments else code.co_name


@functools.cache
def _function_of(code: CodeType) -> FunctionType | None:
    """None for a code that several closures share."""
    found = [each for each in gc.get_referrers(code) if isinstance(each, FunctionType) and each.__code__ is code]
    return found[0] if len(found) == 1 else None


def _answer_of_method(receiver: Any, name: str) -> Data:
    """Or of a property. One that needs arguments fails alike on both commits."""
    result = getattr(receiver, name)
    result = result() if inspect.ismethod(result) else result
    return _answer(list(itertools.islice(result, _MOST_ITEMS)) if inspect.isgenerator(result) else result)


def _answer_to(code: CodeType, arguments: Data) -> Data | None:
    if not (function := _function_of(code)):
        return None
    call = inspect.BoundArguments(inspect.signature(function, follow_wrapped=False), arguments)
    output = _Tee() if code.co_name in _COMMANDS else None
    try:
        result = function(*call.args, **call.kwargs)
        answer = _answer(
            list(itertools.islice(result, _MOST_ITEMS)) if code.co_flags & inspect.CO_GENERATOR else result
        )
    except SystemExit as error:
        answer = _exit(error)
    finally:
        printed = output.end() if output else {}
    return answer | printed
