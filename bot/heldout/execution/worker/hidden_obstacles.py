"""Why a hidden case failed, where that was not the code's answer. heldout decides what follows from it.

A cause is one of these, or there is none:

    service     a server could not be reached, or a variable of the environment is not set
    module      a module that is not the project's, or not yet, could not be found; `name` says which
    name        the project's code lacks a module, attribute or parameter; `name` says which
    import      a module failed while a command imported it
    program     a command's program could not be found
    fixture     something else failed before the code was called
    skip        the case was skipped on a condition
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
    r"|(could not|couldn't|can't|cannot|failed to|unable to) connect|validation errors? for \w*Settings",
    re.IGNORECASE,
)
_NO_VARIABLE = re.compile(r'(<frozen os>|/os\.py)", line \d+, in __getitem__')
_NO_MODULE = re.compile(r"No module named '?([\w.]+)")
_NO_ATTRIBUTE = re.compile(r"(?<!'NoneType' object) (?:has no|does not have the) attribute '(\w+)'")
_OTHER_SIGNATURE = re.compile(r"unexpected keyword argument '(\w+)'|positional argument|takes no arguments")
_IN_AN_IMPORT = re.compile(r"in <module>\n\s+(from|import) ")
_TEST_MODULE = re.compile(r"(^|\.)(tests?|conftest|test_\w+)(\.|$)")
# A case can get these from a constant, a compiled module or a command, none of which shows as a call of the code.
_ANSWERS = (AssertionError, ArithmeticError, LookupError, TypeError, ValueError, subprocess.SubprocessError)


class CaseWatch:
    """Follows one case at a time: whether it calls the project's code, and whether its connections fail."""

    def __init__(self, product: list[str], own_network: bool) -> None:
        self._product, self._own_network = set(product), own_network
        self._entered = False
        self._connections = (0, 0)

    def begin(self) -> None:
        self._entered, self._connections = False, self._count_connections()

    def trace(self, frame: FrameType, event: str, argument: Any) -> None:
        """For `sys.settrace`. It takes itself out at the first call of the project's code."""
        if self._is_product_call(frame):
            self._entered = True
            sys.settrace(None)

    def reached_no_server(self) -> bool:
        """The kernel's word, which holds too for a driver written in C and for an error that the code swallows."""
        (failed_before, made_before), (failed, made) = self._connections, self._count_connections()
        return failed > failed_before and made == made_before

    def cause(self, error: BaseException, *, in_body: bool, called: bool = False) -> Cause:
        """`in_body`: it arose in the case itself, not in an import or a fixture. `called`: in a call of the code."""
        chain = list(chain_of(error))
        frames = [frame for each in chain for frame, _ in traceback.walk_tb(each.__traceback__)]
        entered = called or self._entered or any(map(self._is_product_call, frames))
        if lacking := self._lacking(error):
            return lacking
        if any(map(_is_service_failure, chain)) or self.reached_no_server():
            return {"cause": "service", "entered": entered and in_body}
        if in_body and (entered or isinstance(error, _ANSWERS)):
            return {}
        return {"cause": "fixture", "entered": entered}

    def command_cause(self, stderr: str) -> Cause:
        """The same, from the end of what a command printed."""
        last_words = stderr[-2000:]
        if found := _NO_MODULE.search(last_words):
            return self.missing_module(found[1])
        if _NO_SERVICE.search(last_words) or _NO_VARIABLE.search(last_words):
            return {"cause": "service", "entered": True}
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
            owner = error.obj
            is_foreign = isinstance(owner, ModuleType) and not self._is_product(owner.__name__)
            return {"cause": "import"} if is_foreign else {"cause": "name", "name": found[1]}
        if isinstance(error, TypeError) and (found := _OTHER_SIGNATURE.search(text)):
            return {"cause": "name", "name": found[1] or ""}
        return {"cause": "name", "name": ""} if isinstance(error, NotImplementedError) else {}

    def _is_product(self, module: str) -> bool:
        return module.partition(".")[0] in self._product and not _TEST_MODULE.search(module)

    def _is_product_call(self, frame: FrameType) -> bool:
        return frame.f_code.co_name != "<module>" and self._is_product(str(frame.f_globals.get("__name__")))

    def _count_connections(self) -> tuple[int, int]:
        """Those that failed and those that were accepted. Outside the sandbox, the counts are the whole machine's."""
        if not self._own_network:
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


def _text(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(type(error), error))


def _is_service_failure(error: BaseException) -> bool:
    if isinstance(error, AssertionError) or not isinstance(error, Exception):  # a check, which may quote any text
        return False
    last_frame = "".join(traceback.format_tb(error.__traceback__)[-1:])
    at_a_socket = isinstance(error, OSError) and "connect(" in last_frame
    return at_a_socket or bool(_NO_SERVICE.search(_text(error)) or _NO_VARIABLE.search(last_frame))
