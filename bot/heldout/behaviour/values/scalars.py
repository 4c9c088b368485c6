"""The shapes of single values: what the suite's examples say about a number, a text or a choice."""

import contextlib
import datetime
import decimal
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from heldout.behaviour.outcomes import alike
from heldout.behaviour.values.recipes import Recipe, one_of, sampled

_MOST_CHOICES = 30
_LONGEST = 300
_ODD_CHARACTERS = " \t\n-_.,:/'\"\\<&%09azAZéß"


class BrokenHabits(NamedTuple):
    """How many of the suite's habits a value breaks."""

    firm: int = 0  # habits that often stand for a precondition: sign, order, no ties, a known option
    soft: int = 0  # habits that are probably accidents: range, length
    bare: int = 0  # of the firm ones, those that any caller may break: it is zero or empty, or has a tie


def total(broken_habits: Sequence[BrokenHabits]) -> BrokenHabits:
    return BrokenHabits(*map(sum, zip(*broken_habits, strict=True)))


@dataclass(frozen=True)
class Clues:
    literals: tuple[Any, ...] = ()  # in the code that the subject runs
    compared: tuple[Any, ...] = ()  # those that this very parameter is tested against

    @property
    def numbers(self) -> list[Any]:
        return [value for value in self.literals if type(value) in (int, float)]

    @property
    def minds_zero(self) -> bool:
        return any(type(value) in (int, float) and value <= 1 for value in self.compared)


class Shape(Protocol):
    def near(self) -> Recipe:
        """Values that keep the firm habits, for a written test."""

    def far(self) -> Recipe:
        """Values well beyond what was seen, with which to refute a property."""

    def edges(self, value: Any) -> Iterator[Any]:
        """What to try in place of `value`, the most promising first."""

    def broken_habits(self, value: Any) -> BrokenHabits: ...


@dataclass(frozen=True)
class Enumerated:
    values: list[Any]

    def near(self) -> Recipe:
        booleans = sorted(map(repr, self.values)) == ["False", "True"]
        return Recipe("booleans") if booleans else sampled(self.values[:_MOST_CHOICES])

    def far(self) -> Recipe:
        return sampled(self.values)

    def edges(self, value: Any) -> Iterator[Any]:
        return iter(self.values)

    def broken_habits(self, value: Any) -> BrokenHabits:
        return BrokenHabits(firm=not any(alike(value, each) for each in self.values))


class Number:
    """The shape of an int, a float, a Decimal or a timedelta, the last reckoned in seconds."""

    def __init__(self, examples: list[Any], clues: Clues) -> None:
        sizes = [_size(example) for example in examples]
        self.kind, self.clues = type(examples[0]), clues
        self.low, self.high = min(sizes), max(sizes)

    def _made(self, size: Any) -> Any:
        if self.kind is datetime.timedelta:
            return datetime.timedelta(seconds=max(-1e12, min(size, 1e12)))
        return decimal.Decimal(str(size)) if self.kind is decimal.Decimal else self.kind(size)

    def _between(self, low: Any, high: Any) -> Recipe:
        function = {int: "integers", float: "floats", decimal.Decimal: "decimals"}.get(self.kind, "timedeltas")
        if self.kind is decimal.Decimal:
            return Recipe(function, (math.ceil(low), math.ceil(high)), {"places": 2})
        return Recipe(function, (self._made(low), self._made(high)))

    def near(self) -> Recipe:
        high = 10 * max(abs(self.high), 1)
        return self._between(self.low if self.low >= 0 else 10 * self.low, high)

    def far(self) -> Recipe:
        reach = max(abs(self.low), abs(self.high), 1)
        return one_of(*(self._between(-size, size) for size in (12, 20 * reach, 1000 * reach)))

    def edges(self, value: Any) -> Iterator[Any]:
        literals, size = self.clues.numbers, _size(value) if type(value) is self.kind and is_finite(value) else 0
        small = [number for number in literals if type(number) is int and 2 < abs(number) <= 100]
        steps = (0, -1, 1) if self.kind is int else (0, -1, 1, -0.5, 0.5)
        groups = [
            (number + step for number in (*literals, size) for step in steps),
            range(-2, 21),
            (-size, 2 * size, 2**31, -(2**31), 2**64),
            # A literal is often an exponent, or a count of some larger or smaller unit.
            (times * 10 ** (power + step) for power in (*small, *range(2, 10)) for step in (0, -1) for times in (1, 2)),
            (
                first * second + step
                for first, second in itertools.combinations_with_replacement(literals[:12], 2)
                for step in (0, -1)
            ),
        ]
        if self.kind is datetime.timedelta:
            units = (86_400, 3600, 60, 1e-3, 1e-6)
            groups.insert(2, ((number + step) * unit for number in literals for step in steps[:3] for unit in units))
        for number in itertools.chain(*groups):
            if self.kind is not int or number == int(number):
                with contextlib.suppress(ArithmeticError):
                    yield self._made(number)

    def broken_habits(self, value: Any) -> BrokenHabits:
        size = _size(value)
        new_sign = (size < 0 <= self.low) or (size == 0 < self.low)
        firm = new_sign and not self.clues.minds_zero
        return BrokenHabits(firm, not self.low <= size <= self.high, firm and size == 0)


def _size(value: Any) -> Any:
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    return float(value) if isinstance(value, decimal.Decimal) else value


def is_finite(value: Any) -> bool:
    if isinstance(value, decimal.Decimal):
        return value.is_finite() and abs(value) < 10**150
    return isinstance(value, datetime.timedelta) or abs(value) < 1e150


@dataclass(frozen=True)
class Day:
    low: datetime.date
    high: datetime.date

    def near(self) -> Recipe:
        return Recipe("dates", (self.low, self.high.replace(min(self.high.year + 5, 9999), 12, 31)))

    def far(self) -> Recipe:
        return Recipe("dates")

    def edges(self, value: Any) -> Iterator[Any]:
        for days in (1, 2, 3, 4, 5, 6, 7, 28, 29, 30, 31, 365, 366):
            for sign in (1, -1):
                with contextlib.suppress(OverflowError, TypeError):
                    yield value + datetime.timedelta(sign * days)

    def broken_habits(self, value: Any) -> BrokenHabits:
        days_outside = max((self.low - value).days, (value - self.high).days)
        return BrokenHabits(soft=(days_outside > 0) + (days_outside > 366))


def as_text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode("latin-1")


def _pattern(value: str | bytes) -> str:
    """A text with each run of digits, capitals or small letters cut to one, so that "12:30 pm" matches "7:05 am"."""
    return re.sub("[0-9]+", "9", re.sub("[A-Z]+", "A", re.sub("[a-z]+", "a", as_text(value))))


class Text:
    """The shape of a str or bytes."""

    def __init__(self, examples: list[Any], clues: Clues) -> None:
        self._examples, self._clues, self._kind = examples, clues, type(examples[0])
        self._words = [word for word in clues.literals if type(word) is self._kind and len(word) <= 40]
        self._letters = "".join(sorted({letter for each in examples for letter in as_text(each)})) or "a"
        self._patterns = set(map(_pattern, examples))
        self._shortest, self._longest = min(map(len, examples)), max(map(len, examples))

    def _made(self, text: str) -> Any:
        return text if self._kind is str else text.encode("latin-1", "replace")

    def near(self) -> Recipe:
        sizes = {"min_size": min(self._shortest, 1), "max_size": 2 * self._longest + 4}
        if self._kind is str:
            return Recipe("text", (self._letters,), sizes)
        return Recipe("lists", (sampled(list(self._made(self._letters))),), sizes, then=bytes)

    def far(self) -> Recipe:
        pieces = [*self._examples[:_MOST_CHOICES], *self._words, *map(self._made, _ODD_CHARACTERS + self._letters)]
        joined = Recipe("lists", (sampled(pieces),), {"max_size": 12}, then=self._kind().join)
        return one_of(joined, Recipe("text" if self._kind is str else "binary", (), {"max_size": 60}))

    def edges(self, value: Any) -> Iterator[Any]:
        text = as_text(value) if type(value) is self._kind else ""
        lengths = [int(number) + step for number in self._clues.numbers for step in (0, -1, 1)]
        yield from self._words
        yield from map(
            self._made, ("", text[:1], text[1:], text[:-1], text * 2, text.upper(), text.lower(), text[::-1])
        )
        for length in (length for length in (*range(1, 13), *lengths) if 0 < length <= _LONGEST):
            yield self._made((text * length)[:length] if text and length <= 12 else self._letters[-1] * length)
        for digits in itertools.islice(re.finditer("[0-9]+", text), 4):
            for number in (0, 1, 9, *lengths):
                yield self._made(f"{text[: digits.start()]}{abs(number)}{text[digits.end() :]}")
        for word in (*map(as_text, self._words), *_ODD_CHARACTERS):
            middle = len(text) // 2
            yield from map(self._made, (text + word, word + text, text[:middle] + word + text[middle:]))

    def broken_habits(self, value: Any) -> BrokenHabits:
        empty = not value and self._shortest > 0 and not (self._clues.minds_zero or value in self._clues.compared)
        odd = _pattern(value) not in self._patterns and value not in self._clues.compared
        return BrokenHabits(empty, odd + (not self._shortest <= len(value) <= self._longest), empty)
