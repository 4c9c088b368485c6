"""Why a hidden case failed, by its error's type, origin and phase. heldout decides what follows from it.

A `cause` says that the case fell short of the code:

    service     a server could not be reached, or a variable of the environment is not set
    module      a module that is not the project's, or not yet, could not be found; `name` says which
    name        the project's code lacks a module, attribute or parameter; `name` says which
    import      a library's name could not be imported
    program     a program could not be found
    fixture     something else failed before the code was called
    skip        the case was skipped on a condition; `name` is the reason

With `module` and `name`, `inside` says that the project's code asked for it, and not the case.

With no cause, `own` says that the error is known to be the product's, or the case's complaint about its answer. With
any failure, `outside` names what else went wrong meanwhile.
"""

import dis
import errno
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from types import FrameType, ModuleType
from typing import Any

from .outside import (
    OutsideWatch,
    chain_of,
    count_connections,
    frames_of,
    is_of_the_outside,
    lacks_a_variable,
    module_of,
    summary_of,
)

Cause = dict[str, Any]

_WORKER = os.path.dirname(os.path.dirname(__file__))
# Python gives these names only in its messages.
_NO_ATTRIBUTE = re.compile(r"(?:has no|does not have the) attribute '(\w+)'")
_PATCHED = re.compile(r"<(?:module '|class '|)([\w.]+)")  # how a patch that failed names its target
_OTHER_SIGNATURE = re.compile(r"(\w+)[\w.<>]*\(\) (?:got an unexpected keyword argument '(\w+)'|takes |missing )")
_NO_ROUTE = (errno.ENETUNREACH, errno.EHOSTUNREACH, errno.EADDRNOTAVAIL)
# What Python raises over a value. A case can get these from a constant, a compiled module or a command, none of which
# shows as a call of the code.
_ABOUT_A_VALUE = (
    AssertionError,
    ArithmeticError,
    AttributeError,
    LookupError,
    NameError,
    RecursionError,
    StopAsyncIteration,
    StopIteration,
    TypeError,
    ValueError,
)
# Tracing slows a case. One that has made this many calls is well under way, and is taken to have reached the code.
_MOST_TRACED = 20_000


class CaseWatch:
    """Follows one case at a time: whether it calls the project's code, and whether the outside fails it."""

    def __init__(self, plan: dict[str, Any]) -> None:
        self._is_test_name = re.compile(plan["test_name"]).fullmatch
        self._product, self.own_network = set(plan["product"]), plan["own_network"]
        self._folders = (f"{plan['top']}/", f"{plan['scratch']}/")
        self._libraries = (*plan["sites"], os.path.dirname(os.__file__), _WORKER)
        self._stubs = plan["roots"][-1]  # of the modules that only the other version has
        self._outside = OutsideWatch(self._is_own) if plan["watch_outside"] else None
        self._entered, self._calls = False, 0
        self._connections = (0, 0)

    def begin(self) -> None:
        self._entered, self._calls, self._connections = False, 0, count_connections()
        if self._outside:
            self._outside.begin()

    @contextmanager
    def in_body(self) -> Iterator[None]:
        """Notice the first call of the project's code in the block, unless someone else's tracer is at work."""
        earlier = sys.gettrace()

        def until_entered(frame: FrameType, event: Any, argument: Any) -> Any:
            waits_for_a_command = (module_of(frame), frame.f_code.co_name) == ("subprocess", "wait")
            self._calls += 1
            if waits_for_a_command or self._is_product_call(frame) or self._calls > _MOST_TRACED:
                self._entered = True
                sys.settrace(earlier)
            return earlier(frame, event, argument) if earlier else None

        if self._outside or not earlier:
            sys.settrace(until_entered)
        yield
        sys.settrace(earlier)

    def connection_failures(self) -> Cause:
        """What the kernel has counted since the case began. `localhost` may fail once, over IPv6, for each success."""
        if not self.own_network:  # the counts would be the whole machine's
            return {}
        failed, made = (now - before for now, before in zip(count_connections(), self._connections, strict=True))
        if failed and not made:
            return {"cause": "service", "outside": "a connection failed"}
        return {"outside": "a connection failed"} if failed > made else {}

    def outside(self, error: BaseException | None = None) -> Cause:
        """What went wrong outside the code, beside an error or a wrong answer."""
        blamed = self._outside and self._outside.blamed(error)
        return {"outside": blamed} if blamed else {}

    def cause(self, error: BaseException, *, in_body: bool, called: bool = False) -> Cause:
        """The cause of an error.

        `in_body`: it arose in the case itself, not in an import or a fixture. `called`: in a call of the code.
        """
        chain, last_frame = list(chain_of(error)), frames_of(error)[-1:]
        entered = called or self._entered or any(self._is_product_call(f) for each in chain for f in frames_of(each))
        inside = any(map(self._is_product_call, last_frame))
        lacking = self._lacking(error)
        if lacking and not inside:
            return lacking
        seen = self.outside(None if isinstance(error, AssertionError) and not inside else error)
        seen |= self.connection_failures() | _failed_command(last_frame)
        if "cause" in seen or any(map(_is_service_failure, chain)):
            return {**seen, "cause": "service"}
        if isinstance(error, FileNotFoundError) and last_frame and last_frame[0].f_code.co_name == "_execute_child":
            return {"cause": "program"}
        own = {**seen, "own": self._is_own_error(error)}
        if lacking:
            return {**lacking, **own, "inside": True}
        if in_body and (entered or _may_be_an_answer(error)):
            return own
        return {**seen, "cause": "fixture", "entered": entered}

    def missing_module(self, name: str) -> Cause:
        package, _, last = name.rpartition(".")
        return {"cause": "name", "name": last} if self._is_product(package) else {"cause": "module", "name": name}

    def missing_main(self, module: str) -> Cause:
        """The cause, if `python -m` cannot have found a module. Nothing is imported."""
        parts = module.split(".")
        folders = [folder for folder in sys.path if folder != self._stubs]
        for count, part in enumerate(parts, 1):
            if PathFinder.find_spec(part, folders) is None:
                return self.missing_module(".".join(parts[:count]))
            folders = [f"{folder}/{part}" for folder in folders]
        return {}

    def _is_own_error(self, error: BaseException) -> bool:
        """Whether the product raised it, or a check of its answer did, and no library's failure led to that."""
        chain = list(chain_of(error))
        handled = [each for each in chain[1:] if any(map(self._is_own, frames_of(each)))]
        # Python's complaint about a value is a usual way to an error of the product's own.
        earlier_are_own = all(self._is_raised_here(each) or _is_about_a_value(each) for each in handled)
        return self._is_raised_here(error) and earlier_are_own and not any(map(is_of_the_outside, chain))

    def _is_raised_here(self, error: BaseException) -> bool:
        frames = frames_of(error)
        if isinstance(error, ImportError) or not frames:
            return False
        if frames[-1].f_code.co_filename.startswith(_WORKER):  # a step tripped over an earlier one's result
            return _is_about_a_value(error)
        if not self._is_own(frames[-1]):  # then it has to be the case's own check, such as `assertEqual`
            is_check = isinstance(error, AssertionError) or type(error).__name__ == "Failed"
            return is_check and not any(map(self._is_product_call, frames))
        is_the_products = self._is_product(module_of(frames[-1])) and _is_from_a_raise_statement(error)
        return is_the_products or _is_about_a_value(error)

    def _lacking(self, error: BaseException) -> Cause:
        text = summary_of(error)
        if isinstance(error, ModuleNotFoundError) and error.name:
            return self.missing_module(error.name)
        if isinstance(error, ImportError):
            found = re.search(r"cannot import name '(\w+)'", text)
            if found and self._is_product(error.name or ""):
                return {"cause": "name", "name": found[1]}
            return {"cause": "import"}
        if isinstance(error, AttributeError) and (found := _NO_ATTRIBUTE.search(text)):
            patched = _PATCHED.search(text)
            home = patched[1] if error.obj is None and patched else _home_of(error.obj)
            if self._is_product(home):
                return {"cause": "name", "name": found[1]}
            return {"cause": "import"} if isinstance(error.obj, ModuleType) else {}
        if isinstance(error, TypeError) and (found := _OTHER_SIGNATURE.search(text)):
            return {"cause": "name", "name": found[2] or ""} if self._defines(found[1]) else {}
        is_stub = isinstance(error, NotImplementedError) and any(map(self._is_product_call, frames_of(error)[-1:]))
        return {"cause": "name", "name": ""} if is_stub else {}

    def _defines(self, name: str) -> bool:
        """Whether a function or class of this name is the product's own."""
        modules = (module for key, module in sys.modules.copy().items() if self._is_product(str(key)))
        found = (getattr(module, "__dict__", {}).get(name) for module in modules)
        return any(self._is_product(str(getattr(each, "__module__", ""))) for each in found)

    def _is_product(self, module: str) -> bool:
        return module.partition(".")[0] in self._product and not any(map(self._is_test_name, module.split(".")))

    def _is_product_call(self, frame: FrameType) -> bool:
        return frame.f_code.co_name != "<module>" and self._is_product(module_of(frame))

    def _is_own(self, frame: FrameType) -> bool:
        """Whether it runs the product, its tests' helpers or a case, rather than a library."""
        file = frame.f_code.co_filename
        in_the_project = file.startswith(self._folders) and not file.startswith(self._libraries)
        return in_the_project or self._is_product(module_of(frame))


def _home_of(owner: object) -> str:
    """The name of the module that an object is, or that its class comes from."""
    if isinstance(owner, ModuleType):
        return owner.__name__
    return (owner if isinstance(owner, type) else type(owner)).__module__


def _is_from_a_raise_statement(error: BaseException) -> bool:
    """Whether its last frame raised it, and did not get it from a compiled library."""
    last = error.__traceback__
    assert last
    while last.tb_next:
        last = last.tb_next
    return dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


def _is_about_a_value(error: BaseException) -> bool:
    return isinstance(error, _ABOUT_A_VALUE) and type(error).__module__.partition(".")[0] in sys.stdlib_module_names


def _may_be_an_answer(error: BaseException) -> bool:
    return isinstance(error, (*_ABOUT_A_VALUE, subprocess.SubprocessError)) and "NoneType" not in summary_of(error)


def _failed_command(frames: list[FrameType]) -> Cause:
    """A command that a failing test holds the result of. Why that ended as it did cannot be seen from here."""
    for value in (local for frame in frames for local in frame.f_locals.values()):
        if isinstance(value, (subprocess.CompletedProcess, subprocess.Popen)) and value.returncode:
            return {"outside": f"a command ended with exit code {value.returncode}"}
    return {}


def _is_service_failure(error: BaseException) -> bool:
    if isinstance(error, OSError) and (error.errno in _NO_ROUTE or type(error).__name__ == "gaierror"):
        return True
    return isinstance(error, ConnectionRefusedError) or lacks_a_variable(error)
