"""A log of an agent's steps, as text or JSON Lines of any shape."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from heldout.errors import MeasureError
from heldout.limited import TooLarge, read_limited
from heldout.model.text import as_text

_LARGEST = 20_000_000
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def read_agent_log(path: Path) -> str:
    try:
        text = as_text(read_limited(path, _LARGEST))
    except OSError as error:
        raise MeasureError(f"It cannot be read: {error.strerror}.") from None
    except TooLarge:
        raise MeasureError(f"It is larger than {_LARGEST:,} bytes.") from None
    if "\0" in text:
        raise MeasureError("It is neither text nor JSON Lines.")
    steps = [_step(line) for line in re.split(r"\r\n|\r|\n", text) if line.strip()]
    if not steps:
        raise MeasureError("It is empty.")
    return _COLOUR.sub("", "\n".join(steps))


def _step(line: str) -> str:
    """Spell out a JSON record, since a model reads code badly through escapes. Any other line stays as it is."""
    try:
        record = json.loads(line)
        return "\n".join([*_fields(record, ""), ""]) if isinstance(record, dict) else line.rstrip()
    except (ValueError, RecursionError):
        return line.rstrip()


def _fields(value: object, name: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, name)
    elif value is not None and value != "":
        yield f"{name}: {value}"
