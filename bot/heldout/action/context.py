"""What one run of the action works with."""

import fnmatch
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from heldout.check import CheckOutcome, CheckRequest
from heldout.config.hidden import HiddenConfig
from heldout.errors import ExitCode, HeldoutError, exit_code_of
from heldout.git.remote import Remote
from heldout.git.repo import Repo
from heldout.github.api import Api, Pull, StatusState
from heldout.github.claims import closed_issues
from heldout.github.job import Job
from heldout.github.retry import Forbidden
from heldout.hidden.guard import rules_differ
from heldout.hidden.guard.footprint import config_at
from heldout.hidden.sealed.keys import Keys, load_keys
from heldout.model.reasons import Verdict
from heldout.model.report import Report, failure_report
from heldout.model.text import plural
from heldout.mutation.options import MutationOptions
from heldout.report.comment import CommentContext

Checker = Callable[[CheckRequest], CheckOutcome]
Evaluator = Callable[[CheckRequest, str], CheckOutcome]  # the hidden run alone, under the rules of a commit


@dataclass(frozen=True)
class ActionInputs:
    """The action's inputs."""

    install: str
    python: str
    folder: str
    options: MutationOptions
    fail_on_refusal: bool
    line_comments: int
    agent_log: Path | None = None


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    description: str  # for the status
    exit_code: ExitCode

    @classmethod
    def of(cls, report: Report) -> "Result":
        measured = [
            f"{name} {s.passed}/{s.total}" for name, s in (("public", report.public), ("hidden", report.hidden)) if s
        ]
        passed = "Passed" + (f": {', '.join(measured)}" if measured else "")
        warning = ". Possible overfitting" if report.gap_warning else ""
        if report.hidden_detail and (idle := report.hidden_detail.still_failing):
            warning = f". {plural(idle, 'hidden case')} failing on the base too{warning}"
        description = report.reasons[0].message if report.reasons else f"{passed}{warning}."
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

    def rules_changed(self, old: str | None, new: str) -> bool:
        """True also where it cannot be told: `old` is gone from the server, or a config is broken."""
        if old is None or old == new:
            return old is None
        try:
            self.remote.commit(old)
            return rules_differ(self.repo, old, new)
        except HeldoutError:
            return True

    def is_listed(self, branch: str) -> bool:
        """Whether pull requests against `branch` get a status. Only the default branch's policy can say so."""
        if branch == self.api.default_branch:
            return True
        bases = self.policy(self.remote.branch(self.api.default_branch)).bases
        return any(fnmatch.fnmatchcase(branch, pattern) for pattern in bases)

    def claims(self, pull: Pull, base: str) -> frozenset[int]:
        """The title counts, because a squash makes it a commit message."""
        return closed_issues(self.job.repository_url, pull.body, [pull.title, *self.remote.messages(base, pull.head)])

    def request(self, base: str, head: str) -> CheckRequest:
        return CheckRequest(
            repo=self.repo,
            base=base,
            head=head,
            env=self.job.env,
            install=self.settings.install,
            python=self.settings.python,
            options=self.settings.options,
        )

    def set_status(self, commit: str, state: StatusState, description: str) -> bool:
        """False if the token may not, as on a fork's `pull_request`. The job's own result then has to speak."""
        try:
            self.api.set_status(commit, state, description, self.job.run_url)
        except Forbidden as error:
            if state is not StatusState.PENDING:
                self.job.warn(str(error))
            return False
        return True

    def conclude(self, commit: str, result: Result) -> Result:
        """Set the final status."""
        states = {Verdict.PASSED: StatusState.SUCCESS, Verdict.REFUSED: StatusState.FAILURE}
        told = self.set_status(commit, states.get(result.verdict, StatusState.ERROR), result.description)
        if told and result.verdict is Verdict.REFUSED and not self.settings.fail_on_refusal:
            return result.excused()
        return result

    def failure(self, error: Exception) -> tuple[Report, Result]:
        """What to publish when the check itself failed."""
        if not isinstance(error, HeldoutError):
            self.job.log("".join(traceback.format_tb(error.__traceback__)))  # heldout's own lines, and no value
        report = failure_report(error)
        return report, Result(Verdict.ERROR, report.reasons[0].message, exit_code_of(error))
