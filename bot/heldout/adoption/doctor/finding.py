"""One line of `heldout doctor`."""

from dataclasses import dataclass
from enum import StrEnum


class Level(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"  # not looked at, which is not the same as sound
    WARNING = "warning"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Finding:
    subject: str
    level: Level
    text: str
    fix: str = ""  # empty where `text` says what to do
