"""The assertions of a drafted case: what every run answered, and a correct rewrite would have to answer too."""

import datetime
import itertools
import re
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from heldout.behaviour.boundary.traces import Boundary, Observed
from heldout.behaviour.boundary.wording import is_secret
from heldout.worker.boundary.plain import OPAQUE

_NO_PROMISE = re.compile(r"(?i)(\w+_)?(id|pk|message|msg|detail|error|version|duration|elapsed|uptime)")
_PASSING = re.compile(r"(?=[\w.:+/=$-]*\d)[\w+=$-]{16,}|\d\d:\d\d|/tmp\b|\bago\b|\d ?m?s\b|0x[0-9a-f]{6}")
_MOST_ITEMS, _MOST_FIELDS, _MOST_ABSENT, _MOST_LINES, _LONGEST_TEXT = 3, 30, 4, 8, 160
_YEAR = 366 * 86_400


@dataclass(frozen=True)
class ChangedRows:
    gained: int
    count: int
    written: list[dict[str, Any]]  # the new values of each row


@dataclass(frozen=True)
class Seen(Observed):
    """One run's answer. It comes from the sandbox."""

    names: dict[str, str] = field(default_factory=dict)  # for texts in it, an expression of the case that gives each
    words: tuple[str, ...] = ()  # those that it has, of the ones that were looked for
    minutes_valid: dict[str, int] = field(default_factory=dict)  # of its tokens, by field
    rows: dict[str, ChangedRows] = field(default_factory=dict)  # by Django's label of their model
    holds: bool = False  # what its request has to check afterwards


@dataclass(frozen=True)
class Expecting:
    """Writes the assertions on one answer, which the variable `name` holds."""

    runs: Sequence[Seen]
    name: str
    kind: Boundary
    json_source: str
    has_text: bool  # which Django's responses had not before 5.2
    is_ordered: bool
    fresh: Collection[str]

    def outcome(self) -> Iterator[str]:
        first = self.runs[0]
        if first.status:
            yield f"assert {self.name}.status_code == {first.status}"
            paths = [re.sub(r"^https?://[^/]*", "", run.location).partition("?")[0].split("/") for run in self.runs]
            steady = [parts[0] for parts in zip(*paths, strict=False)]
            steady = steady[
                : next((at for at, each in enumerate(zip(*paths, strict=False)) if not _is_fixed(each)), None)
            ]
            start = "/".join(steady) + "/" * (len(steady) < len(paths[0]))
            if first.location.startswith("/") and len(start) > 1:
                yield f"assert {self.name}.headers['location'].startswith({start!r})"
            elif first.location.startswith("/") and steady == paths[0]:
                yield f"assert {self.name}.headers['location'].partition('?')[0] == '/'"
        elif self.kind is Boundary.CALL:
            yield f"assert {self.name} == {first.exit}" if first.exit else f"assert not {self.name}"
        else:
            yield f"assert {self.name}.{'returncode' if self.kind is Boundary.PROCESS else 'exit_code'} == {first.exit}"

    def content(self, only: Collection[str] | None = None) -> Iterator[str]:
        """With `only`, no other field of the body is expected."""
        first, body = self.runs[0], f"{self.name}.{self.json_source}"
        if first.json is not None:
            values = [run.json for run in self.runs]
            if only is not None and all(isinstance(each, dict) for each in values):
                values = [{key: value for key, value in each.items() if key in only} for each in values]
            apart: list[str] = []
            if expected := self._expected(values, body, apart):
                yield f"assert {body} == {expected}"
            yield from apart
            for key, minutes in first.minutes_valid.items() if only is None else ():
                if all(abs(run.minutes_valid.get(key, 0) - minutes) <= 1 for run in self.runs):
                    yield f"assert minutes_valid({body}[{key!r}]) == pytest.approx({minutes}, abs=2)"
        elif first.text is not None:
            yield from self._output()
        else:
            shown = [word for word in self.fresh if all(word in run.words for run in self.runs)]
            yield from (f"assert {word!r} in {self.text}" for word in shown[:_MOST_ITEMS])

    def stored(self, sent: Collection[str]) -> Iterator[str]:
        """What a write left in the database. Of a new row only what was `sent` counts, and not its defaults."""
        for model, first in itertools.islice(self.runs[0].rows.items(), _MOST_ITEMS):
            changes = [run.rows.get(model) for run in self.runs]
            if not all(
                each and (each.count, len(each.written)) == (first.count, len(first.written)) for each in changes
            ):
                continue
            yield from [f"assert rows_of({model!r}).count() == {first.count}"] * bool(first.gained)
            for at, row in enumerate(first.written[:1]):
                steady = (
                    item for item in row.items() if all(each and item in each.written[at].items() for each in changes)
                )
                kept = [
                    f"{name}={value!r}"
                    for name, value in steady
                    if name.isidentifier()
                    and self._is_promised(value)
                    and not is_secret([name])
                    and (not first.gained or name in sent or str(value) in sent)
                ]
                yield from [f"assert rows_of({model!r}).filter({', '.join(kept)}).exists()"] * bool(kept)

    @property
    def text(self) -> str:
        return f"{self.name}.text" if self.has_text else f"{self.name}.content.decode()"

    def lacking(self, fields: Collection[str] = (), words: Collection[str] = ()) -> Iterator[str]:
        """What another caller is shown, or the product keeps beside what it shows, and this answer does not have."""
        absent = [f'"{each}"' for each in fields if not any(each in keys_in(run.json) for run in self.runs)]
        absent = absent if self.runs[0].json else []
        absent += (each for each in words if not any(each in run.words for run in self.runs))
        yield from (f"assert {each!r} not in {self.text}" for each in absent[:_MOST_ABSENT])

    def _output(self) -> Iterator[str]:
        texts, printed = [run.text or "" for run in self.runs], f"{self.name}.stdout"
        printed = "printed" if self.kind is Boundary.CALL else printed
        lines = texts[0].splitlines()
        steady = [
            line for line in lines if self._is_promised(line) and all(line in text.splitlines() for text in texts)
        ]
        if re.match(r"(?i)usage:", texts[0]):
            return
        if len(set(texts)) == 1 and steady == lines and len(lines) <= _MOST_LINES:
            yield f"assert {printed} == {texts[0]!r}"
        else:
            telling = sorted(dict.fromkeys(filter(str.strip, steady)), key=lambda line: not self._is_fresh(line))
            yield from (f"assert {line.strip()!r} in {printed}" for line in telling[:_MOST_ITEMS])

    def _is_fresh(self, text: str) -> bool:
        return any(word in text for word in self.fresh)

    def _expected(self, values: list[Any], at: str, apart: list[str], key: str = "") -> str | None:
        """An expression that they all equal. What takes an assertion of its own is added to `apart`."""
        if all(isinstance(each, dict) for each in values):
            keys = [name for name in values[0] if all(name in each for each in values) and _is_fixed([name])]
            entries = {
                name: self._expected([each[name] for each in values], f"{at}[{name!r}]", apart, name)
                for name in keys[:_MOST_FIELDS]
            }
            written = [f"{name!r}: {expected}" for name, expected in entries.items() if expected]
            return f"Has({{{', '.join(written)}}})" if written else None
        if all(isinstance(each, list) for each in values):
            return self._expected_list(values, at, apart, key)
        if is_secret([key]) and values[0] not in (None, True, False):
            return None
        names = {
            run.names.get(each) if isinstance(each, str) else None for run, each in zip(self.runs, values, strict=True)
        }
        if len(set(map(repr, values))) > 1:
            return names.pop() if len(names) == 1 else None
        value = values[0]
        if isinstance(value, str) and len(value) > 8 and set(value) == {"x"}:
            return f"'x' * {len(value)}"
        is_open = _NO_PROMISE.fullmatch(key) and value is not None and not self._is_fresh(str(value))
        return repr(value) if self._is_promised(value) and not is_open else None

    def _expected_list(self, values: list[list[Any]], at: str, apart: list[str], key: str) -> str | None:
        if len(set(map(len, values))) > 1:
            return None
        length, inner = len(values[0]), list[str]()
        items = [
            self._expected([each[n] for each in values], f"{at}[{n}]", inner, key)
            for n in range(min(length, _MOST_ITEMS))
        ]
        if length <= _MOST_ITEMS and all(items) and (self.is_ordered or length < 2):
            apart += inner
            return f"[{', '.join(map(str, items))}]"
        apart.append(f"assert len({at}) == {length}")
        if self.is_ordered:
            apart += (f"assert {at}[{n}] == {item}" for n, item in enumerate(items[:2]) if item)
        else:
            apart += (f"assert {item} in {at}" for item in dict.fromkeys(items[:2]) if item)
        return None

    def _is_promised(self, value: Any) -> bool:
        """Not so what may be another on another day or machine, though two runs in one minute agree on it."""
        if isinstance(value, str):
            year = datetime.date.today().year
            is_dated = any(str(each) in value for each in (year - 1, year, year + 1))
            return value != OPAQUE and len(value) <= _LONGEST_TEXT and not (is_dated or _PASSING.search(value))
        if type(value) in (int, float):
            is_time = any(abs(value / unit - time.time()) < _YEAR for unit in (1, 1000))
            return value == round(value, 2) and not is_time and abs(value - datetime.date.today().year) > 1
        return value is None or type(value) is bool


def _is_fixed(parts: Sequence[str]) -> bool:
    """Whether a key, or a part of an address, is the same in every run, and no id."""
    return len(set(parts)) == 1 and not re.search(r"^\d|\d\d|\d.*\d", parts[0])


def keys_in(value: Any) -> set[str]:
    if isinstance(value, dict):
        return {*value, *(key for each in value.values() for key in keys_in(each))}
    return {key for each in value for key in keys_in(each)} if isinstance(value, list) else set()
