"""A model's opinion, and the scorecard. Neither has any part in the verdict."""

from dataclasses import dataclass
from enum import StrEnum


class Method(StrEnum):
    LOGPROBS = "logprobs"  # the expectation over the letters' probabilities
    PLAIN = "plain"  # the letter that the model wrote, for at least one answer


@dataclass(frozen=True)
class Rating:
    """The answers to one criterion, from 0 (the letter T) to 1 (the letter A)."""

    criterion: str
    score: float  # their mean
    lowest: float
    highest: float
    answers: int
    method: Method


@dataclass(frozen=True)
class Opinion:
    model: str
    score: float  # the mean over the criteria
    ratings: tuple[Rating, ...]
    saw_agent_log: bool = False
    notes: tuple[str, ...] = ()  # what the model was not shown
    diagnosis: str | None = None  # the model's own words: untrusted


class Part(StrEnum):
    HIDDEN = "hidden"
    PUBLIC = "public"
    MUTANTS = "mutants"
    OPINION = "opinion"


@dataclass(frozen=True)
class CardRow:
    part: Part
    weight: float  # out of 100, after any rescaling
    points: float | None  # None: this part has no result


@dataclass(frozen=True)
class Scorecard:
    rows: tuple[CardRow, ...]
    total: float | None  # None: a measured part is missing
    rescaled: bool = False  # there is no opinion, so the measured parts hold all 100 points
