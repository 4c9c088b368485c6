"""How a test would refer to the project's functions and values."""

import builtins
import collections
import dataclasses
import enum
import functools
import os
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType
from typing import Any

from ..values import Member, NotPlain, encode

MOST_PARTS = 500  # of one value; a larger one makes no readable test
_CONTAINERS = (list, tuple, set, frozenset)
_MAPPINGS = (dict, collections.OrderedDict, collections.defaultdict, collections.Counter)
_ATOMS = frozenset({type(None), bool, int, float, complex, range})
# Given a value that is not plain data, and the function that converts its parts: what stands for it, or None.
StandIn = Callable[[Any, Callable[[Any], Any]], Any]


class Code:
    """Tells the project's own code from its tests and from everything else."""

    def __init__(self, root: str, sources: list[str]) -> None:
        paths = {os.path.realpath(os.path.join(root, path)): path for path in sources}
        self.path_of: Callable[[str], str | None] = functools.cache(lambda file: paths.get(os.path.realpath(file)))
        self._names: dict[Any, str] = {}

    def owns(self, thing: Any) -> bool:
        return self.holds(sys.modules.get(getattr(thing, "__module__", None) or ""))

    def holds(self, module: Any) -> bool:
        return self.path_of(getattr(module, "__dict__", {}).get("__file__") or "") is not None

    def own_class(self, kind: type) -> type | None:
        """The class itself or, if a test derived it, the project's class behind it."""
        return next(filter(self.owns, kind.__mro__), None)

    def class_name(self, kind: type) -> str:
        """A name under which objects share their methods. It need not be one that can be imported."""
        if own := self.own_class(kind):
            return self.name_of(own) or f"{own.__module__}:{own.__name__}"
        return next(filter(None, map(self.name_of, kind.__mro__)))

    def name_of(self, thing: Any) -> str | None:
        """The "module:Name" of a class or function, by the outermost package that exports it."""
        # Having none is not remembered: an enum makes its members before its module has it.
        if thing not in self._names and (name := self._find_name(thing)):
            self._names[thing] = name
        return self._names.get(thing)

    def _find_name(self, thing: Any) -> str | None:
        name, home = getattr(thing, "__qualname__", ""), getattr(thing, "__module__", None) or ""
        if getattr(builtins, name, None) is thing:
            return f"builtins:{name}"
        if not (self.owns(thing) or home.partition(".")[0] in sys.stdlib_module_names):
            return None
        parts = home.split(".")
        packages = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
        # `operator.add` and its like are written in C, in a module of the same name with an underscore.
        for module in (*([home.lstrip("_")] if home in sys.stdlib_module_names else ()), *packages):
            found = sys.modules.get(module)
            for part in name.split("."):
                found = getattr(found, "__dict__", {}).get(part)
            if found is thing:
                return f"{module}:{name}"
        return None

    def portable(self, value: Any, stand_in: StandIn = lambda value, convert: None, most: int = MOST_PARTS) -> Any:
        """JSON data from which a test can build `value` again, which is left as it was."""
        parts = 0

        def convert(value: Any) -> Any:
            nonlocal parts
            kind = type(value)
            is_text = kind in (str, bytes, bytearray)
            parts += 1 + (len(value) // 10 if is_text else value.bit_length() // 8 if kind is int else 0)
            if parts > most:
                raise NotPlain("too large")
            if is_text or kind in _ATOMS or _is_standard_scalar(value):
                return value
            if kind in _CONTAINERS:
                return kind(map(convert, value))
            if kind in _MAPPINGS:
                return {convert(key): convert(item) for key, item in value.items()}
            if issubclass(kind, (type, FunctionType, BuiltinFunctionType)) and (name := self.name_of(value)):
                module, _, name = name.partition(":")
                return Member(f"{module}:", name)
            if issubclass(kind, enum.Enum) and (name := self.name_of(kind)) and value.name in kind.__members__:
                return Member(name, value.name)
            if (other := stand_in(value, convert)) is not None:
                return other
            raise NotPlain(kind.__name__)

        return encode(convert(value))


def closure_name(function: FunctionType) -> str:
    """What stands for the class of a function that another one returned."""
    code = function.__code__
    return f"{function.__globals__.get('__name__')}:{code.co_name.strip('<>_')}_{code.co_firstlineno}"


def fields_of(kind: type) -> list[str]:
    """The field names of a named tuple, or of a dataclass whose constructor was written for it."""
    if issubclass(kind, tuple):
        return list(getattr(kind, "_fields", ()))
    if dataclasses.is_dataclass(kind) and kind.__dataclass_params__.init:  # type: ignore[attr-defined]
        return [field.name for field in dataclasses.fields(kind) if field.init]
    return []


def _is_standard_scalar(value: Any) -> bool:
    if type(value).__module__ not in ("datetime", "decimal", "fractions", "uuid") or hasattr(value, "fromutc"):
        return False
    # A named time zone would come back as a fixed offset.
    return type(getattr(value, "tzinfo", None)).__name__ in ("NoneType", "timezone")
