"""Other inputs for a test's call. Each costs a run of the test, so these are few, and those of the diff come first."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from heldout.behaviour.boundary.mismatches import Path
from heldout.behaviour.boundary.traces import Boundary, Crossing
from heldout.behaviour.values.shapes import distinct, interleave
from heldout.sandbox.channel import Message

_DEEPEST, _MOST_ITEMS, _LONGEST_TEXT, _MOST_OF_A_KIND = 4, 2, 5000, 8
_STAND_IN = re.compile(r"<(object|root|python|home|temporary)>")
_NAME = re.compile(r"[a-z_]\w{1,30}")
_FLAG = re.compile(r"--[a-z][\w-]+")


@dataclass(frozen=True)
class EditClues:
    literals: Sequence[Any]  # that the change brings in or drops
    others: Sequence[Any]  # of the changed functions
    names: Sequence[str]  # that the changed lines mention
    fields: Mapping[str, Sequence[Any]]  # that the change declares anew, each with the literals of its declaration
    examples: Mapping[str | int, Sequence[Any]]  # what the tests give elsewhere, by the name of the field


def fields_in(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if path[1:]:
        yield path, value
    if isinstance(value, dict | list) and len(path) < _DEEPEST:
        keys = (
            value
            if isinstance(value, dict)
            else range(len(value) if path == ("words",) else min(len(value), _MOST_ITEMS))
        )
        for key in keys:
            yield from fields_in(value[key], (*path, key))


def edits_of(crossing: Crossing, clues: EditClues) -> Iterator[Message]:
    fields = sorted(fields_in(crossing.given), key=lambda each: each[0][-1] not in clues.names)
    named = [each for each in fields if each[0][-1] in clues.names]
    each_field = [_edits_at(path, value, crossing.kind, clues) for path, value in fields]
    # A field that the change names gets as many tries as all the others.
    added = interleave(echoes(crossing), _additions(crossing, clues))
    added = (
        each | {"is_added": crossing.kind is Boundary.REQUEST and tuple(each["at"]) not in dict(fields)}
        for each in added
    )
    yield from interleave(interleave(*each_field[: len(named)]), added, interleave(*each_field[len(named) :]))


def echoes(crossing: Crossing) -> Iterator[Message]:
    """The answer's own fields sent back: a flag that the caller was not meant to set, or a count as a parameter."""
    answer, body = crossing.answer.json if crossing.answer else None, crossing.given.get("body")
    if not isinstance(answer, dict):
        return
    if isinstance(body, dict):
        unsent = [(name, value) for name, value in answer.items() if name not in body]
        flags = sorted((value, name) for name, value in unsent if type(value) is bool)
        yield from ({"at": ["body", name], "value": not value} for value, name in flags)
        yield from ({"at": ["body", name], "value": value + 1} for name, value in unsent if type(value) is int)
    counts = distinct(value for _, value in fields_in({"answer": answer}) if type(value) is int and value > 2)
    numeric = [name for name, value in crossing.given.get("query", {}).items() if str(value).isdecimal()]
    for count, step, name in itertools.product(sorted(counts, reverse=True)[:2], (-1, 0), numeric):
        yield {"at": ["query", name], "value": str(count + step)}


def _edits_at(path: Path, value: Any, kind: Boundary, clues: EditClues) -> Iterator[Message]:
    if kind is Boundary.COMMAND and str(value).startswith("-"):
        yield {"at": path}
        return
    if isinstance(value, str) and _STAND_IN.search(value):
        return
    if path[0] == "path":  # its neighbours, which may be someone else's
        yield from ({"at": path, "value": str(int(value) + step)} for step in (1, -1) if str(value).isdecimal())
        return
    if own := clues.fields.get(str(path[-1])):
        limits = sorted(_numbers(own), reverse=True)
        values = ["x" * int(each) for each in limits if each <= _LONGEST_TEXT] if isinstance(value, str) else limits
        yield from ({"at": path, "value": each} for each in values)
    examples = clues.examples.get(path[-1], ()) if isinstance(path[-1], str) else ()
    for number, other in enumerate(distinct(_values_for(value, clues, examples))):
        if other != value and not _STAND_IN.search(repr(other)):
            yield {"at": path, "value": other}
        if number == 1 and kind is Boundary.REQUEST:
            yield {"at": path}
    if kind is Boundary.REQUEST and path[0] == "body":
        yield {"at": path, "value": None}


def _values_for(value: Any, clues: EditClues, examples: Sequence[Any]) -> Iterator[Any]:
    """Of the type that it has, or for None of one that the tests give it elsewhere."""
    if value is None:
        kinds = {type(each): each for each in examples if each is not None}
        yield from interleave(*(interleave([each], _values_for(each, clues, examples)) for each in kinds.values()))
    elif isinstance(value, bool):
        yield not value
    elif isinstance(value, int | float):
        yield from map(type(value), (*_numbers(clues.literals), 0, -1, value + 1, *_numbers(clues.others)))
    elif isinstance(value, str) and value.isdecimal():
        yield from (str(int(each)) for each in (*_numbers(clues.literals), 0, -1, *_numbers(clues.others)))
        yield ""
    elif isinstance(value, str):
        lengths = ("x" * int(each) for each in _numbers(clues.literals) if 1 < each <= _LONGEST_TEXT)
        respelled = ("", value.swapcase(), f" {value} ", f"{value}  {value}")
        yield from interleave(_texts(clues.literals), respelled, lengths)
        yield from interleave(_texts(examples), _texts(clues.others))
    elif isinstance(value, list):
        yield from ([], value[:1], value * 2, value[::-1])
    elif isinstance(value, dict):
        yield {}


def _numbers(literals: Sequence[Any]) -> list[int | float]:
    numbers = [each for each in distinct(literals) if type(each) in (int, float)]
    return [each + step for each in numbers[:_MOST_OF_A_KIND] for step in (0, 1, -1)]


def _texts(literals: Sequence[Any]) -> list[str]:
    return [each for each in distinct(literals) if type(each) is str and len(each) <= 40][: 2 * _MOST_OF_A_KIND]


def _additions(crossing: Crossing, clues: EditClues) -> Iterator[Message]:
    """Flags and fields that the test leaves out, and the change names."""
    words = distinct([*_texts(clues.literals), *clues.fields, *_texts(clues.others)])
    if crossing.kind is Boundary.COMMAND:
        flags = distinct(f"--{word.replace('_', '-')}" if _NAME.fullmatch(word) else word for word in words)
        yield from (
            {"at": ["words"], "append": each} for each in flags if each in clues.others and _FLAG.fullmatch(each)
        )
    elif crossing.kind is Boundary.REQUEST:
        where = "body" if isinstance(crossing.given.get("body"), dict) else "query"
        names = [word for word in words if _NAME.fullmatch(word) and word not in crossing.given.get(where, ())]
        for_any = (True, 1, 0) if where == "body" else ("1", "0")
        each_name = (
            [{"at": [where, name], "value": value} for value in distinct([*clues.examples.get(name, ())[:2], *for_any])]
            for name in names[: 2 * _MOST_OF_A_KIND]
        )
        yield from interleave(*each_name)
