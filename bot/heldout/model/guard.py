"""What the guard is told about a pull request, and what it found."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

from heldout.model.reasons import Reason

WRITER_ROLES = ("admin", "maintain", "write")  # GitHub's roles in a repository
ROLES = (*WRITER_ROLES, "triage", "read")


@dataclass(frozen=True)
class Approval:
    """A reviewer's latest word, where that is an approval."""

    login: str
    commit: str
    role: str  # GitHub's name for it: "admin", "maintain", "write", "triage", "read" or "none"


@dataclass(frozen=True)
class Review:
    """A pull request's author and approvals. Known only on GitHub: a local check has none."""

    author: str
    approvals: tuple[Approval, ...] = ()
    requesters: tuple[str, ...] = ()  # who asked an agent for it, and so are its authors too
    # Given a case's id: whether it fails on some pull request that was active lately.
    fails_lately: Callable[[str], bool] | None = field(default=None, compare=False, repr=False)


class RuleChange(StrEnum):
    NO_RULES = "no_rules"  # the base has no lock
    UNTOUCHED = "untouched"
    MIXED = "mixed"  # the rules, together with code
    RESET = "reset"  # the set is removed or started again: an amendment that needs no key and no hidden run
    UNVERIFIED = "unverified"  # the lock changed, and there is no key to check it with
    INVALID_LOCK = "invalid_lock"
    ROUTINE = "routine"  # added cases, calibration results, a rotation or a rekey
    AMENDMENT = "amendment"


@dataclass(frozen=True)
class GuardResult:
    """What the guard found. It is public, and names no case."""

    change: RuleChange
    summary: str  # one plain sentence
    refusals: tuple[Reason, ...] = ()
    workflows_edited: tuple[str, ...] = ()
