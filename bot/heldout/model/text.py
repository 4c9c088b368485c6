"""Text from outside: decoding it, and making it fit for a terminal or a CI log."""

import os
import re
from pathlib import Path
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WORKFLOW_COMMAND = re.compile(r"^(\s*:):|(#)#(?=\[)", re.MULTILINE)


def as_text(content: bytes) -> str:
    """A text file as an editor or a shell on any system saves it."""
    from charset_normalizer import from_bytes  # takes 30 ms, which most commands need not pay

    # These settings turn off its guesses from how a text looks, which take some sound UTF-8 for Windows-1252.
    plainly: dict[str, Any] = {"steps": 1, "chunk_size": 1, "threshold": 100, "preemptive_behaviour": False}
    return str(from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252", "latin_1"], **plainly).best() or "")


def read_text(file: Path) -> str:
    """A plain file's text, or nothing if there is no such file to read."""
    return as_text(file.read_bytes()) if os.path.isfile(file) and os.access(file, os.R_OK) else ""


def printable(text: str) -> str:
    """Spell out control characters, and break up whatever a GitHub runner would take for a workflow command."""
    text = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
    return _WORKFLOW_COMMAND.sub(lambda match: r"\x3a:" if match[1] else r"#\x23", text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shorten(value: str, longest: int) -> str:
    return value if len(value) <= longest else value[: longest - 1] + "…"
