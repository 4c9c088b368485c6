"""Tests grown for survivors, and the reasons where there are none."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum


class Claim(StrEnum):
    PROPERTY = "property"  # a general statement that withstood an attack
    PINNED = "pinned"  # one input and what the code does with it today, right or wrong


@dataclass(frozen=True)
class GrownTest:
    name: str
    claim: Claim
    imports: tuple[str, ...]  # statements
    source: str  # one test function
    kills: tuple[str, ...]  # ids of the mutants on which it was seen to fail
    needs_hypothesis: bool = False


@dataclass(frozen=True)
class Abstention:
    mutant: str  # its id
    reason: str


@dataclass(frozen=True)
class Growth:
    """Each survivor is killed by one test, or has one abstention."""

    tests: tuple[GrownTest, ...] = ()
    abstentions: tuple[Abstention, ...] = ()

    @property
    def killed(self) -> int:
        return sum(len(test.kills) for test in self.tests)

    def test_for(self, mutant: str) -> GrownTest | None:
        return next((test for test in self.tests if mutant in test.kills), None)

    def commonest_reason(self) -> tuple[str, int]:
        """The commonest reason for having no test, with the number of survivors that it applies to."""
        return Counter(abstention.reason for abstention in self.abstentions).most_common(1)[0]
