"""What a check is asked, and what it answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from heldout.git.repo import Repo
from heldout.hidden.repeats import REPEAT_BUDGET
from heldout.hidden.results import Details
from heldout.model.guard import GuardResult, Review
from heldout.model.report import Report
from heldout.mutation.options import MutationOptions
from heldout.sandbox.isolation import Isolation


@dataclass(frozen=True, kw_only=True)
class CheckRequest:
    repo: Repo
    base: str  # a ref or a commit: the tip of the base branch
    head: str | None = None  # a ref or a commit; None: the working tree, with its uncommitted work
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # the key, and the store's and install's settings
    install: str | None = None  # a shell command that gives each commit its own environment; None: use `python`'s
    with_credentials: bool = False  # the code is the repository's own, so its install may have the indexes' passwords
    python: str | None = None
    isolation: Isolation = Isolation.SANDBOX
    options: MutationOptions = field(default_factory=MutationOptions)
    review: Review | None = None
    closes: frozenset[int] = frozenset()  # issues that the pull request claims to close
    evaluations_left: int | None = None  # None: no limit, or this run is not charged
    # Stands in for the guard, as in a merge queue. It is told whether a run showed that the change clears a failure.
    guard: Callable[[bool], GuardResult] | None = None
    approved: bool = False  # a maintainer's approval, where the caller has it already
    queued: bool = False  # an entry of a merge queue, on which nobody reads advice
    shrink: bool = False  # someone will read the failures, so look for the smallest example of each
    repeat_budget: float = REPEAT_BUDGET  # seconds for running hidden cases again
    publish: Callable[["CheckOutcome"], None] | None = None  # is told the outcome so far after each deciding stage


@dataclass(frozen=True)
class CheckOutcome:
    report: Report
    details: Details | None = field(default=None, repr=False)  # private: only for the key's holders
    evaluated: bool = False  # hidden cases ran, which uses up an evaluation
    set_version: str | None = None  # the blob whose cases they were
    sealed_failures: bytes | None = field(default=None, repr=False)  # `details`, for `hidden explain`; may be published
    is_decided: bool = False  # of an outcome so far: the verdict stands, and only advice is to come
