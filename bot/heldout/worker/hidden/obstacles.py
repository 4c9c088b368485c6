"""Why a hidden case failed, where that was not the code's answer. heldout decides what follows from it.

A cause is one of these, or there is none:

    service     a server could not be reached, or a variable of the environment is not set
    module      a module that is not the project's, or not yet, could not be found; `name` says which
    name        the project's code lacks a module, attribute or parameter; `name` says which
    import      a module failed while a command imported it
    program     a command's program could not be found
    fixture     something else failed before the code was called
    skip        the case was skipped on a condition; `name` is the reason

With `module` and `name`, `inside` says that the project's code asked for it, and not the case.
"""

import re
import subprocess
import sys
import traceback
from collections.abc import Iterator
from types import FrameType, ModuleType
from typing import Any

Cause = dict[str, Any]

_NO_SERVICE = re.compile(
    r"Connection(Refused)?Error|ConnectError|gaierror|ImproperlyConfigured|connection (refused|failed|to server)"
    r"|network is unreachable|name or service not known|name resolution|unable to open database"
    r"|(could not|couldn't|can't|cannot|failed to|unable to) connect|validation errors? for \w*Settings"
    r"|environment variable|(?-i:[A-Z]+_[A-Z_]+)\W? (is )?(not set|unset|missing|required|must be set)"
    r"|\b(set|missing) \W?(?-i:[A-Z]+_[A-Z_]+)",
    re.IGNORECASE,
)
_NO_VARIABLE = re.compile(r'(<frozen os>|/os\.py)", line \d+, in __getitem__')
_NO_MODULE = re.compile(r"No module named '?([\w.]+)")
_NO_ATTRIBUTE = re.compile(r"(?:has no|does not have the) attribute '(\w+)'")
_PATCHED = re.compile(r"<(?:module '|class '|)([\w.]+)")  # how a patch that failed names its target
_OTHER_SIGNATURE = re.compile(r"(\w+)[\w.<>]*\(\) (?:got an unexpected keyword argument '(\w+)'|takes |missing )")
_IN_AN_IMPORT = re.compile(r"in <module>\n\s+(from|import) ")
# A case can get these from a constant, a compiled module or a command, none of which shows as a call of the code.
_ANSWERS = (
    AssertionError,
    ArithmeticError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    subprocess.SubprocessError,
)
# Tracing slows a case. One that has made this many calls is well under way, and is taken to have reached the code.
_MOST_TRACED = 20_000


class CaseWatch:
    """Follows one case at a time: whether it calls the project's code, and whether its connections fail."""

    def __init__(self, product: list[str], test_name: str, own_network: bool) -> None:
        self._is_test_name = re.compile(test_name).fullmatch
        self._product, self.own_network = set(product), own_network
        self._entered, self._calls = False, 0
        self._connections = (0, 0)

    def begin(self) -> None:
        self._entered, self._calls, self._connections = False, 0, self._count_connections()

    def trace(self, frame: FrameType, event: str, argument: Any) -> None:
        """Wait for the first call of the project's code, as `sys.settrace`'s function, and then stop tracing."""
        waits_for_a_command = (frame.f_globals.get("__name__"), frame.f_code.co_name) == ("subprocess", "wait")
        self._calls += 1
        if waits_for_a_command or self._is_product_call(frame) or self._calls > _MOST_TRACED:
            self._entered = True
            sys.settrace(None)

    def reached_no_server(self) -> bool:
        """Whether connections have only failed since the case began. The kernel counts a C driver's too."""
        failed_before, made_before = self._connections
        failed, made = self._count_connections()
        return failed > failed_before and made == made_before

    def cause(self, error: BaseException, *, in_body: bool, called: bool = False) -> Cause:
        """The cause of an error, if it was not the code's answer.

        `in_body`: it arose in the case itself, not in an import or a fixture. `called`: in a call of the code.
        """
        chain = list(chain_of(error))
        frames = [frame for each in chain for frame, _ in traceback.walk_tb(each.__traceback__)]
        entered = called or self._entered or any(map(self._is_product_call, frames))
        if lacking := self._lacking(error):
            return {**lacking, "inside": any(map(self._is_product_call, frames[-1:]))}
        if any(map(_is_service_failure, chain)) or self.reached_no_server():
            return {"cause": "service"}
        if isinstance(error, FileNotFoundError) and frames and frames[-1].f_code.co_name == "_execute_child":
            return {"cause": "program"}
        for stderr in _complaints_of_commands(error, frames):
            if cause := self.command_cause(stderr):
                return cause
        if in_body and (entered or (isinstance(error, _ANSWERS) and "NoneType" not in _text(error))):
            return {}
        return {"cause": "fixture", "entered": entered}

    def command_cause(self, stderr: str) -> Cause:
        """The cause of a command's failure, from the end of what it printed."""
        last_words = stderr[-2000:]
        if found := _NO_MODULE.search(last_words):
            return self.missing_module(found[1])
        if _NO_SERVICE.search(last_words) or _NO_VARIABLE.search(last_words):
            return {"cause": "service"}
        return {"cause": "import"} if _IN_AN_IMPORT.search(last_words) else {}

    def missing_module(self, name: str) -> Cause:
        package, _, last = name.rpartition(".")
        return {"cause": "name", "name": last} if self._is_product(package) else {"cause": "module", "name": name}

    def _lacking(self, error: BaseException) -> Cause:
        text = _text(error)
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
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        is_stub = isinstance(error, NotImplementedError) and any(map(self._is_product_call, frames[-1:]))
        return {"cause": "name", "name": ""} if is_stub else {}

    def _defines(self, name: str) -> bool:
        """Whether a function or class of this name is the product's own."""
        modules = (module for key, module in sys.modules.copy().items() if self._is_product(str(key)))
        found = (getattr(module, "__dict__", {}).get(name) for module in modules)
        return any(self._is_product(str(getattr(each, "__module__", ""))) for each in found)

    def _is_product(self, module: str) -> bool:
        return module.partition(".")[0] in self._product and not any(map(self._is_test_name, module.split(".")))

    def _is_product_call(self, frame: FrameType) -> bool:
        return frame.f_code.co_name != "<module>" and self._is_product(str(frame.f_globals.get("__name__")))

    def _count_connections(self) -> tuple[int, int]:
        """Count failed and accepted connections. Outside the sandbox, the counts are the whole machine's."""
        if not self.own_network:
            return 0, 0
        try:
            with open("/proc/self/net/snmp") as file:
                rows = [line.split() for line in file]
        except OSError:
            return 0, 0
        counts = {
            names[0] + name: value
            for names, values in zip(rows[::2], rows[1::2], strict=False)
            for name, value in zip(names, values, strict=False)
        }
        failed = sum(int(counts.get(name, 0)) for name in ("Tcp:AttemptFails", "Ip:OutNoRoutes", "Udp:NoPorts"))
        return failed, int(counts.get("Tcp:PassiveOpens", 0))


def chain_of(error: BaseException) -> Iterator[BaseException]:
    """An error, what led to it, and the members of any group among them."""
    seen, pending = set(), [error]
    while pending:
        each = pending.pop()
        if id(each) not in seen:
            seen.add(id(each))
            yield each
            members = each.exceptions if hasattr(type(each), "subgroup") else ()  # type: ignore[attr-defined]
            pending += [other for other in (each.__cause__ or each.__context__, *members) if other is not None]


def _home_of(owner: object) -> str:
    """The name of the module that an object is, or that its class comes from."""
    if isinstance(owner, ModuleType):
        return owner.__name__
    return (owner if isinstance(owner, type) else type(owner)).__module__


def _complaints_of_commands(error: BaseException, frames: list[FrameType]) -> Iterator[str]:
    """What the commands that a failing test ran, and that failed, wrote to their error output."""
    for value in (error, *(local for frame in frames[-1:] for local in frame.f_locals.values())):
        if isinstance(value, (subprocess.CompletedProcess, subprocess.CalledProcessError)) and value.returncode:
            stderr = value.stderr or ""
            yield stderr.decode(errors="replace") if isinstance(stderr, bytes) else str(stderr)


def _text(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(type(error), error))


def _is_service_failure(error: BaseException) -> bool:
    if isinstance(error, AssertionError) or not isinstance(error, Exception):  # a check, which may quote any text
        return False
    last_frame = "".join(traceback.format_tb(error.__traceback__)[-1:])
    at_a_socket = isinstance(error, OSError) and "connect(" in last_frame
    return at_a_socket or bool(_NO_SERVICE.search(_text(error)) or _NO_VARIABLE.search(last_frame))
