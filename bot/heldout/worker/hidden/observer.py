"""Stands where a drafted case's assertions will, and notes the answers that they could expect."""

import base64
import contextlib
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from typing import Any

from ..boundary.plain import plain

Data = dict[str, Any]
Rows = dict[str, dict[Any, Data]]  # by model and key
_JWT = re.compile(r"eyJ[\w-]+\.(eyJ[\w-]+)\.[\w-]*")
_LONGEST_OUTPUT, _SHORTEST_NAMED, _MOST_ROWS = 2000, 8, 200
_seen: list[Data] = []


def take() -> Data:
    taken, _seen[:] = list(_seen), []
    return {"observed": taken} if taken else {}


class Observer:
    def __init__(self, case: int, words: list[str], variables: Data) -> None:
        """A page is searched for `words`. `variables` are the case's, before its own request."""
        self._case, self._words = case, words
        self._rows: Rows = {}
        self._names = {value: name for name, value in reversed(list(_values_in(variables)))}

    def before_a_write(self) -> None:
        """Where Django keeps the data, the next answer is noted with the rows that differ from now."""
        self._rows = _django_rows()

    def check(self, holds: bool) -> None:
        _seen[-1]["answer"]["holds"] = holds

    @contextlib.contextmanager
    def step(self, number: int) -> Iterator[None]:
        """One that raises is not noted, and the next is still taken."""
        self._number = number
        with contextlib.suppress(Exception, SystemExit):
            yield

    def response(self, response: Any) -> None:
        answer: Data = {"status": response.status_code, "location": response.headers.get("location", "")}
        with contextlib.suppress(AttributeError, ValueError):  # a stream, or a picture
            text = (response.get_data() if hasattr(response, "get_data") else response.content).decode()
            if "json" in response.headers.get("content-type", ""):
                answer["json"] = plain(body := json.loads(text), only_json=True)
                answer["names"] = {value: name for value, name in self._names.items() if value in text}
                answer["minutes_valid"] = dict(_lifetimes(body))
            answer["words"] = [word for word in self._words if word in text]
        before, self._rows = self._rows, {}
        for model, rows in _django_rows().items() if before else ():
            if rows != before[model]:
                old = before[model]
                new = (
                    {k: v for k, v in row.items() if (k, v) not in old.get(pk, {}).items()} for pk, row in rows.items()
                )
                written = plain(list(filter(None, new)), only_json=True)
                answer.setdefault("rows", {})[model] = {
                    "gained": len(rows) - len(old),
                    "count": len(rows),
                    "written": written,
                }
        self._note(answer)

    def result(self, result: Any) -> None:
        """Of click's runner, or of a process."""
        if not isinstance(getattr(result, "exception", None), Exception):
            self.output(getattr(result, "exit_code", getattr(result, "returncode", None)), result.stdout)

    def output(self, code: Any, text: Any) -> None:
        shown = text[:_LONGEST_OUTPUT].replace(os.getcwd(), "/tmp") if isinstance(text, str) else None
        self._note({"exit": code if type(code) is int else None, "text": shown})

    def _note(self, answer: Data) -> None:
        _seen.append({"case": self._case, "step": self._number, "answer": answer})


def _values_in(variables: Data) -> Iterator[tuple[str, str]]:
    """Texts that the case holds, each by an expression that gives it."""
    named = variables | {f"self.{name}": each for name, each in getattr(variables.get("self"), "__dict__", {}).items()}
    for name, thing in named.items():
        if name == "self" or name.rpartition(".")[2].startswith(("_", "@")):
            continue
        parts = {name: thing}
        if type(thing) is dict:
            parts = {f"{name}[{key!r}]": each for key, each in thing.items() if type(key) is str}
        elif any(hasattr(type(thing), mark) for mark in ("_meta", "_sa_class_manager", "__dataclass_fields__")):
            parts = {f"{name}.{key}": each for key, each in getattr(thing, "__dict__", {}).items() if key[0] != "_"}
        for expression, value in parts.items():
            if type(value).__name__ == "UUID":
                yield f"str({expression})", str(value)
            elif type(value) is str and len(value) >= _SHORTEST_NAMED:
                yield expression, value


def _django_rows() -> Rows:
    """Of the project's own models and its users."""
    with contextlib.suppress(Exception):
        apps, settings = sys.modules["django.apps"].apps, sys.modules["django.conf"].settings
        own = [
            each for each in apps.get_models() if "site-packages" not in (sys.modules[each.__module__].__file__ or "")
        ]
        return {
            model._meta.label: {
                row["pk"]: {k: v for k, v in row.items() if k != "pk"}
                for row in model._default_manager.values("pk", *_plain_fields(model))[:_MOST_ROWS]
            }
            for model in apps.get_models()
            if model in own or model._meta.label == settings.AUTH_USER_MODEL
        }
    return {}


def _plain_fields(model: Any) -> list[str]:
    return [each.name for each in model._meta.concrete_fields if not (each.is_relation or each.primary_key)]


def _lifetimes(body: Any) -> Iterator[tuple[str, int]]:
    for name, value in body.items() if isinstance(body, dict) else ():
        if token := isinstance(value, str) and _JWT.fullmatch(value):
            with contextlib.suppress(ValueError, TypeError, KeyError):
                yield name, round((json.loads(base64.urlsafe_b64decode(token[1] + "=="))["exp"] - time.time()) / 60)
