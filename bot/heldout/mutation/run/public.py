"""What the other stages of a check read of the run with no mutant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from heldout.model.score import Score


@dataclass(frozen=True)
class PublicRun:
    """The head's own tests."""

    score: Score
    failing: Mapping[str, str]  # each test's or file's error
    skipped: Mapping[str, str]  # each one's reason
    test_files: Sequence[str]
    seconds: float
