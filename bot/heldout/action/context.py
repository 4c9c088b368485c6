"""What one run of the action works with."""

import fnmatch
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from heldout.check import CheckOutcome, CheckRequest
from heldout.config.hidden import HiddenConfig
from heldout.errors import ExitCode
from heldout.git.fetching import Access
from heldout.git.remote import Remote
from heldout.git.repo import Repo
from heldout.github.api import Api, Pull, StatusState
from heldout.github.claims import closed_issues
from heldout.github.job import Job
from heldout.github.retry import Forbidden
from heldout.hidden.guard.footprint import config_at
from heldout.hidden.repeats import REPEAT_BUDGET
from heldout.hidden.sealed.keys import Keys, load_keys
from heldout.model.reasons import Verdict
from heldout.model.report import Report
from heldout.model.text import plural, shorten
from heldout.mutation.options import MutationOptions
from heldout.report.attention import outcome_words
from heldout.report.comment import CommentContext

_LONGEST_CATEGORIES = 60  # of a status's 140 characters
Checker = Callable[[CheckRequest], CheckOutcome]
Evaluator = Callable[[CheckRequest, str], CheckOutcome]  # the hidden run alone, under the rules of a commit


@dataclass(frozen=True)
class ActionInputs:
    install: str
    python: str
    folder: str
    options: MutationOptions
    fail_on_refusal: bool
    line_comments: int
    agent_log: Path | None = None
    repeat_budget: float = REPEAT_BUDGET
    awaits_verdict: bool = False


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    description: str  # for the status
    exit_code: ExitCode
    base: str | None = None  # the commit whose rules it was reached under
    has_status: bool = False  # the commit's status says so already

    @classmethod
    def of(cls, report: Report) -> "Result":
        if report.reasons:
            failing = report.hidden_detail.failing if report.hidden_detail else ()
            named = ", ".join(each.category for each in failing if each.category and each.refusing)
            where = f"Failing: {shorten(named, _LONGEST_CATEGORIES)}. " if named else ""
            return cls(report.verdict, where + report.reasons[0].message, report.verdict.exit_code)
        scores = {"public": report.public, "hidden": report.hidden}
        measured = ", ".join(f"{name} {score.passed}/{score.total}" for name, score in scores.items() if score)
        outcome = outcome_words(report).capitalize()
        description = f"{outcome}: {measured}." if measured else f"{outcome}."
        if report.hidden_detail and report.hidden_detail.still_failing:
            description += f" {plural(report.hidden_detail.still_failing, 'hidden case')} failing on the base too."
        if report.gap_warning:
            description += " Possible overfitting."
        return cls(report.verdict, description, report.verdict.exit_code)

    def excused(self) -> "Result":
        """The same, except that it does not fail the job."""
        return replace(self, exit_code=ExitCode.PASSED)

    @property
    def severity(self) -> int:
        return (Verdict.PASSED, Verdict.REFUSED, Verdict.ERROR).index(self.verdict)


@dataclass(frozen=True)
class ActionContext:
    job: Job
    api: Api
    remote: Remote
    settings: ActionInputs
    checker: Checker
    evaluator: Evaluator
    reports: Path  # a folder, all of which may be published

    @property
    def repo(self) -> Repo:
        return self.remote.repo

    @property
    def keys(self) -> Keys | None:
        return load_keys(self.job.env)

    @property
    def comment_context(self) -> CommentContext:
        return CommentContext(self.job.repository_url, self.job.run_url)

    def policy(self, commit: str) -> HiddenConfig:
        return config_at(self.repo, commit).hidden

    def is_listed(self, branch: str) -> bool:
        """Whether pull requests against `branch` get a status. Only the default branch's policy can say so."""
        if branch == self.api.default_branch:
            return True
        bases = self.policy(self.remote.branch(self.api.default_branch)).bases
        return any(fnmatch.fnmatchcase(branch, pattern) for pattern in bases)

    def claims(self, pull: Pull, base: str) -> frozenset[int]:
        """The issues that `pull` claims to close. The title counts, because a squash makes it a commit message."""
        return closed_issues(self.job.repository_url, pull.body, [pull.title, *self.remote.messages(base, pull.head)])

    def request(self, base: str, head: str, *, listed: bool = True, is_own: bool = False) -> CheckRequest:
        """A check of `head`, which `is_own` if none of it comes from a fork.

        Any writer can make a base that is not `listed`, so its submodules are not trusted.
        """
        trusted = base if listed else self.remote.branch(self.api.default_branch)
        token = self.job.env.get("HELDOUT_SUBMODULE_TOKEN", "").strip() or self.job.token
        return CheckRequest(
            repo=Access(self.remote, trusted, token).repo(),
            base=base,
            head=head,
            env=self.job.env,
            install=self.settings.install,
            with_credentials=is_own,
            python=self.settings.python,
            options=self.settings.options,
            repeat_budget=self.settings.repeat_budget,
        )

    def set_status(self, commit: str, state: StatusState, description: str) -> bool:
        """Set the status. False if the token may not, as on a fork's `pull_request`: the job's result has to speak."""
        try:
            self.api.set_status(commit, state, description, self.job.run_url)
        except Forbidden as error:
            if state is not StatusState.PENDING:
                self.job.warn(str(error))
            return False
        return True

    def conclude(self, commit: str, result: Result) -> Result:
        """Set the final status, and give the job's own result."""
        states = {Verdict.PASSED: StatusState.SUCCESS, Verdict.REFUSED: StatusState.FAILURE}
        state = states.get(result.verdict, StatusState.ERROR)
        told = result.has_status or self.set_status(commit, state, result.description)
        if told and result.verdict is Verdict.REFUSED and not self.settings.fail_on_refusal:
            return result.excused()
        return result
