"""How a test would refer to the project's functions and values."""

import builtins
import dataclasses
import enum
import functools
import os
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType
from typing import Any

from ..values import Member, NotPlain, Record, encode

MOST_PARTS = 300  # of one value; a larger one makes no readable test
_CONTAINERS = (list, tuple, set, frozenset)


class Code:
    """Tells the project's own code from its tests and from everything else."""

    def __init__(self, root: str, sources: list[str]) -> None:
        paths = {os.path.realpath(os.path.join(root, path)): path for path in sources}
        self.path_of: Callable[[str], str | None] = functools.cache(lambda file: paths.get(os.path.realpath(file)))
        self.name_of: Callable[[Any], str | None] = functools.cache(self._find_name)

    def owns(self, thing: Any) -> bool:
        module = sys.modules.get(getattr(thing, "__module__", None) or "")
        return self.path_of(getattr(module, "__file__", None) or "") is not None

    def _find_name(self, thing: Any) -> str | None:
        """The "module:Name" of a class or function, by the outermost package that exports it."""
        name, home = getattr(thing, "__qualname__", ""), getattr(thing, "__module__", None) or ""
        if getattr(builtins, name, None) is thing:
            return f"builtins:{name}"
        if not (self.owns(thing) or home.partition(".")[0] in sys.stdlib_module_names):
            return None
        parts = home.split(".")
        for module in (".".join(parts[:length]) for length in range(1, len(parts) + 1)):
            found = sys.modules.get(module)
            for part in name.split("."):
                found = getattr(found, "__dict__", {}).get(part)
            if found is thing:
                return f"{module}:{name}"
        return None

    def portable(self, value: Any, made: Callable[[Any], Record | None] = lambda value: None) -> Any:
        """JSON data from which a test can build `value` again, which is left as it was. `made` knows other objects."""
        parts = 0

        def convert(value: Any) -> Any:
            nonlocal parts
            kind = type(value)
            parts += 1 + (len(value) // 10 if kind in (str, bytes, bytearray) else 0)
            if parts > MOST_PARTS:
                raise NotPlain("too large")
            if kind in _CONTAINERS:
                return kind(map(convert, value))
            if kind is dict:
                return {convert(key): convert(item) for key, item in value.items()}
            if isinstance(value, (type, FunctionType, BuiltinFunctionType)):
                module, _, name = self._required(value).partition(":")
                return Member(f"{module}:", name)
            if isinstance(value, enum.Enum):
                return Member(self._required(kind), value.name)
            if record := made(value):
                return record
            if fields := _fields(value):
                return Record(self._required(kind), {name: convert(getattr(value, name)) for name in fields})
            if _is_standard_scalar(value):
                return value
            raise NotPlain(kind.__name__)

        return encode(convert(value))

    def _required(self, thing: Any) -> str:
        if name := self.name_of(thing):
            return name
        raise NotPlain("it cannot be imported")


def _fields(value: Any) -> list[str]:
    """The field names of a named tuple, or of a dataclass whose constructor was written for it."""
    kind = type(value)
    if issubclass(kind, tuple):
        return list(getattr(kind, "_fields", ()))
    if dataclasses.is_dataclass(kind) and kind.__dataclass_params__.init:  # type: ignore[attr-defined]
        return [field.name for field in dataclasses.fields(kind) if field.init]
    return []


def _is_standard_scalar(value: Any) -> bool:
    kind = type(value)
    if kind.__module__ == "builtins":
        return value is None or kind in (bool, int, float, complex, str, bytes, bytearray, range)
    # A named time zone would come back as a fixed offset.
    zone = type(getattr(value, "tzinfo", None)).__name__
    return kind.__module__ in ("datetime", "decimal", "fractions", "uuid") and zone in ("NoneType", "timezone")
