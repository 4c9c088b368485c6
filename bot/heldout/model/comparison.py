"""How a change behaves differently from its base. The project's code chose much of this text, so it is untrusted."""

from dataclasses import dataclass
from enum import StrEnum

MOST_SHOWN = 3  # differences that no test asks for; as many again may be folded


class Shift(StrEnum):
    """The kinds of difference, the most alarming first."""

    GRANTS = "grants"  # a request that was refused is let in
    RAISES = "raises"  # a result became an exception, or an error status
    HANGS = "hangs"  # a quick call no longer returns
    VALUE = "value"  # another result
    ACCEPTS = "accepts"  # input that was rejected gets a result
    OTHER_ERROR = "other_error"  # input that was rejected gets another class of exception


@dataclass(frozen=True, kw_only=True)
class Difference:
    path: str  # from the project's root
    function: str  # the changed function that the call runs
    line: int  # in the pull request
    call: str  # Python that runs on both commits; its last statement is the one that differs. Or see `test`
    base: str  # a value as Python source, or "raises KeyError"
    head: str
    kind: Shift
    explained: bool  # a test that the change adds, edits or fixes asks for the new behaviour
    asked_by: str | None = None  # that test
    test: str | None = None  # in which it was seen; `call` then names a request, a command or a call made there
    test_of_base: str | None = None  # a pytest file that pins the old answer
    test_of_head: str | None = None


@dataclass(frozen=True)
class ChangedFunction:
    path: str
    function: str
    inputs: int  # that ran its changed lines, and were replayed on both commits
    reason: str | None = None  # why there were none; it completes a sentence that starts with the function's name
    unreached: tuple[int, ...] = ()  # changed lines of a compared function that no input ran


@dataclass(frozen=True)
class NewTests:
    """The test functions that the change adds or edits, less those that fail or are skipped with it."""

    total: int
    fail_on_base: int
    not_run: int = 0  # of the total: skipped on the base, or left over when time ran out


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """What the differences rest on."""

    functions: tuple[ChangedFunction, ...] = ()
    inputs: int = 0
    new_tests: NewTests | None = None  # None: the change edits no code, or they could not be run
    more: int = 0  # differences that no test asks for, beyond those reported
    whole_suite: bool = True  # time allowed every test's calls to be recorded


@dataclass(frozen=True)
class Compared:
    differences: tuple[Difference, ...]  # unexplained ones first, each group the most alarming first
    comparison: Comparison
