"""Values as JSON data, read without running any code of theirs, and edits of one part of a value."""

import base64
import contextlib
import enum
import json
import math
import re
import time
from typing import Any

OPAQUE = "<object>"
_DEEPEST, _MOST_PARTS, LONGEST_TEXT = 8, 3000, 100_000
_JWT = re.compile(r"eyJ[\w-]+\.(eyJ[\w-]+)\.[\w-]*")
_WRITTEN_OUT = ("datetime", "decimal", "fractions", "uuid", "pathlib")
_OF_DATA = ("__dataclass_fields__", "__pydantic_fields__", "__attrs_attrs__", "_meta", "_sa_class_manager")


def plain(value: Any, *, only_json: bool = False) -> Any:
    """What cannot be read, or is too much, is OPAQUE. With `only_json`, so is all that would change its type."""
    parts = 0

    def convert(value: Any, depth: int) -> Any:
        nonlocal parts
        parts, kind = parts + 1, type(value)
        if parts > _MOST_PARTS or depth > _DEEPEST:
            return OPAQUE
        if (
            kind in (type(None), bool)
            or (kind is int and abs(value) < 1e30)
            or (kind is float and math.isfinite(value))
        ):
            return value
        if kind is str and not only_json and (claims := _claims(value)):
            return convert(claims, depth + 1)
        if kind is str:
            return value if len(value) <= LONGEST_TEXT else OPAQUE
        if kind not in (list, tuple, dict):
            return OPAQUE if only_json else convert(_simpler(value), depth + 1)
        if len(value) > _MOST_PARTS or (only_json and kind is dict and not all(type(key) is str for key in value)):
            return OPAQUE
        if kind is dict:
            return {str(convert(key, depth + 1)): convert(each, depth + 1) for key, each in list(value.items())}
        return [convert(each, depth + 1) for each in value]

    with contextlib.suppress(Exception):
        return convert(value, 0)
    return OPAQUE


def _claims(text: str) -> dict[str, Any] | None:
    """A signed token is another each time, but what it allows, and for how long, is not."""
    if token := _JWT.fullmatch(text):
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            claims: dict[str, Any] = json.loads(base64.urlsafe_b64decode(token[1] + "=="))
            lifetime = {"minutes_valid": round((claims.pop("exp") - time.time()) / 60)} if "exp" in claims else {}
            return claims | lifetime
    return None


def _simpler(value: Any) -> Any:
    kind = type(value)
    if issubclass(kind, enum.Enum):
        return value.value
    if kind is float or kind.__module__.partition(".")[0] in _WRITTEN_OUT:
        return str(value)
    if issubclass(kind, str):
        return str.__str__(value)[:]
    if issubclass(kind, bytes):
        return value.decode(errors="backslashreplace")
    if issubclass(kind, (set, frozenset)):
        return sorted(map(plain, value), key=repr)
    if issubclass(kind, dict):
        return dict(dict.items(value))
    if issubclass(kind, (list, tuple)):
        return list((list if issubclass(kind, list) else tuple).__iter__(value))
    if kind.__name__ == "Row":  # of sqlite3 or SQLAlchemy
        return list(value)
    if any(hasattr(kind, mark) for mark in _OF_DATA):
        return {name: each for name, each in vars(value).items() if not name.startswith("_")}
    return OPAQUE


def edited(value: Any, edit: dict[str, Any], depth: int = 0) -> Any:
    """A copy in which the part `at` some keys has another `value`, has something to `append`, or is gone."""
    key, copy = edit["at"][depth], list(value) if isinstance(value, (list, tuple)) else dict(value)
    if depth + 1 < len(edit["at"]):
        copy[key] = edited(value[key], edit, depth + 1)
    elif "append" in edit:
        copy[key] = [*value[key], edit["append"]]
    elif "value" in edit:
        copy[key] = edit["value"]
    else:
        del copy[key]
    return tuple(copy) if isinstance(value, tuple) else copy
