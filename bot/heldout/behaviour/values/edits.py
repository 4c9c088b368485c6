"""Small random edits of a value, which keep its type, and the smaller values that it may be shrunk to."""

import contextlib
import datetime
import decimal
import fractions
import itertools
import math
import random
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from heldout.behaviour.values.scalars import as_text
from heldout.behaviour.values.shapes import OPAQUE
from heldout.worker.values import Record, Yielded, parts_of

_TOKEN = re.compile(r"[^\W\d_]+|\d+|%[A-Za-z]|\s+|.", re.DOTALL)
_CHARACTERS = " \t\n-_.,:/'\"\\<&%+=#*()[]{}09azAZéß"
_NUMBERS = (int, float, decimal.Decimal, fractions.Fraction)
_UNITS = (1e-6, 1e-3, 1, 60, 3600, 86_400, 86_400 * 30, 86_400 * 365)
_LONGEST_TEXT, _MOST_ITEMS = 2000, 120


@dataclass(frozen=True)
class Editor:
    chance: random.Random
    literals: Sequence[Any]  # from the code that is aimed at
    examples: Sequence[Any]  # other values of the same parameter

    def edited(self, value: Any) -> Any:
        """The value after one edit. It stays as it is if none suits it."""
        with contextlib.suppress(ArithmeticError, ValueError, TypeError):
            return self._edited(value)
        return value

    def _edited(self, value: Any) -> Any:
        kind = type(value)
        if kind is bool:
            return not value
        if kind in _NUMBERS:
            number = self._number(value if kind is int else float(value))
            return decimal.Decimal(str(round(number, 3))) if kind is decimal.Decimal else kind(number)
        if kind is str:
            return self._text(value)[:_LONGEST_TEXT]
        if kind in (bytes, bytearray):
            return kind(self._text(value.decode("latin-1"))[:_LONGEST_TEXT], "latin-1")
        if kind is datetime.timedelta:
            unit = self.chance.choice(_UNITS)
            return datetime.timedelta(seconds=self._number(round(value.total_seconds() / unit)) * unit)
        if kind in (datetime.date, datetime.datetime):
            return value + datetime.timedelta(seconds=self._number(1) * self.chance.choice(_UNITS))
        if kind is range:
            return range(value.start, min(int(self._number(value.stop)), value.start + 5 * _MOST_ITEMS), value.step)
        if kind is Yielded:
            return Yielded(self._items(value.items))
        if kind is Record and value.fields and value.type not in OPAQUE:
            name = self.chance.choice(list(value.fields))
            field = value.fields[name]
            is_bound = value.type == "builtins:slice" and field is None
            return Record(value.type, value.fields | {name: self._edited(1 if is_bound else field)})
        if kind is dict:
            return self._mapping(value)
        if kind is tuple and value and self.chance.random() < 0.8:  # its length is often part of its type
            at = self.chance.randrange(len(value))
            return (*value[:at], self._edited(value[at]), *value[at + 1 :])
        if kind in (list, tuple, set, frozenset):
            return kind(self._items(list(value) if kind in (list, tuple) else sorted(value, key=repr)))
        return self._other(value)

    def _other(self, value: Any) -> Any:
        """A part of another example that has the value's type."""
        example = self.chance.choice(self.examples or [value])
        return self.chance.choice([part for part in parts_of(example) if type(part) is type(value)] or [value])

    def _number(self, value: Any) -> Any:
        chance = self.chance
        mark = chance.choice([each for each in self.literals if type(each) in (int, float)] or [10])
        step, size = chance.choice((-1, 1)), abs(value) if math.isfinite(value) else 1
        choices = (
            value + step, value + step, value + step * chance.randint(2, 9), -value, 0, 1, value * 2, value // 2,
            value * 10, chance.randint(0, 12), chance.randint(0, 12), -chance.randint(1, 12),
            chance.randint(0, int(min(2 * size, 1e30)) + 20), chance.randint(0, int(min(8 * size, 1e30)) + 20),
            mark, mark + step, mark * chance.randint(1, 12) + chance.randint(-9, 9), value + step * mark,
        )  # fmt: skip
        number = chance.choice(choices)
        if type(value) is float and chance.random() < 0.4:
            return round(number + chance.choice((0.5, -0.5, 0.25, 0.1, -0.01, -0.001, 0.005, 0.045, 0.95)), 6)
        return number

    def _word(self) -> str:
        chance = self.chance
        words = [as_text(each) for each in self.literals if type(each) in (str, bytes) and len(each) <= 40]
        if words and chance.random() < 0.5:
            word = chance.choice(words)
            return word if chance.random() < 0.8 else chance.choice(_TOKEN.findall(word) or [word])
        return (
            chance.choice(_TOKEN.findall(self._example_text()) or "a")
            if chance.random() < 0.6
            else chance.choice(_CHARACTERS)
        )

    def _example_text(self) -> str:
        example = self.chance.choice(self.examples or [""])
        return self.chance.choice([as_text(part) for part in parts_of(example) if type(part) in (str, bytes)] or [""])

    def _text(self, text: str) -> str:
        chance = self.chance
        by_line = "\n" in text and chance.random() < 0.4
        parts = text.splitlines(keepends=True) if by_line else _TOKEN.findall(text)
        if not parts:
            return self._word()
        at = chance.randrange(len(parts))
        end = min(len(parts), at + 1 + int(chance.expovariate(0.4)))
        other = self._example_text().splitlines(keepends=True) if by_line else _TOKEN.findall(self._example_text())
        there = chance.randrange(len(other) + 1)
        edit = chance.randrange(12)
        if edit < 2:
            del parts[at:end]
        elif edit == 2:
            to = chance.choice((end, chance.randint(0, len(parts))))
            parts[to:to] = parts[at:end]
        elif edit == 3:
            parts[at : chance.choice((at, end))] = other[there : there + end - at]
        elif edit == 4:
            parts.insert(chance.choice((0, at, len(parts), len(parts))), self._word())
        elif edit == 5:
            parts[at] = self._word()
        elif edit == 6:
            parts[at] = chance.choice((str.upper, str.lower, str.title, lambda part: part[:-1]))(parts[at])
        elif edit == 7:
            word = self._word()
            return text[: -chance.randint(1, max(1, len(word)))] + word
        elif edit == 8:  # another part of the same sort, from this text
            parts[at] = chance.choice([part for part in parts if part.isalpha() == parts[at].isalpha()])
        elif digits := [place for place, part in enumerate(parts) if part.isdecimal() and len(part) < 20]:
            at = chance.choice(digits)
            number = chance.choice((0, 1, abs(int(self._number(int(parts[at]))))))
            parts[at] = str(number).zfill(len(parts[at]) if chance.random() < 0.3 else 0)
        else:
            moved = parts.pop(at)
            parts.insert(chance.randint(0, len(parts)), moved)
        return "".join(parts)

    def _items(self, items: list[Any]) -> list[Any]:
        chance, items = self.chance, list(items)
        others = [part for example in self.examples[:20] if type(example) in (list, tuple) for part in example]
        if not items:
            return [chance.choice(others)] if others else []
        at, to, edit = chance.randrange(len(items)), chance.randint(0, len(items)), chance.randrange(10)
        if edit == 0:
            del items[at]
        elif edit == 1:
            items = chance.choice(([], items[:1], items[:at], items[at:], items[::-1], items * 2))
        elif edit == 2:
            items.insert(to, items[at])
        elif edit < 5:
            items.insert(chance.choice((to, len(items))), self._edited(items[at]))
        elif edit == 5:
            items.insert(to, chance.choice([each for each in others if type(each) is type(items[at])] or items))
        else:
            items[at] = self._edited(items[at])
        return items[:_MOST_ITEMS]

    def _mapping(self, mapping: dict[Any, Any]) -> dict[Any, Any]:
        chance, other = self.chance, self._other(mapping)
        key, edit = chance.choice(list(mapping) or [None]), chance.randrange(8)
        if not mapping or edit == 0:
            return mapping | dict(chance.sample(list(other.items()), min(1, len(other))))
        if edit == 1:
            return {name: value for name, value in mapping.items() if name != key}
        if edit in (2, 3):
            return mapping | {chance.choice([*other, self._edited(key)]): mapping[key]}
        if edit == 4 and type(mapping[key]) is dict:
            return mapping | {key: chance.choice((other, {key: mapping[key]}))}
        return mapping | {key: self._edited(mapping[key])}


def cut_together(first: str, second: str, chance: random.Random) -> tuple[str, str]:
    """Cut a pattern and a text that it describes at the same separators, so that they may still match.

    Raises IndexError if they have none in common.
    """
    side = chance.choice((1, -1))
    pattern, text = (_TOKEN.findall(each)[::side] for each in (first, second))
    at = chance.choice([place for place, token in enumerate(text) if not token.isalnum() and token in pattern])
    sign, count = text[at], _fields(itertools.takewhile(lambda token: token != text[at], text[at + 1 :]))
    # A pattern has separators of its own, so they are counted from either end.
    twins = [place for place, token in enumerate(pattern) if token == sign]
    twin = twins[text[:at].count(sign)] if chance.random() < 0.5 else twins[-text[at:].count(sign)]

    def cut(tokens: list[str], start: int) -> str:
        end = next(end for end in range(start + 1, len(tokens) + 1) if _fields(tokens[start:end]) >= count)
        return "".join([*tokens[:start], *tokens[end:]][::side])

    return (cut(pattern, twin), cut(text, at)) if _fields(pattern[twin:]) >= count else (first, second)


def _fields(tokens: Iterable[str]) -> int:
    return sum(token[-1].isalnum() for token in tokens)


def smaller(value: Any) -> Iterator[Any]:
    """Values of the same type that are simpler to read, the boldest first."""
    kind = type(value)
    if kind in (int, float) and abs(value) < 1e300:
        digits = len(str(int(abs(value))))
        tried = (1, 2, 3, 0, -1, 10, round(value, 1 - digits), round(value, 2 - digits), round(value), round(value, 1))
        yield from (kind(each) for each in (*tried, value // 10, value // 2))
    elif kind is datetime.timedelta:
        yield from (datetime.timedelta(days) for days in (value.days, *smaller(value.days)))
        yield from (datetime.timedelta(value.days, seconds) for seconds in (value.seconds, *smaller(value.seconds)))
    elif kind is range:
        yield from (range(value.start, stop, value.step) for stop in smaller(value.stop))
    elif kind in (str, bytes):
        text = as_text(value)
        for parts in (text.splitlines(keepends=True), _TOKEN.findall(text), list(text)):
            for kept in filter(None, map("".join, thinned(parts))):
                yield kept if kind is str else kept.encode("latin-1")
    elif kind is Yielded:
        yield from map(Yielded, smaller(value.items))
    elif kind is Record and value.type not in OPAQUE:
        for name, field in value.fields.items():
            yield from (Record(value.type, value.fields | {name: each}) for each in smaller(field))
    elif kind in (list, tuple, set, frozenset, dict):
        items = list(value.items() if kind is dict else value)
        yield from map(kind, thinned(items))
        for at, item in enumerate(items[:8]):
            simpler = (each for each in smaller(item) if kind is not dict or len(each) == 2)
            yield from (kind([*items[:at], each, *items[at + 1 :]]) for each in simpler)


def thinned(parts: list[Any]) -> Iterator[list[Any]]:
    """The list without a half, without a quarter, and so on down to one part."""
    size = len(parts)
    while size:
        for start in range(0, len(parts), size if size > 3 else 1):
            yield [*parts[:start], *parts[start + size :]]
        size = size // 2 if size > 4 else size - 1
