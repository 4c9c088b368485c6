"""Drafted cases as YAML files, in the format that a maintainer would write."""

import collections
import datetime
import decimal
import fractions
import itertools
import keyword
import math
import re
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import yaml

from heldout.behaviour.divergence import public_class
from heldout.behaviour.draft.cases import DraftedCase
from heldout.behaviour.outcomes import Raised, Value
from heldout.behaviour.subjects import snake_case
from heldout.worker.scenario import Action, Step, parse_target
from heldout.worker.values import Formatted, Member, Partial, Record, Ref, Yielded, parts_of, short_name

HEADER = """\
# Drafted by `heldout hidden draft`. Each case records what the code did then, right or wrong.
# Check it against the requirement, and delete it if it expects something that is not promised.
"""
_HINT = "It answers differently than it did, for input that no public test has."
_CASES_IN_A_FILE = 8
_TOLERANCE = 1e-9
_AS_TEXT: dict[type, tuple[str, Callable[[Any], str]]] = {
    decimal.Decimal: ("!decimal", str),
    fractions.Fraction: ("!fraction", str),
    complex: ("!complex", str),
    uuid.UUID: ("!uuid", str),
    datetime.date: ("!date", datetime.date.isoformat),
    datetime.time: ("!time", datetime.time.isoformat),
    datetime.datetime: ("!datetime", datetime.datetime.isoformat),
}


class _BlockMapping(dict[str, Any]):
    """A mapping that gets a line for each key."""


class _BlockList(list[Any]):
    """A list that gets a line for each item."""


class _Dumper(yaml.SafeDumper):
    """Writes what `hidden/cases/values.py` reads."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_data(self, data: Any) -> yaml.Node:
        kind = type(data)
        if kind in (_BlockMapping, dict):
            return self.represent_mapping("tag:yaml.org,2002:map", list(data.items()), kind is dict)
        if kind in (_BlockList, list):
            return self.represent_sequence("tag:yaml.org,2002:seq", data, kind is list)
        if kind is str:  # quotes keep any text apart from numbers and words such as `None`
            is_word = re.fullmatch(r"[a-z][\w.]*( [\w.]+)*", data, re.ASCII | re.IGNORECASE) and data != "None"
            return self.represent_scalar("tag:yaml.org,2002:str", data, None if is_word else '"')
        if kind is bytes:
            is_text = re.fullmatch(rb"[ -~\t\r\n]*", data)
            return (
                self.represent_scalar("!bytes", data.decode(), '"')
                if is_text
                else self.represent_scalar("!hex", data.hex())
            )
        if kind is bytearray:
            return self.represent_scalar("!bytearray", data.decode(), '"')
        if kind in (tuple, set, frozenset):
            return self.represent_sequence(f"!{kind.__name__}", data if kind is tuple else sorted(data, key=repr), True)
        return self._represent_object(data) or super().represent_data(data)

    def _represent_object(self, data: Any) -> yaml.Node | None:
        kind = type(data)
        if kind in _AS_TEXT:
            return self.represent_scalar(_AS_TEXT[kind][0], _AS_TEXT[kind][1](data))
        if kind is range:
            return self.represent_sequence("!range", [data.start, data.stop, *[data.step] * (data.step != 1)], True)
        if kind is Yielded:
            return self.represent_sequence("!iterator", data.items, True)
        if kind is datetime.timedelta:
            parts = {"days": data.days, "seconds": data.seconds, "microseconds": data.microseconds}
            return self.represent_mapping("!timedelta", [each for each in parts.items() if each[1]], True)
        if kind is Ref:
            return self.represent_scalar("!ref", data.target)
        if kind is Formatted:
            texts = (
                f"{{{each.target}}}" if type(each) is Ref else re.sub(r"[{}]", r"\g<0>\g<0>", each)
                for each in data.parts
            )
            return self.represent_scalar("!format", "".join(texts), '"')
        if kind is Partial:
            return self.represent_mapping("!partial", list(data.entries.items()), True)
        if kind is Member:
            is_function = data.type.endswith(":")
            return self.represent_scalar(
                *(("!ref", data.type + data.name) if is_function else (f"!{data.type}", data.name))
            )
        if kind is Record:
            fields = [(int(name) if name.isdigit() else name, value) for name, value in data.fields.items()]
            return self.represent_mapping(f"!{data.type or 'object'}", fields, True)
        return None

    def choose_scalar_style(self) -> str:
        """Leave a word after a tag without quotes, which PyYAML would add."""
        event: Any = self.event
        is_word = event.tag.startswith("!") and not event.style and re.fullmatch(r"\w[\w.]*", event.value, re.ASCII)
        return "" if is_word else str(super().choose_scalar_style())


def files_for(cases: Sequence[DraftedCase], taken: Collection[str]) -> dict[str, dict[str, DraftedCase]]:
    """The cases by their names, a few to a file. No file gets a name that is `taken`."""
    by_category: dict[str, dict[str, DraftedCase]] = collections.defaultdict(dict)
    for case in cases:
        named = by_category[case.category]
        named[unused(_name(case), named, " ({})")] = case
    files: dict[str, dict[str, DraftedCase]] = {}
    for category, named in sorted(by_category.items()):
        entries = iter(named.items())
        while some := dict(itertools.islice(entries, _CASES_IN_A_FILE)):
            stems = [name.removesuffix(".yml") for name in (*taken, *files)]
            files[unused(f"draft_{snake_case(category)}", stems, "_{}") + ".yml"] = some
    return files


def unused(name: str, taken: Collection[str], suffix: str) -> str:
    names = itertools.chain([name], (name + suffix.format(number) for number in itertools.count(2)))
    return next(each for each in names if each not in taken)


def _name(case: DraftedCase) -> str:
    """What it calls, and how it ends."""
    own = [call for call in case.calls if call.subject.path]
    words = [
        call.subject.attribute.strip("_") or call.subject.title for call in own if call.subject.attribute != "__init__"
    ]
    words = [word for word in dict.fromkeys(words) if word != case.category]
    options = [name for call in own[:1] for name in call.step.kwargs]
    name = (
        case.category + (f" with {_listed(options)}" if options else "") + (f": {_listed(words[-4:])}" if words else "")
    )
    last = case.expected(len(case.calls) - 1)
    if isinstance(last, Raised):
        return f"{name} raises {short_name(public_class(last))}"
    is_brief = isinstance(last, Value) and not words and re.fullmatch(r"[\w .,%-]{1,30}", str(last.value))
    return f"{name} gives {last.value}" if is_brief and isinstance(last, Value) else name


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def render(cases: dict[str, DraftedCase]) -> str:
    return _rendered(_BlockList(_entry(name, case) for name, case in cases.items()))


def render_steps(entries: Sequence[dict[str, Any]]) -> str:
    return _rendered(_BlockList(_BlockMapping(each, steps=_BlockList(each["steps"])) for each in entries))


def _rendered(entries: _BlockList) -> str:
    return HEADER + yaml.dump(_BlockMapping(cases=entries), Dumper=_Dumper, width=math.inf, allow_unicode=True)


def is_writable(case: DraftedCase) -> bool:
    try:
        return bool(render({"": case}).encode())
    except (ValueError, yaml.YAMLError):
        return False


def _entry(name: str, case: DraftedCase) -> _BlockMapping:
    steps = list(_steps(case))
    entry = _BlockMapping(name=name, category=case.category, hint=_HINT, regression=True)
    if any(type(part) is float for step in steps for part in parts_of(step.get("expect"))):
        entry["relative_tolerance"] = _TOLERANCE
    entry.update(steps[0] if len(steps) == 1 and "call" in steps[0] else {"steps": _BlockList(steps)})
    return entry


def _steps(case: DraftedCase) -> Iterator[dict[str, Any]]:
    used = {name for call in case.calls for name in call.uses}
    names: dict[str, str] = {}
    for number, call in enumerate(case.calls):
        keys = _keys(call.step, names)
        if call.name in used:
            word = re.sub(r"_\d+$", "", snake_case(short_name(case.run.kinds.get(number, "value"))))
            keys["as"] = names[call.name] = unused(word, [*names.values(), *keyword.kwlist], "_{}")
        if isinstance(expected := case.expected(number), Raised):
            keys["raises"] = short_name(public_class(expected))
        elif isinstance(expected, Value):
            keys["expect"] = expected.value
        yield keys


def _keys(step: Step, names: dict[str, str]) -> dict[str, Any]:
    target, args = _renamed_target(step.target, names), _renamed(step.args, names)
    if step.action is not Action.CALL:
        return {"set": target, "to": args[0]} if step.action is Action.SET else {"get": target}
    if target in ("operator:getitem", "operator:setitem") and (item := item_access(args[1])):
        place = args[0].target + item
        return {"set": place, "to": args[2]} if len(args) > 2 else {"get": place}
    given = {"args": args, "kwargs": _renamed(step.kwargs, names)}
    return {"call": target, **{key: value for key, value in given.items() if value}}


def item_access(key: Any) -> str | None:
    """A key as a target writes it, if one can."""
    if type(key) is int and abs(key) < 10**18:
        return f"[{key}]"
    return f"['{key}']" if type(key) is str and re.fullmatch(r"[\w .-]+", key) else None


def _renamed_target(text: str, names: dict[str, str]) -> str:
    target = parse_target(text)
    return text if target.module else names[target.name] + text.removeprefix(target.name)


def _renamed(value: Any, names: dict[str, str]) -> Any:
    kind = type(value)
    if kind is Ref:
        return Ref(_renamed_target(value.target, names))
    if kind is Record:
        return Record(value.type, _renamed(value.fields, names))
    if kind is Yielded:
        return Yielded(_renamed(value.items, names))
    if kind is dict:
        return {_renamed(key, names): _renamed(item, names) for key, item in value.items()}
    return kind(_renamed(item, names) for item in value) if kind in (list, tuple, set, frozenset) else value
