"""A result's way to the comment, the diff, the job summary and the reports folder. The status is set afterwards."""

import contextlib
import traceback
from dataclasses import replace
from pathlib import Path

from heldout.action.context import ActionContext, Result
from heldout.action.pull_request.state import PullState
from heldout.check import CheckOutcome
from heldout.errors import HeldoutError, MeasureError, exit_code_of
from heldout.git.diff import change_between
from heldout.git.repo import Repo
from heldout.github.api import Api, Pull
from heldout.github.job import Job
from heldout.github.ledger import Ledger
from heldout.github.line_comments import REVIEW_SUMMARY, choose_line_comments
from heldout.github.retry import ApiError
from heldout.github.state import State, join_comment, split_comment
from heldout.model.mutants import telling_survivors
from heldout.model.reasons import Verdict
from heldout.model.report import Report, failure_report
from heldout.report.comment import AmendmentEffect, render_comment
from heldout.report.formats import write_all
from heldout.report.json_report import render_json
from heldout.report.sources import sources_at


def publish(
    context: ActionContext,
    now: PullState,
    outcome: CheckOutcome,
    effect: AmendmentEffect | None,
    *,
    listed: bool,
    is_counted: bool,
) -> Result | None:
    """Charge for a result and publish it. None, with nothing published, if the pull request has just moved on."""
    if (text := comment_on(context, now, outcome, effect, listed=listed, is_counted=is_counted)) is None:
        return None
    record(context.job, context.repo, context.reports, str(now.pull.number), outcome, text)
    try:
        _comment_on_lines(context, now.pull, outcome.report)
    except HeldoutError as error:
        context.job.warn(str(error))
    return replace(Result.of(outcome.report), base=now.base)


def comment_on(
    context: ActionContext,
    now: PullState,
    outcome: CheckOutcome,
    effect: AmendmentEffect | None,
    *,
    listed: bool,
    is_counted: bool = False,
) -> str | None:
    """Write the comment, and give its text. It holds the charge, so it precedes all else that shows a result."""
    report, pull = outcome.report, now.pull
    ledger = _with_evaluation(now, outcome) if outcome.evaluated and not is_counted else now.ledger
    # An error is worth trying again, unless the cases have answered already. So is a pass that lacks its advice.
    is_complete = not report.awaits_advice and report.verdict is not Verdict.ERROR
    lasting = listed and (is_complete or (outcome.evaluated and report.verdict is not Verdict.PASSED))
    ledger = replace(ledger, settled=now.settle(report, Result.of(report).description) if lasting else None)
    state = replace(now.state, pushes=now.state.pushes.after(pull.head, report)).with_ledger(ledger, context.keys)

    name = str(pull.number)
    budgeted = listed and (ledger.evaluations or now.evaluations_left == 0)
    wording = replace(
        context.comment_context,
        review=now.review,
        earlier_survivors=state.pushes.earlier if state.pushes.head == pull.head else None,
        evaluations_left=ledger.left(now.policy.evaluations) if budgeted else None,
        failure_report=_failures_file(name) if outcome.sealed_failures else None,
        effect=effect,
        has_status=listed,
    )
    text = render_comment(report, wording)
    is_written = write_comment(
        context.api, context.job, pull, text, state, holds_charge=ledger.spent > now.ledger.spent
    )
    return text if is_written else None


def charge(context: ActionContext, now: PullState, outcome: CheckOutcome) -> bool:
    """Count an evaluation in the comment, if there is one yet, and leave its text alone. Says whether that was done."""
    state = now.state.with_ledger(_with_evaluation(now, outcome), context.keys)
    return bool(now.text) and write_comment(context.api, context.job, now.pull, now.text, state, holds_charge=True)


def _with_evaluation(now: PullState, outcome: CheckOutcome) -> Ledger:
    if now.is_known and not now.ledger.paid:  # nor is it paid for, or it would bring free edits of the claims
        return now.ledger
    failures = outcome.details.failures if outcome.details else ()
    return now.ledger.evaluated(outcome.set_version or "", {failure.result.case for failure in failures}, now.graded)


def describe_failure(job: Job, error: Exception) -> tuple[Report, Result]:
    """What to publish when the check itself failed."""
    if not isinstance(error, HeldoutError):
        job.log("".join(traceback.format_tb(error.__traceback__)))  # heldout's own lines, and no value
    report = failure_report(error)
    return report, Result(Verdict.ERROR, report.reasons[0].message, exit_code_of(error))


def publish_failure(context: ActionContext, pull: Pull, error: Exception) -> Result:
    report, result = describe_failure(context.job, error)
    text = render_comment(report, context.comment_context)
    # A comment that cannot be read is left alone: writing over it would lose the count of evaluations.
    with contextlib.suppress(HeldoutError):
        _, state = split_comment(context.api.comment(pull.number))
        with contextlib.suppress(HeldoutError):  # the key may be the very problem
            if state.sealed:
                state = state.with_ledger(replace(state.ledger(pull.number, context.keys), settled=None), context.keys)
        write_comment(context.api, context.job, pull, text, state)
    record(context.job, context.repo, context.reports, str(pull.number), CheckOutcome(report), text)
    return result


def write_comment(api: Api, job: Job, pull: Pull, text: str, state: State, *, holds_charge: bool = False) -> bool:
    """Write the comment; False if the pull request has moved on. Failing is a mere warning unless it `holds_charge`."""
    try:
        return api.set_comment(pull.number, pull.head, join_comment(text, state))
    except ApiError as error:
        if holds_charge:
            raise MeasureError(
                "The result is withheld, because the comment that counts hidden evaluations could not be written. "
                f"Run the job again. {error}"
            ) from None
        job.warn(str(error))
        return True


def record(job: Job, repo: Repo, reports: Path, name: str, outcome: CheckOutcome, text: str) -> None:
    """Write to the run's own pages: the log, the summary and the reports."""
    job.log(Result.of(outcome.report).description)
    job.log(text)  # some agents read no comment
    job.summarise(text)
    stem = reports / f"report-{name}"
    stem.with_suffix(".json").write_text(render_json(outcome.report))
    if outcome.report.mutation_detail:
        write_all(outcome.report, sources_at(repo, outcome.report), stem)
    if outcome.sealed_failures:
        (reports / _failures_file(name)).write_bytes(outcome.sealed_failures)


def _failures_file(name: str) -> str:
    return f"failures-{name}.age"


def _comment_on_lines(context: ActionContext, pull: Pull, report: Report) -> None:
    api, most = context.api, context.settings.line_comments
    if most and report.commits and telling_survivors(report.mutants):
        shown_against = context.remote.branch(pull.below) if pull.below else report.commits.base
        change = change_between(context.repo, shown_against, pull.head)
        api.add_line_comments(pull, REVIEW_SUMMARY, lambda earlier: choose_line_comments(report, change, earlier, most))
