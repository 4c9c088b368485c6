"""Input generators, derived from example values: those that the suite passed, and those that stand for type hints."""

import datetime
import decimal
import itertools
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from heldout.behaviour.values.recipes import Recipe, one_of, sampled
from heldout.behaviour.values.scalars import BrokenHabits, Clues, Day, Enumerated, Number, Shape, Text, is_finite, total
from heldout.worker.scenario import LAMBDA
from heldout.worker.values import Member, Record, encode

_ORDERED = (int, float, str, bytes, decimal.Decimal)
_DEEPEST = 4
OPAQUE = (LAMBDA, "re:compile")  # records whose fields are no data


def distinct(values: Iterable[Any]) -> list[Any]:
    """Drop repeats. 1, 1.0 and True are three values, and two records with the same fields are one."""
    return list({repr(encode(value)): value for value in values}.values())


def interleave(*sources: Iterable[Any]) -> Iterator[Any]:
    gap = object()
    return (value for row in itertools.zip_longest(*sources, fillvalue=gap) for value in row if value is not gap)


def family(value: Any) -> Hashable:
    """A key that values share if they share a shape. Those of the family None are only ever picked from."""
    kind: Any = type(value)
    if kind in (int, float, decimal.Decimal, datetime.timedelta):
        return kind.__name__ if is_finite(value) else None
    if kind is Record:
        return None if value.type in OPAQUE else (value.type, tuple(value.fields))
    if kind is tuple:
        return tuple, len(value)
    return kind.__name__ if kind in (str, bytes, list, set, frozenset, dict, datetime.date) else None


def shape_of(examples: list[Any], clues: Clues, depth: int = 0) -> Shape:
    families: dict[Hashable, list[Any]] = {}
    for example in distinct(examples):
        families.setdefault(family(example) if depth < _DEEPEST else None, []).append(example)
    return Either({key: _of_family(key, members, clues, depth + 1) for key, members in families.items()})


def _of_family(key: Hashable, examples: list[Any], clues: Clues, depth: int) -> Shape:
    first, inner = examples[0], replace(clues, compared=())
    if key is None or (type(first) in (list, set, frozenset, dict, tuple) and not any(examples)):
        return Enumerated(
            distinct([*examples, *([False, True] if any(type(each) is bool for each in examples) else [])])
        )
    if type(first) in (str, bytes):
        return Text(examples, clues)
    if type(first) is datetime.date:
        return Day(min(examples), max(examples))
    if type(first) in (list, set, frozenset, dict):
        return Collection(examples, clues, depth)
    if type(first) in (Record, tuple):
        parts = {name: shape_of([_parts(each)[name] for each in examples], inner, depth) for name in _parts(first)}
        return Composite(first, parts)
    return Number(examples, clues)


@dataclass(frozen=True)
class Either:
    shapes: dict[Hashable, Shape]

    def near(self) -> Recipe:
        return one_of(*(shape.near() for shape in self.shapes.values()))

    def far(self) -> Recipe:
        return one_of(*(shape.far() for shape in self.shapes.values()))

    def edges(self, value: Any) -> Iterator[Any]:
        return interleave(*(shape.edges(value) for shape in self.shapes.values()))

    def broken_habits(self, value: Any) -> BrokenHabits:
        shape = self.shapes.get(family(value)) or self.shapes.get(None)
        return shape.broken_habits(value) if shape else BrokenHabits(firm=1)


def _parts(value: Any) -> dict[str, Any]:
    return dict(value.fields) if type(value) is Record else {str(place): item for place, item in enumerate(value)}


@dataclass(frozen=True)
class Composite:
    """The shape of a tuple, or of an object with the arguments that made it."""

    example: Any
    parts: dict[str, Shape]

    def _recipe(self, parts: dict[str, Recipe]) -> Recipe:
        if type(self.example) is Record:
            return Recipe("builds", named=parts, builds=self.example.type)
        return Recipe("tuples", tuple(parts.values()))

    def near(self) -> Recipe:
        return self._recipe({name: shape.near() for name, shape in self.parts.items()})

    def far(self) -> Recipe:
        return self._recipe({name: shape.far() for name, shape in self.parts.items()})

    def edges(self, value: Any) -> Iterator[Any]:
        parts = _parts(value if family(value) == family(self.example) else self.example)

        def varied(name: str) -> Iterator[Any]:
            for edge in self.parts[name].edges(parts[name]):
                fields = parts | {name: edge}
                yield Record(self.example.type, fields) if type(self.example) is Record else tuple(fields.values())

        return interleave(*map(varied, parts))

    def broken_habits(self, value: Any) -> BrokenHabits:
        return total([self.parts[name].broken_habits(part) for name, part in _parts(value).items()])


def _is_sorted(items: list[Any]) -> bool:
    kinds = {type(item) for item in items}
    # Of these kinds, only an infinite, huge or undefined number has no family.
    return len(kinds) <= 1 and kinds.issubset(_ORDERED) and all(map(family, items)) and items == sorted(items)


class Collection:
    """The shape of a list, a set or a dict, the last as its pairs."""

    def __init__(self, examples: list[Any], clues: Clues, depth: int) -> None:
        self._kind, self._clues = type(examples[0]), clues
        lists = [self._items(example) for example in examples]
        self._pool = [item for items in lists for item in items]
        self._item = shape_of(self._pool, replace(clues, compared=()), depth)
        self._shortest, self._longest = min(map(len, lists)), max(map(len, lists))
        telling = self._kind is list and self._longest > 1
        self._sorted = telling and len(set(map(type, self._pool))) == 1 and all(map(_is_sorted, lists))
        self._untied = telling and all(len(distinct(items)) == len(items) for items in lists)
        # A dict with named keys is a record in all but name: other keys would be nonsense.
        keys = distinct(key for key, _ in self._pool) if self._kind is dict else []
        named = all(type(key) in (str, Member) for key in keys) and len(keys) <= 2 * self._longest
        self._keys = keys if named else []

    def _items(self, value: Any) -> list[Any]:
        if self._kind is dict:
            return list(value.items())
        return list(value) if self._kind is list else sorted(value, key=repr)

    def _recipe(self, item: Recipe, sizes: dict[str, Any], *, tidy: bool) -> Recipe:
        if tidy and self._untied and all(type(each) in _ORDERED for each in self._pool):
            sizes |= {"unique": True}
        if self._kind is not list:
            return Recipe("lists", (item,), sizes, then=self._kind)
        return Recipe("lists", (item,), sizes, then=sorted if tidy and self._sorted else None)

    def near(self) -> Recipe:
        sizes = {"min_size": min(self._shortest, 1), "max_size": self._longest + 5}
        if self._keys:
            values = shape_of([value for _, value in self._pool], self._clues, _DEEPEST - 1)
            return Recipe("dictionaries", (sampled(self._keys), values.near()), sizes)
        return self._recipe(self._item.near(), sizes, tidy=True)

    def far(self) -> Recipe:
        item = one_of(self._item.near(), self._item.far())
        return self._recipe(item, {"max_size": 4 * self._longest + 8}, tidy=False)

    def edges(self, value: Any) -> Iterator[Any]:
        items = (self._items(value) if type(value) is self._kind else []) or self._pool[:1]
        lengths = [int(number) + step for number in self._clues.numbers for step in (0, -1, 1)]
        resized = [items[1:], items[::-1], items[:1] + items, items + items[-1:], items[1:] + items[:1]]
        resized += [(items * length)[:length] for length in (*range(7), *lengths) if 0 <= length <= 40]

        def varied(place: int) -> Iterator[list[Any]]:
            for edge in self._item.edges(items[place]):
                yield [*items[:place], edge, *items[place + 1 :]]
                if place == len(items) - 1:
                    yield [*items, edge]

        return map(self._kind, itertools.chain(resized, interleave(*map(varied, sorted({0, len(items) - 1})))))

    def broken_habits(self, value: Any) -> BrokenHabits:
        items = self._items(value)
        inner = [self._item.broken_habits(item) for item in items] or [BrokenHabits()]
        firm = [
            not items and self._shortest > 0 and not self._clues.minds_zero,
            self._sorted and not _is_sorted(items),
            self._untied and len(distinct(items)) < len(items),
            bool(self._keys) and len(distinct([*self._keys, *value])) > len(self._keys),
        ]
        resized = not self._shortest <= len(items) <= self._longest
        worst = max(inner, key=lambda each: (each.firm - each.bare, each.firm))
        soft = resized + max(each.soft for each in inner)
        return BrokenHabits(sum(firm) + worst.firm, soft, firm[0] + firm[2] + worst.bare)
