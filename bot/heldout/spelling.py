"""Values as Python source. Names come from the sandbox, so each is checked before it is written."""

import ast
import builtins
import datetime
import decimal
import fractions
import keyword
import math
import re
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from heldout.worker.values import Member, NotPlain, Record

_STANDARD = {
    "copy": "import copy",
    "datetime": "import datetime",
    "math": "import math",
    "pytest": "import pytest",
    "Decimal": "from decimal import Decimal",
    "Fraction": "from fractions import Fraction",
    "UUID": "from uuid import UUID",
    "st": "from hypothesis import strategies as st",
    **{name: f"from hypothesis import {name}" for name in ("assume", "example", "given", "settings")},
}
# What the tests' own text uses.
_RESERVED = frozenset(
    {"result", "before", "applied", "item", "abs", "all", "bool", "bytearray", "bytes", "complex", "dict", "float"}
    | {"frozenset", "int", "iter", "len", "list", "max", "min", "range", "set", "sorted", "str", "sum"}
)
_BY_REPR = (datetime.date, datetime.time, datetime.timedelta, fractions.Fraction, range, bytearray)
_WORD = re.compile(r"[^\W\d]\w*")


def checked_name(name: object) -> str:
    """Return `name` if it is a valid dotted name, or raise NotPlain."""
    if type(name) is not str or not all(
        part.isidentifier() and not keyword.iskeyword(part) for part in name.split(".")
    ):
        raise NotPlain("not a name")
    return name


def _quoted(value: str | bytes) -> str:
    if len(value) > 12 and len(set(value)) == 1:
        return f"{_quoted(value[:1])} * {len(value)}"
    text = repr(value)
    prefix, quote, inner = re.split("(['\"])", text[:-1], maxsplit=1)
    return f'{prefix}"{inner}"' if quote == "'" and '"' not in inner else text


def _number(value: int | float) -> str:
    if isinstance(value, float):
        return repr(value) if math.isfinite(value) else f'float("{value}")'
    if value.bit_length() > 4000:
        raise NotPlain("too large")
    if power := re.fullmatch(r"([1-9]?)(0{9,})", str(value)):
        return f"10**{len(power[2])}" if power[1] == "1" else f"{power[1]} * 10**{len(power[2])}"
    return f"{value:_}" if abs(value) >= 100_000 else str(value)


class Names:
    """The imports of one file of tests."""

    def __init__(self, reserved: frozenset[str] = frozenset()) -> None:
        self._reserved = _RESERVED | reserved
        self._statements = dict(_STANDARD)
        self._local: dict[tuple[str, str], str] = {}

    def refer(self, dotted: str) -> str:
        """What the file calls "module:Name"."""
        module, _, name = dotted.partition(":")
        top, dot, rest = checked_name(name).partition(".")
        if checked_name(module) == "builtins":
            return name
        if (module, top) not in self._local:
            local = self._local[module, top] = self._unused(top, f"{module.rpartition('.')[2]}_{top}")
            self._statements[local] = f"from {module} import {top}" + (f" as {local}" if local != top else "")
        return self._local[module, top] + dot + rest

    def module(self, name: str) -> str:
        """What the file calls a module."""
        if (checked_name(name), "") not in self._local:
            last = name.rpartition(".")[2]
            is_there = self._statements.get(name) == f"import {name}"
            local = self._local[name, ""] = name if is_there else self._unused(last, name.replace(".", "_") + "_")
            self._statements[local] = f"import {name}" + (f" as {local}" if local != name else "")
        return self._local[name, ""]

    def _unused(self, name: str, longer: str) -> str:
        local = name
        # pytest would take a function named `test...` for a test.
        while local in self._statements or hasattr(builtins, local) or local in self._reserved or _is_collected(local):
            local = longer if local == name else f"_{local}"
        return local

    def variable(self, name: str) -> str:
        """A variable's name, changed if it clashes with an import, a reserved word or pytest's `request`."""
        taken = name in self._statements or name in self._reserved or name in ("request", "self")
        return f"{name}_" if taken or keyword.iskeyword(name) else name

    def imports(self, source: str) -> tuple[str, ...]:
        used = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
        return tuple(statement for name, statement in self._statements.items() if name in used)

    def rough_imports(self, texts: Iterable[str]) -> list[str]:
        """The imports that `texts` need, found without parsing: a word in a string may cost a needless one."""
        words = set(_WORD.findall("\n".join(texts)))
        return [line for name, line in self._statements.items() if name in words and "hypothesis" not in line]

    def arguments(self, fields: Mapping[str, Any]) -> list[str]:
        """The source of each field as an argument. One that is named by a number goes by position."""
        return [argument(name, self.spell(value)) for name, value in fields.items()]

    def spell(self, value: Any) -> str:
        kind = type(value)
        if value is None or kind is bool:
            return repr(value)
        if kind in (int, float):
            return _number(value)
        if kind in (str, bytes):
            return _quoted(value)
        if kind in (list, tuple, set, frozenset):
            return self._collection(value)
        if kind is dict:
            return "{" + ", ".join(f"{self.spell(key)}: {self.spell(item)}" for key, item in value.items()) + "}"
        if kind is Member:
            return self.refer(value.type + ("" if value.type.endswith(":") else ".") + value.name)
        if kind is Record:
            return f"{self.refer(value.type)}({', '.join(self.arguments(value.fields))})"
        if kind in (decimal.Decimal, uuid.UUID, complex):
            return f'{kind.__name__}("{value}")'
        if isinstance(value, _BY_REPR):
            return repr(value)
        raise NotPlain(kind.__name__)

    def _collection(self, value: Any) -> str:
        items = [self.spell(item) for item in value]
        if type(value) is list:
            return f"[{', '.join(items)}]"
        if type(value) is tuple:
            return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"
        braces = f"{{{', '.join(sorted(items))}}}" if items else ""
        return braces if braces and type(value) is set else f"{type(value).__name__}({braces})"


def argument(name: str, text: str) -> str:
    return text if name.isdigit() else f"{checked_name(name)}={text}"


def _is_collected(name: str) -> bool:
    return name.startswith(("test", "Test", "setup", "teardown", "pytest"))
