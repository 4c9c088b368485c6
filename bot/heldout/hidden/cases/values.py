"""Values in data cases: the YAML tags that write them, and how a result is compared with one."""

import collections
import contextlib
import datetime
import decimal
import fractions
import math
import pathlib
import re
import string
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import yaml

from heldout.model.text import shorten
from heldout.worker.scenario import Access, Item, parse_target
from heldout.worker.values import Formatted, Held, Member, Named, Partial, Record, Ref, Yielded, short_name
from heldout.yamlfile import BadValue, Loader, check_digits, near_miss

_LARGEST_EXPONENT = 10_000_000  # of a decimal: ten times what Python's arithmetic allows by default


def _ref(target: str) -> Ref:
    with contextlib.suppress(ValueError):
        if parse_target(target).module != "":
            return Ref(target)
    raise ValueError("give an earlier `as`, or `package.module:name`, and after it only `.attribute` or `[key]`")


def _formatted(template: str) -> Formatted:
    parts: list[str | Ref] = []
    for text, name, after_colon, conversion in string.Formatter().parse(template):
        parts.append(text)
        if name is not None:
            target = f"{name}:{after_colon}" if after_colon else name
            parts.append(_ref(f"{target}!{conversion}" if conversion else target))
    return Formatted(tuple(filter(None, parts)))


def _decimal(text: str) -> decimal.Decimal:
    number = decimal.Decimal(text)
    if abs(number.adjusted()) > _LARGEST_EXPONENT:
        raise ValueError(f"its exponent may be at most {_LARGEST_EXPONENT:,}")
    return number


def _some(entries: dict[Any, Any]) -> dict[Any, Any]:
    if not entries:
        raise ValueError("it names nothing to compare")
    return entries


def _record(type_name: str, fields: dict[Any, Any]) -> Record:
    return Record(type_name, {str(name): value for name, value in fields.items()})


_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "!bytes": str.encode,
    "!hex": bytes.fromhex,
    "!bytearray": lambda text: bytearray(text.encode()),
    "!decimal": _decimal,
    "!fraction": fractions.Fraction,
    "!complex": complex,
    "!date": datetime.date.fromisoformat,
    "!time": datetime.time.fromisoformat,
    "!datetime": datetime.datetime.fromisoformat,
    "!uuid": uuid.UUID,
    "!path": pathlib.Path,
    "!ref": _ref,
    "!format": _formatted,
}
_FROM_LIST: dict[str, Callable[[list[Any]], Any]] = {
    "!tuple": tuple,
    "!set": set,
    "!frozenset": frozenset,
    "!deque": collections.deque,
    "!iterator": Yielded,
    "!range": lambda bounds: range(*bounds),
}
_FROM_MAPPING: dict[str, Callable[[dict[Any, Any]], Any]] = {
    "!timedelta": lambda parts: datetime.timedelta(**parts),
    "!object": lambda attributes: _record("", _some(attributes)),
    "!partial": lambda entries: Partial(_some(entries)),
}
_PYTHON_NONE = "!None"
_EXPONENT = re.compile(r"[eE][-+]?([\d_]+)")


class ValueLoader(Loader):
    def size_of(self, node: yaml.ScalarNode) -> int:
        if node.tag not in ("!fraction", "!decimal", "!complex"):
            return super().size_of(node)
        check_digits(node, len(node.value))
        if node.tag != "!fraction":
            return len(node.value)
        # Unlike a decimal's, a fraction's exponent is multiplied out.
        exponent = _EXPONENT.search(node.value)
        digits = len(node.value) + (float("0" + exponent[1].replace("_", "")) if exponent else 0)
        check_digits(node, digits)
        return int(digits)

    def construct_tagged(self, name: str, node: yaml.Node) -> Any:
        tag = f"!{name}"
        try:
            return self._construct(tag, node)
        except (TypeError, ValueError, ArithmeticError) as error:
            problem = (
                f"this is not a `{tag}`"
                if isinstance(error, ArithmeticError)
                else f"`{tag}`: {shorten(str(error), 200)}"
            )
            if tag == _PYTHON_NONE:
                problem = "write `null` for Python's None, or put the word in quotes"
            raise BadValue(problem=problem, problem_mark=node.start_mark) from None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        pairs = node.value if isinstance(node, yaml.MappingNode) else ()  # `!!map` and `!!set` can stand on anything
        written = [self.construct_object(key, deep=True) for key, _ in pairs if not key.tag.endswith(":merge")]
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
                return _record(tag[1:], fields)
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


Unread = list[tuple[Held, Access]]


def same(
    expected: Any, actual: Any, tolerance: Tolerance = EXACT, read: Callable[[Unread], None] = lambda unread: None
) -> bool:
    """Whether a decoded result is what was expected, and of the same type all the way down.

    `read` fills in attributes and items of held objects. One that it leaves out makes a difference.
    """
    comparison = _Comparison(tolerance)
    while comparison.same(expected, actual):
        if not comparison.unread:
            return True
        unread, comparison.unread = list(dict.fromkeys(comparison.unread)), []
        comparison.asked.update(unread)
        read(unread)
    return False


@dataclass
class _Comparison:
    """Takes what has not been read yet to be right, and notes it in `unread`, so that all can be read at once."""

    tolerance: Tolerance
    unread: Unread = field(default_factory=list)
    asked: set[tuple[Held, Access]] = field(default_factory=set)

    def same(self, expected: Any, actual: Any) -> bool:
        if isinstance(actual, Member) and not isinstance(expected, Member):
            return actual.equals is not None and _Comparison(EXACT).same(expected, actual.equals)
        kind = type(expected)
        if isinstance(actual, Named):
            actual = actual.held if kind is Record else tuple(actual)
        if kind is Record:
            return isinstance(actual, Record) and self._same_object(expected, actual)
        if kind is Partial:
            return self._has_entries(expected.entries, actual)
        if kind is not type(actual) and not (self.tolerance and {kind, type(actual)} == {int, float}):
            return False
        if kind in _NUMBERS:
            return _close(expected, actual, self.tolerance)
        if kind is Member:
            return short_name(expected.type) == short_name(actual.type) and bool(expected.name == actual.name)
        if kind is Yielded:
            return self.same(expected.items, actual.items)
        if kind in (list, tuple, collections.deque):
            return len(expected) == len(actual) and all(map(self.same, expected, actual))
        if kind in (set, frozenset):
            return self.same(dict.fromkeys(expected), dict.fromkeys(actual))
        if kind is dict:
            return len(expected) == len(actual) and self._has_entries(expected, actual)
        if kind in (datetime.datetime, datetime.time):
            return bool(expected.isoformat() == actual.isoformat())
        return bool(expected == actual)

    def _same_object(self, expected: Record, actual: Record) -> bool:
        """Compare only the attributes that the case names: a new field with a default breaks no caller."""
        if expected.type and short_name(expected.type) != short_name(actual.type):
            return False
        return all(
            self.same(value, actual.fields[name]) if name in actual.fields else self._can_read(actual, name)
            for name, value in expected.fields.items()
        )

    def _has_entries(self, expected: dict[Any, Any], actual: Any) -> bool:
        if isinstance(actual, Held):
            return all(
                self.same(value, actual.items[key]) if key in actual.items else self._can_read(actual, Item(key))
                for key, value in expected.items()
            )
        if type(actual) is not dict:
            return False
        # A lookup alone would take True for 1, and would never find a NaN or a stand-in.
        unmatched = {key: (key, value) for key, value in actual.items()}
        for entry in expected.items():
            candidates: Iterable[Any] = [unmatched[entry[0]]] if entry[0] in unmatched else unmatched.values()
            match = next((candidate for candidate in candidates if self.same(entry, candidate)), None)
            if match is None:
                return False
            del unmatched[match[0]]
        return True

    def _can_read(self, owner: Record, part: Access) -> bool:
        if not isinstance(owner, Held) or (owner, part) in self.asked:
            return False
        self.unread.append((owner, part))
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
