"""Text from outside: decoding it, and making it fit for a terminal or a CI log."""

import codecs
import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WORKFLOW_COMMAND = re.compile(r"^(\s*:):|(#)#(?=\[)", re.MULTILINE)


def encoding_of(content: bytes) -> str:
    """UTF-8 with or without a byte order mark, or the UTF-16 that PowerShell and Notepad write."""
    return "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def printable(text: str) -> str:
    """Spell out control characters, and break up whatever a GitHub runner would take for a workflow command."""
    text = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
    return _WORKFLOW_COMMAND.sub(lambda match: r"\x3a:" if match[1] else r"#\x23", text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
