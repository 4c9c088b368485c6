"""Checking pull requests: when to, at what cost, and whether the result still holds once it is ready."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from heldout.action.context import ActionContext, Result
from heldout.action.pull_request.amendments import effect_of_amendment
from heldout.action.pull_request.consent import why_held
from heldout.action.pull_request.publishing import charge, comment_on, publish, publish_failure, write_comment
from heldout.action.pull_request.state import PullState, rules_changed
from heldout.check import CheckOutcome
from heldout.errors import ExitCode, HeldoutError, MeasureError, describe_error
from heldout.git.remote import Remote
from heldout.github.api import Pull, StatusState
from heldout.github.events import CheckCommit, Consent
from heldout.model.reasons import ReasonCode, Verdict
from heldout.model.report import TO_COME, Signal
from heldout.report.comment import with_review
from heldout.sandbox.secrets import KEY_FILE_VARIABLE, KEY_VARIABLE
from heldout.verifier import with_opinion

OUT_OF_DATE = "The rules changed. For a new check, edit the description, push, or run the heldout workflow for it."
_CHECKING = "Checking. If the run has stopped, run the heldout workflow for this pull request."
_TRIES = 3
# No more than this is said of an outdated commit: it was not charged for, so its result must not show.
_OUTDATED = Result(Verdict.ERROR, "A newer commit replaced this one before the check ended.", ExitCode.PASSED)
_NO_KEY = (
    "Hidden cases did not run: this run has no key. On `pull_request`, forks get no secrets, and Dependabot only "
    "its own. A maintainer can pass HELDOUT_KEY as the action's `key`, or use the guarded set-up."
)
_UNLISTED = "Hidden cases did not run: they run only against the default branch and those in its `hidden.bases`."


def check_commit(context: ActionContext, trigger: CheckCommit, open_pulls: Sequence[Pull]) -> list[Result]:
    """Check every pull request at a commit. A status belongs to the commit, so the worst result stands."""
    pulls = [pull for pull in open_pulls if pull.head == trigger.head]
    if not pulls:
        context.job.log(f"Nothing to do. No open pull request is at {trigger.head[:7]} any more.")
    listed = [pull for pull in pulls if context.is_listed(pull.base)]
    if pulls and (why := why_held(context, pulls[0], trigger.consent)):
        return [_hold(context, trigger, why, has_status=bool(listed))]
    results = [_check_listed(context, trigger, listed)] if listed else []
    for pull in pulls:
        if pull not in listed:
            context.job.log(f"Pull request {pull.number} gets no status: `hidden.bases` does not list its base.")
            result = _check_pull(context, pull, trigger, listed=False)
            results.append(result if context.settings.fail_on_refusal else result.excused())
    return results


def _hold(context: ActionContext, trigger: CheckCommit, why: str, *, has_status: bool) -> Result:
    """Leave a commit unchecked. That fails the job only if it was started for this commit's sake."""
    context.job.log(f"Commit {trigger.head[:7]}: {why}")
    if has_status:
        context.set_status(trigger.head, StatusState.PENDING, why)
    return Result(Verdict.ERROR, why, ExitCode.NOT_MEASURED if trigger.consent is Consent.ASKED else ExitCode.PASSED)


def _check_listed(context: ActionContext, trigger: CheckCommit, pulls: Sequence[Pull]) -> Result:
    may_recall = trigger.may_be_idle and not context.job.is_rerun
    recalled = [_recall(context, pull) if may_recall else None for pull in pulls]
    if not all(recalled):
        context.set_status(trigger.head, StatusState.PENDING, _CHECKING)
    results = [
        known or _check_pull(context, pull, trigger, listed=True, is_alone=len(pulls) == 1)
        for pull, known in zip(pulls, recalled, strict=True)
    ]
    worst = max(results, key=lambda result: result.severity)
    worst = context.conclude(trigger.head, replace(worst, has_status=worst.has_status and len(results) == 1))
    # New rules withdraw every pass once. One that was set just after that has to withdraw itself.
    if worst.verdict is Verdict.PASSED and any(
        rules_changed(context.remote, result.base, context.remote.branch(pull.base))
        for pull, result in zip(pulls, results, strict=True)
    ):
        context.set_status(trigger.head, StatusState.PENDING, OUT_OF_DATE)
        return Result(Verdict.ERROR, OUT_OF_DATE, ExitCode.NOT_MEASURED)
    return worst


def _recall(context: ActionContext, pull: Pull) -> Result | None:
    """The verdict already given, if it stands. So a review neither holds up the merge nor asks the cases again."""
    with contextlib.suppress(HeldoutError):  # the check that follows meets the same error, and reports it
        now = PullState.read(context, pull, None)
        settled = now.ledger.settled
        if settled and now.upholds(context.remote, settled):
            context.job.log(f"Nothing that the verdict on pull request {pull.number} rests on has changed.")
            write_comment(context.api, context.job, pull, with_review(now.text, now.review, pull.head), now.state)
            return Result(settled.verdict, settled.description, settled.verdict.exit_code, now.base)
    return None


def _check_pull(
    context: ActionContext, pull: Pull, trigger: CheckCommit, *, listed: bool, is_alone: bool = False
) -> Result:
    context.job.log(f"Checking pull request {pull.number} at {pull.head[:7]}.")
    attempt = None
    try:
        before = PullState.read(context, pull, trigger.pusher)
        for _ in range(_TRIES):
            attempt = _Attempt(context, trigger, before, listed, is_alone)
            outcome = attempt.measure()
            effect = effect_of_amendment(context, before, outcome.report) if listed else None
            if (now := attempt.state_now()) is None:
                return _OUTDATED
            if _still_holds(context.remote, outcome, before, now):
                result = publish(context, now, outcome, effect, listed=listed, is_counted=attempt.is_counted(now))
                return replace(result, has_status=attempt.status == result.description) if result else _OUTDATED
            attempt.withdraw()
            before = now
        raise MeasureError("The pull request or its rules kept changing during the check. Run the job again.")
    except Exception as error:
        if attempt and attempt.published:  # trouble that comes later takes nothing away from it
            context.job.warn(describe_error(error, public=True))
            return replace(Result.of(attempt.published.report), base=attempt.before.base)
        return publish_failure(context, pull, error)


@dataclass
class _Attempt:
    """One check of a pull request, as it stood `before`."""

    context: ActionContext
    trigger: CheckCommit
    before: PullState
    listed: bool
    is_alone: bool  # no other pull request has a say in this commit's status
    published: CheckOutcome | None = None  # a refusal or a pass that did not wait for the end
    status: str | None = None  # its description, if the commit has it
    _is_charged: bool = False

    def measure(self) -> CheckOutcome:
        context, before = self.context, self.before
        request = replace(
            context.request(before.base, before.pull.head, listed=self.listed, is_own=not before.pull.from_fork),
            review=before.review,
            closes=before.closes,
            evaluations_left=before.evaluations_left,
        )
        if not self.listed:  # any writer can make such a branch, with any policy, so it gets no key
            env = {name: value for name, value in request.env.items() if name not in (KEY_VARIABLE, KEY_FILE_VARIABLE)}
            return _without_key(context.checker(replace(request, env=env, evaluations_left=None)), _UNLISTED)
        try:
            outcome = self._worded(context.checker(replace(request, publish=self._publish)))
        except Exception as error:
            if self.published is None:
                raise
            why, report = describe_error(error, public=True).partition("\n")[0], self.published.report
            not_run = {signal: why if said == TO_COME else said for signal, said in report.not_run.items()}
            return replace(self.published, report=replace(report, not_run=not_run))
        # Only here: an unlisted base's config could name any endpoint to send the verifier's key to.
        intent = f"{before.pull.title}\n\n{before.pull.body}"
        report = with_opinion(
            outcome.report, context.repo, context.job.env, intent=intent, agent_log=context.settings.agent_log
        )
        return replace(outcome, report=report)

    def state_now(self) -> PullState | None:
        """A check takes minutes, in which the pull request, the rules and the comment may change. None: it moved on."""
        context, checked = self.context, self.before.pull
        pull = context.api.pull(checked.number)
        if pull.head != checked.head or (self.listed and not context.is_listed(pull.base)):
            return None
        return PullState.read(context, pull, self.trigger.pusher)

    def is_counted(self, now: PullState) -> bool:
        """Whether the comment has this attempt's evaluation already."""
        return self._is_charged and now.ledger.paid

    def _worded(self, outcome: CheckOutcome) -> CheckOutcome:
        return outcome if self.context.keys else _without_key(outcome, _NO_KEY)

    def withdraw(self) -> None:
        """Take back what was published, since what it rested on has changed."""
        if self.status:
            self.context.set_status(self.before.pull.head, StatusState.PENDING, _CHECKING)
        self.published = self.status = None

    def _publish(self, outcome: CheckOutcome) -> None:
        """Publish a verdict as soon as it is sure. If that fails, the end of the check tries again, and says why."""
        context, report, shown = self.context, outcome.report, self.published
        is_pass = outcome.is_decided and report.verdict is Verdict.PASSED
        is_news = shown is None or outcome.evaluated != shown.evaluated
        is_due = report.awaits_advice and (is_pass or (report.verdict is Verdict.REFUSED and is_news))
        if not (is_due or (outcome.evaluated and not self._is_charged)):
            return
        with contextlib.suppress(HeldoutError):
            now = self.state_now()
            if not (now and _still_holds(context.remote, outcome, self.before, now)):
                return
            outcome = self._worded(outcome)
            if not is_due:  # the silence gives the cases' answer away, so a later push must not make it free
                self._is_charged = charge(context, now, outcome)
            elif comment_on(context, now, outcome, None, listed=True, is_counted=self.is_counted(now)) is not None:
                self.published, self._is_charged = outcome, outcome.evaluated
                self._set_status(now, Result.of(outcome.report))

    def _set_status(self, now: PullState, result: Result) -> None:
        context, is_pass = self.context, result.verdict is Verdict.PASSED
        state = StatusState.SUCCESS if is_pass else StatusState.FAILURE
        if (self.is_alone or not is_pass) and context.set_status(now.pull.head, state, result.description):
            self.status = result.description
            # New rules withdraw every pass once. One that was set just after that has to withdraw itself.
            if is_pass and rules_changed(context.remote, now.base, context.remote.branch(now.pull.base)):
                self.withdraw()


def _without_key(outcome: CheckOutcome, why: str) -> CheckOutcome:
    """Say `why` in place of the pipeline's advice, which is for someone at a terminal."""
    report = outcome.report
    reasons = tuple(replace(r, message=why) if r.code is ReasonCode.HIDDEN_NOT_RUN else r for r in report.reasons)
    if reasons == report.reasons:
        return outcome
    not_run = report.not_run | {Signal.HIDDEN: why, Signal.ORACLE: why}
    return replace(outcome, report=replace(report, reasons=reasons, not_run=not_run))


def _still_holds(remote: Remote, outcome: CheckOutcome, before: PullState, now: PullState) -> bool:
    return (
        before.ledger.question == now.ledger.question
        and (before.evaluations_left == 0) == (now.evaluations_left == 0)
        and now.upholds(remote, before.settle(outcome.report, ""))
    )
