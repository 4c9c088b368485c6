"""One run of the project's tests, in a form that can be compared with another."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from heldout.errors import HeldoutError
from heldout.model.text import plural, shorten
from heldout.mutation.engine import public_baseline
from heldout.mutation.run.baseline import Health
from heldout.project.project import Project

_LONGEST_ERROR = 300


@dataclass(frozen=True)
class SuiteRun:
    passed: frozenset[str] = frozenset()  # tests, by a key that is the same in every run
    failures: Mapping[str, str] = field(default_factory=dict)  # each test's or file's name and error, by its key
    skipped: int = 0
    stopped: HeldoutError | None = None  # why no test ran

    @property
    def errors(self) -> list[str]:
        return [str(self.stopped)] if self.stopped else list(self.failures.values())

    @property
    def is_clean(self) -> bool:
        return not (self.errors or self.skipped)

    def summary(self, place: str = "") -> str:
        if self.stopped:
            return str(self.stopped)
        return f"{len(self.passed):,} of {len(self.passed) + len(self.failures):,} pass{place}."

    def losses(self, better: "SuiteRun") -> list[str]:
        """The errors of this run that `better` does not have."""
        if self.stopped:
            return self.errors if better.passed else []
        mended = [key for key in self.failures if key in better.passed or key not in better.failures]
        return [self.failures[key] for key in mended] if better.passed - self.passed else []

    def gain_over(self, other: "SuiteRun") -> str:
        """How many more pass here, as the subject of a sentence. Empty if none do."""
        gained = len(self.passed - other.passed)
        return f"{plural(gained, 'more test')} {'passes' if gained == 1 else 'pass'}" if gained else ""


def run_suite(project: Project, pytest_args: tuple[str, ...]) -> SuiteRun:
    try:
        baseline = public_baseline(project, pytest_args)
    except HeldoutError as error:
        return SuiteRun(stopped=error)
    passed = frozenset(baseline.tests[number].key for number in baseline.having(Health.PASSED, Health.FLAKY))
    failed = (baseline.tests[number] for number in sorted(baseline.having(Health.FAILED, Health.FATAL)))
    failures = {file: f"{file}: {error}" for file, error in baseline.collect_errors.items()}
    failures |= {test.key: f"{test.nodeid}: {test.error}" for test in failed}
    return SuiteRun(passed, failures, len(baseline.having(Health.SKIPPED)))


def first_error(errors: list[str]) -> str:
    return shorten(" ".join(errors[0].split()), _LONGEST_ERROR) if errors else ""
