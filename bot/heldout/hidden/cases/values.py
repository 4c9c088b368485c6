"""Values in data cases: the YAML tags that write them, and how a result is compared with one."""

import collections
import datetime
import decimal
import fractions
import math
import pathlib
import re
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import yaml

from heldout.worker.values import Member, Record, Yielded, short_name
from heldout.yamlfile import BadValue, Loader, near_miss

_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "!bytes": str.encode,
    "!hex": bytes.fromhex,
    "!bytearray": lambda text: bytearray(text.encode()),
    "!decimal": decimal.Decimal,
    "!fraction": fractions.Fraction,
    "!complex": complex,
    "!date": datetime.date.fromisoformat,
    "!time": datetime.time.fromisoformat,
    "!datetime": datetime.datetime.fromisoformat,
    "!uuid": uuid.UUID,
    "!path": pathlib.Path,
}
_FROM_LIST: dict[str, Callable[[list[Any]], Any]] = {
    "!tuple": tuple,
    "!set": set,
    "!frozenset": frozenset,
    "!deque": collections.deque,
    "!iterator": Yielded,
    "!range": lambda bounds: range(*bounds),
}
_FROM_MAPPING: dict[str, Callable[[dict[Any, Any]], Any]] = {"!timedelta": lambda parts: datetime.timedelta(**parts)}
_PYTHON_NONE = "!None"


class ValueLoader(Loader):
    def construct_tagged(self, name: str, node: yaml.Node) -> Any:
        tag = f"!{name}"
        try:
            return self._construct(tag, node)
        except (TypeError, ValueError, ArithmeticError) as error:
            problem = f"this is not a `{tag}`" if isinstance(error, ArithmeticError) else f"`{tag}`: {error}"
            if tag == _PYTHON_NONE:
                problem = "write `null` for Python's None, or put the word in quotes"
            raise BadValue(problem=problem, problem_mark=node.start_mark) from None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        written = [self.construct_object(key, deep=True) for key, _ in node.value if not key.tag.endswith(":merge")]
        mapping = super().construct_mapping(node, deep)
        if len(set(written)) < len(written):
            raise BadValue(problem="two keys here are equal in Python, as 1 and true are", problem_mark=node.start_mark)
        return mapping

    def _construct(self, tag: str, node: yaml.Node) -> Any:
        if isinstance(node, yaml.ScalarNode):
            if ":" in tag:
                return Member(tag[1:], node.value)
            if tag in _FROM_TEXT:
                return _FROM_TEXT[tag](node.value)
        elif isinstance(node, yaml.SequenceNode) and tag in _FROM_LIST:
            return _FROM_LIST[tag](self.construct_sequence(node, deep=True))
        elif isinstance(node, yaml.MappingNode):
            fields = self.construct_mapping(node, deep=True)
            if ":" in tag:
                return Record(tag[1:], {str(name): value for name, value in fields.items()})
            if tag in _FROM_MAPPING:
                return _FROM_MAPPING[tag](fields)
        for tags, shape in ((_FROM_TEXT, "text"), (_FROM_LIST, "a list in [ ]"), (_FROM_MAPPING, "a mapping in { }")):
            if tag in tags:
                raise ValueError(f"it takes {shape}")
        suggestion = near_miss(tag, [*_FROM_TEXT, *_FROM_LIST, *_FROM_MAPPING])
        raise ValueError(f"there is no such tag{'.' if suggestion else ''}{suggestion}")


ValueLoader.add_multi_constructor("!", ValueLoader.construct_tagged)
ValueLoader.add_implicit_resolver(_PYTHON_NONE, re.compile(r"None\Z"), ["N"])


@dataclass(frozen=True)
class Tolerance:
    absolute: float = 0
    relative: float = 0  # a share of the expected value

    def __bool__(self) -> bool:
        return bool(self.absolute or self.relative)


EXACT = Tolerance()
_NUMBERS = (int, float, complex, decimal.Decimal, fractions.Fraction)


def same(expected: Any, actual: Any, tolerance: Tolerance = EXACT) -> bool:
    """Whether two decoded plain values are equal, and of the same type all the way down."""
    if isinstance(actual, Member) and not isinstance(expected, Member):
        return actual.equals is not None and same(expected, actual.equals)
    kind = type(expected)
    if kind is not type(actual) and not (tolerance and {kind, type(actual)} == {int, float}):
        return False
    if kind in _NUMBERS:
        return _close(expected, actual, tolerance)
    if kind is Member:
        return short_name(expected.type) == short_name(actual.type) and bool(expected.name == actual.name)
    if kind is Record:
        # Only the fields that the case names: a new field with a default breaks no caller.
        return short_name(expected.type) == short_name(actual.type) and all(
            name in actual.fields and same(value, actual.fields[name], tolerance)
            for name, value in expected.fields.items()
        )
    if kind is Yielded:
        return same(expected.items, actual.items, tolerance)
    if kind in (list, tuple, collections.deque):
        return len(expected) == len(actual) and all(map(same, expected, actual, [tolerance] * len(expected)))
    if kind in (set, frozenset):
        return _same_entries(dict.fromkeys(expected), dict.fromkeys(actual), tolerance)
    if kind is dict:
        return _same_entries(expected, actual, tolerance)
    if kind in (datetime.datetime, datetime.time):
        return bool(expected.isoformat() == actual.isoformat())
    return bool(expected == actual)


def _same_entries(expected: dict[Any, Any], actual: dict[Any, Any], tolerance: Tolerance) -> bool:
    if len(expected) != len(actual):
        return False
    # A lookup alone would take True for 1, and would never find a NaN or a stand-in.
    unmatched = {key: (key, value) for key, value in actual.items()}
    for entry in expected.items():
        candidates: Iterable[Any] = [unmatched[entry[0]]] if entry[0] in unmatched else unmatched.values()
        match = next((candidate for candidate in candidates if same(entry, candidate, tolerance)), None)
        if match is None:
            return False
        del unmatched[match[0]]
    return True


def _close(expected: Any, actual: Any, tolerance: Tolerance) -> bool:
    if _is_nan(expected) or _is_nan(actual):
        return _is_nan(expected) and _is_nan(actual)
    if expected == actual:
        return True
    if not tolerance or abs(expected) == math.inf:
        return False
    exact = type(expected) in (decimal.Decimal, fractions.Fraction)
    absolute, relative = (
        type(expected)(str(limit)) if exact else limit for limit in (tolerance.absolute, tolerance.relative)
    )
    try:
        return bool(abs(expected - actual) <= max(absolute, relative * abs(expected)))
    except ArithmeticError:
        return False


def _is_nan(number: Any) -> bool:
    return number.is_nan() if isinstance(number, decimal.Decimal) else bool(number != number)
