"""Untrusted text in GitHub's Markdown: it stays text, and never becomes a mention, a link or HTML."""

import re
from urllib.parse import quote

from markupsafe import Markup

from heldout.model.text import printable, shorten

_LONGEST_TEXT = 600
_LONGEST_CODE = 160

# GitHub finds mentions, references, addresses and emoji after it has read the Markdown, so a backslash does not stop
# them. Only code does.
_LIVE_WORD = re.compile(r"@|://|www\.|(?:mailto|xmpp):|#\d|GH-\d|:[\w+-]+:", re.IGNORECASE)
_PIECE = re.compile(r"(?<!`)`([^`]+)`(?!`)|([^\s`]+)|(.)")
_SPECIAL = re.compile(r"[\\`*\[\]<>&~|$]|(?<![^\W_])_|_(?![^\W_])")
_STARTS_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[#+=-]))")


def first_lines(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most else [*lines[: most - 1], "…"]


def _one_line(value: object, longest: int) -> str:
    return shorten(" ".join(printable(str(value)).split()), longest)


def _backticks(around: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", around))])


def _span(value: str) -> str:
    ticks = _backticks(value, 1)
    pad = " " if "`" in value else ""
    return f"{ticks}{pad}{value}{pad}{ticks}"


def code(value: object) -> Markup:
    """Inline code."""
    return Markup(_span(_one_line(value, _LONGEST_CODE) or " "))


def whole_code(line: str) -> Markup:
    """Inline code from which nothing is cut. Unlike a block, it wraps on a narrow screen."""
    return Markup(_span(printable(line).replace("\n", " ")))


def text(value: object) -> Markup:
    """One line of prose. What stands between single backticks is kept as code."""
    pieces: list[tuple[str, bool]] = []
    for quoted, word, other in _PIECE.findall(_one_line(value, _LONGEST_TEXT)):
        is_code = bool(quoted or _LIVE_WORD.search(word))
        # Two spans side by side would run their backticks together, and end up as neither.
        before = pieces.pop()[0] if is_code and pieces and pieces[-1][1] else ""
        pieces.append((before + (quoted or word or other), is_code))
    escaped = ""
    for piece, is_code in pieces:
        escaped += _span(piece) if is_code else _SPECIAL.sub(_escape, piece)
    return Markup(_STARTS_BLOCK.sub(r"\1\\", escaped))


def _escape(match: re.Match[str]) -> str:
    # After a backslash, a backtick still lengthens the run beside it, and a bar still depends on what went before.
    return f"&#{ord(match[0])};" if match[0] in "`|\\" else "\\" + match[0]


def as_markdown(value: object) -> Markup:
    """Escape a value as text, unless it is Markdown already."""
    return value if isinstance(value, Markup) else text(value)


def cell(value: object) -> Markup:
    """A cell of a table, where a bar ends the cell even inside code."""
    # Only code still holds bars. The space keeps a backslash of its own from cancelling ours.
    return Markup(str(as_markdown(value)).replace("\\|", "\\ |").replace("|", "\\|"))


def block(content: str, language: str, most_lines: int = 12) -> Markup:
    """A fenced block, which has to start at the beginning of a line."""
    lines = [shorten(line, _LONGEST_CODE) for line in printable(content).rstrip("\n").split("\n")]
    return whole_block("\n".join(first_lines(lines, most_lines)), language)


def whole_block(content: str, language: str) -> Markup:
    """A fenced block from which nothing is cut, so the caller has to bound its size."""
    body = printable(content)
    fence = _backticks(body, 3)
    return Markup(f"{fence}{language}\n{body}\n{fence}")


def link(label: object, url: str | None) -> Markup:
    """A link, or the label alone where there is no address."""
    written = as_markdown(label)
    return Markup(f"[{written}]({quote(url, safe=':/%#?=')})") if url else written
