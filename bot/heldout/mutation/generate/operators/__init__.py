"""The sets of mutation operators. Each turns a file into proposals; an adapter uses nothing else of its tool."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Proposal:
    """Put `text` in place of the characters from `start` to `end`."""

    start: int
    end: int
    text: str
    operator: str
