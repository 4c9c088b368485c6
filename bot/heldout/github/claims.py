"""The issues that a pull request claims to close, by GitHub's closing keywords."""

import re
from collections.abc import Iterable

# GitHub finds no keyword in code or in an HTML comment, where pull request templates keep their examples.
_NOT_PROSE = re.compile(
    r"<!--.*?(?:-->|\Z)|^ {0,3}(`{3,}|~{3,}).*?(?:^ {0,3}\1|\Z)|`[^`\n]+`", re.DOTALL | re.MULTILINE
)
_KEYWORD = r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?::[ \t]*|[ \t]+)"


def closed_issues(repository_url: str, description: str, messages: Iterable[str]) -> frozenset[int]:
    """Find the issues claimed in a Markdown `description`, or in plain `messages` that may become commit messages."""
    name = "/".join(repository_url.split("/")[-2:])
    reference = rf"(?:#|GH-|{re.escape(name)}#|{re.escape(repository_url)}/issues/)([0-9]{{1,10}})\b"
    text = "\n".join([_NOT_PROSE.sub("\n", description), *messages])
    return frozenset(map(int, re.findall(_KEYWORD + reference, text, re.IGNORECASE)))
