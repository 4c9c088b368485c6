"""What the other stages of a check read of the run with no mutant."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from heldout.model.score import Score
from heldout.mutation.run.baseline import Baseline, members


@dataclass(frozen=True)
class PublicRun:
    """The head's own tests."""

    score: Score
    failing: Mapping[str, str]  # each test's or file's error
    skipped: Mapping[str, str]  # each one's reason
    test_files: Sequence[str]
    seconds: float
    tests: Sequence[str]
    # By traced file: sets of tests, each a hexadecimal number with a bit for each, and the lines that just those ran.
    reach: Mapping[str, Mapping[str, Sequence[int]]]

    def tests_at(self, path: str, lines: Collection[int]) -> list[str] | None:
        """None: the file was not traced."""
        if path not in self.reach:
            return None
        tests = 0
        for bits, theirs in self.reach[path].items():
            tests |= 0 if set(lines).isdisjoint(theirs) and theirs else int(bits, 16)
        return [self.tests[number] for number in members(tests)]

    @classmethod
    def of(cls, baseline: Baseline, traced: Sequence[str]) -> "PublicRun":
        reach: dict[str, dict[str, list[int]]] = {path: {} for path in traced}
        for (target, line), tests in baseline.by_line.items():
            reach[traced[target]].setdefault(f"{tests:x}", []).append(line)
        for target, tests in baseline.by_file.items():  # which may have run any line
            reach[traced[target]][f"{tests:x}"] = []
        return cls(
            score=baseline.score,
            failing=baseline.collect_errors | {test.nodeid: test.error for test in baseline.failing_by_themselves},
            skipped=baseline.skipped,
            test_files=sorted(baseline.test_files),
            seconds=baseline.seconds,
            tests=[test.nodeid for test in baseline.tests],
            reach=reach,
        )
