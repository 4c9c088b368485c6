"""A difference at a boundary in a line or two, without a test's tokens and passwords."""

import re
import shlex
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from heldout.behaviour.boundary.cases import WatchedCall
from heldout.behaviour.boundary.edits import fields_in
from heldout.behaviour.boundary.mismatches import How, Mismatch, Path
from heldout.behaviour.boundary.traces import Boundary, Observed
from heldout.model.text import plural, shorten
from heldout.project.masking import Mask
from heldout.sandbox.secrets import MASK
from heldout.worker.boundary.plain import OPAQUE, edited

_SECRET = re.compile(
    r"(?i)passw|passphrase|pwd|secret|token(?!s|_type|i[sz])|api_?-?key|authori[sz]ation|cookie|session|credential|jwt"
)
_ASSIGNED_SECRET = re.compile(
    rf"""(?i)((?:{_SECRET.pattern[4:]})\w*["']?\s*[=:]\s*["']?(?:bearer |basic |token )?)[^\s"'&<]+"""
)
_LIKE_A_TOKEN = re.compile(r"(?=[\w.-]*\d)(?=[\w.-]*[A-Za-z])(?![\w.-]*\d-\d\d-\d\d)[\w.-]{24,}")
_LONGEST_VALUE, _LONGEST_TEXT = 60, 400
_WRITES = {"insert": "adds a row to", "update": "updates", "delete": "deletes from"}


class Wording:
    def __init__(self, case: WatchedCall) -> None:
        self._case, self._given = case, case.original.given
        runs = [run for side in case.runs for run in side]
        data = [self._given, *({"answer": run.answer.json} for run in runs if run.answer), *(run.mocks for run in runs)]
        named = (
            value for each in data for path, value in fields_in(each) if is_secret(path) and isinstance(value, str)
        )
        self._mask = Mask({*case.trace.secrets, *named, *self._secret_words()})

    def _secret_words(self) -> Iterator[str]:
        words = self._given.get("words", [])
        return (word for flag, word in pairwise(words) if flag.startswith("-") and _SECRET.search(flag))

    def holds_a_secret(self, source: str) -> bool:
        literals = re.findall(r"""(["'])(.*?)\1""", source)
        is_assigned = re.search(rf"""(?i)({_SECRET.pattern[4:]})\w*["']?\]?\s*(==|[=:])\s*b?["']\w""", source)
        return bool(is_assigned) or any(self._mask(text) != text for _, text in literals)

    @property
    def call(self) -> str:
        case, crossing = self._case, self._case.original
        given = edited(self._given, case.edit) if case.edit else self._given
        if case.method:
            return f"{crossing.label.partition('.')[0]}.{case.method}()"
        if crossing.kind is Boundary.CALL:
            return f"{crossing.label}({', '.join(self._arguments(given.get('arguments', {})))})"
        if crossing.kind is not Boundary.REQUEST:
            return self._safe(f"{crossing.label} {shlex.join(given.get('words', ()))}".strip())
        who = (f"as {case.caller.name}" if case.caller.name else case.caller.words) if case.caller else crossing.who
        return f"{self._safe(crossing.label)}{self._edit()}, {who}"

    def _arguments(self, arguments: Any) -> Iterator[str]:
        varied = self._case.edit["at"][1] if self._case.edit else None
        for name, value in arguments.items() if isinstance(arguments, dict) else ():
            if name == varied or (name not in ("self", "cls") and value not in (None, False, [], {})):
                yield name if value == OPAQUE else f"{name}={self._value((name,), value)}"

    def _edit(self) -> str:
        if not (edit := self._case.edit):
            return " a second time" if self._case.is_twice else ""
        field = ("?" if edit["at"][0] == "query" else "") + _spelled(edit["at"][1:])
        return f" with {field}={self._value(edit['at'], edit['value'])}" if "value" in edit else f" without {field}"

    def answers(self, mismatch: Mismatch) -> tuple[str, str]:
        """What was, and what is now. Where a query has lost a filter too, that is most likely why."""
        before, after = self._answers(mismatch)
        lost = [each.name for each in self._case.first_mismatches if each.how is How.FILTER_LOST]
        has_reason = lost and mismatch.how is not How.FILTER_LOST
        return before, f"{after}, with no filter by {lost[0]}" if has_reason else after

    def _answers(self, mismatch: Mismatch) -> tuple[str, str]:
        path, old, new = mismatch.path, mismatch.before, mismatch.after
        if mismatch.how is How.OUTCOME:
            return self._outcome(old), self._outcome(new)
        if mismatch.how is How.TEXT:
            before, after = (
                repr(shorten(self._safe(each), _LONGEST_TEXT)) if each else "no such line" for each in (old, new)
            )
            return before, after
        if path[0] == "sql" and mismatch.how is not How.CHANGED:
            return _lost(mismatch)
        if path[0] == "mocks" and len(path) == 2:
            before, after = (f"{plural(len(each or ()), 'call')} of {path[1]}" for each in (old, new))
            return before, after
        field = _field(path)
        if mismatch.how in (How.ADDED, How.REMOVED):
            there = f"{field} = {self._value(path, old if new is None else new)}"
            return (f"without {field}", there) if mismatch.how is How.ADDED else (there, f"without {field}")
        if mismatch.how is How.LENGTH and path[0] == "json":
            before, after = (f"{plural(len(each), 'item')}{field and ' in '}{field}" for each in (old, new))
            return before, after
        before, after = (f"{field}{field and ' = '}{self._value(path, each, _LONGEST_TEXT)}" for each in (old, new))
        return before, after if after != before else f"{field} = another secret"

    def _outcome(self, answer: Observed) -> str:
        if answer.outcome == "returns":
            return "no error" if answer.value in (None, OPAQUE) else self._value((), answer.value)
        return answer.outcome + (f" to {self._safe(answer.location.partition('?')[0])}" if answer.location else "")

    def _value(self, path: Path, value: Any, longest: int = _LONGEST_VALUE) -> str:
        if isinstance(value, str) and len(value) > 8 and set(value) == {"x"}:
            return f"'x' * {len(value)}"
        return shorten(repr(self._without_secrets(value, is_secret(path))), longest)

    def _without_secrets(self, value: Any, is_hidden: bool) -> Any:
        if isinstance(value, dict):
            return {key: self._without_secrets(each, is_hidden or is_secret([key])) for key, each in value.items()}
        if isinstance(value, list):
            return [self._without_secrets(each, is_hidden) for each in value]
        return (MASK if is_hidden else self._safe(value)) if value and isinstance(value, str) else value

    def _safe(self, text: str) -> str:
        return _LIKE_A_TOKEN.sub(MASK, _ASSIGNED_SECRET.sub(rf"\1{MASK}", self._mask(text)))


def is_secret(path: Path | list[str]) -> bool:
    return bool(_SECRET.search(next((key for key in reversed(path) if isinstance(key, str)), "")))


def _spelled(path: Path) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")


def _field(path: Path) -> str:
    match path:
        case ("sql", table, *column):
            return f"a write of {table}.{_spelled(tuple(column))}"
        case ("mocks", name, _, "args", int(place), *inner):
            return f"{name}(argument {_spelled((str(place + 1), *inner))})"
        case ("mocks", name, _, _, *inner):
            return f"{name}({_spelled(tuple(inner))})"
        case ("location",):
            return "redirect"
    return _spelled(path[1:])


def _lost(mismatch: Mismatch) -> tuple[str, str]:
    table, verb, column = mismatch.path[1], mismatch.before, ".".join(map(str, mismatch.path[2:]))
    if mismatch.how is How.COMMIT_LOST:
        return f"a write to {table} that is committed", "one that is not"
    if mismatch.how is How.FILTER_LOST:
        return f"{verb.upper()} on {table} filtered by {column}", "not filtered by that"
    return f"a write that {_WRITES[verb]} {table}{column and '.'}{column}", "no such write"
