"""A model's opinion, and the scorecard. Neither has any part in the verdict."""

import math
from dataclasses import dataclass
from enum import StrEnum


class Method(StrEnum):
    LOGPROBS = "logprobs"  # the expectation over the letters' probabilities
    PLAIN = "plain"  # the letter that the model wrote, for at least one answer

    @property
    def words(self) -> str:
        return "log-probabilities" if self is Method.LOGPROBS else "plain letters"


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
    notes: tuple[str, ...] = ()  # what was left out
    diagnosis: str | None = None  # the model's own words: untrusted


class Part(StrEnum):
    HIDDEN = "hidden"
    PUBLIC = "public"
    MUTANTS = "mutants"
    OPINION = "opinion"

    @property
    def words(self) -> str:
        others = {Part.HIDDEN: "Hidden cases", Part.PUBLIC: "Public tests", Part.MUTANTS: "Mutants"}
        return others.get(self, "Model opinion (not measured)")


def _points(value: float) -> str:
    """A score in points, rounded down, so that a failure never shows as 100."""
    return f"{math.floor(round(value * 10, 9)) / 10:g}"


@dataclass(frozen=True)
class CardRow:
    part: Part
    weight: float  # out of 100, after any rescaling
    points: float | None  # None: this part has no result

    @property
    def result(self) -> str:
        return "no result" if self.points is None else f"{_points(self.points)} of {_points(self.weight)}"


@dataclass(frozen=True)
class Scorecard:
    rows: tuple[CardRow, ...]
    total: float | None  # None: a measured part is missing
    rescaled: bool = False  # there is no opinion, so the measured parts hold all 100 points

    @property
    def headline(self) -> str:
        if self.total is None:
            missing = " or ".join(row.part.words.lower() for row in self.rows if row.points is None)
            return f"no total, with no result for {missing}"
        return f"{_points(self.total)} of 100{', rescaled with no model opinion' * self.rescaled}"
