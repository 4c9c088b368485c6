"""Which other open pull requests would get another verdict once an amendment is merged."""

from dataclasses import replace

from heldout.action.context import ActionContext
from heldout.action.pull_request.state import PullState
from heldout.errors import HeldoutError, MeasureError
from heldout.git.repo import Repo
from heldout.github.api import Pull
from heldout.hidden.guard.footprint import config_at
from heldout.hidden.sealed.lock import policy_digest
from heldout.hidden.sealed.versions import read_lock
from heldout.model.guard import RuleChange
from heldout.model.reasons import Reason, ReasonCode, Verdict
from heldout.model.report import Report
from heldout.report.comment import AmendmentEffect
from heldout.verdict import decide

MOST_TRIED = 10  # each costs two installs and a hidden run
_FROM_CASES = (ReasonCode.HIDDEN_REGRESSION, ReasonCode.HIDDEN_UNFIXED, ReasonCode.FIXTURES_UNAPPROVED)


def effect_of_amendment(context: ActionContext, amendment: PullState, report: Report) -> AmendmentEffect | None:
    if not (report.guard and report.guard.change is RuleChange.AMENDMENT and report.hidden):
        return None
    own = amendment.pull
    others = [pull for pull in context.api.pulls() if pull.base == own.base and pull.number != own.number]
    others.sort(key=lambda pull: pull.updated, reverse=True)
    rules = _proposed_rules(context.repo, amendment.base, own.head)
    if not rules:
        return AmendmentEffect((), len(others))
    changed, unknown = [], len(others)
    for pull in others[:MOST_TRIED]:
        try:
            verdict = _new_verdict(context, pull, rules)
        except HeldoutError:
            continue
        unknown -= 1
        if verdict:
            changed.append((pull.number, verdict))
    return AmendmentEffect(tuple(sorted(changed)), unknown)


def _proposed_rules(repo: Repo, base: str, head: str) -> str:
    """The commit with the amended rules; empty unless a key's holder signed them and they name the base's store."""
    try:
        merged = repo.merge(base, head)
        lock, policy = read_lock(repo, merged), policy_digest(config_at(repo, merged))
        # The lock's own signature is checked when its set is opened.
        signed = policy in (lock.policy, policy_digest(config_at(repo, base)))
        return merged if signed and lock.store == read_lock(repo, base).store else ""
    except HeldoutError:
        return ""


def _new_verdict(context: ActionContext, pull: Pull, rules: str) -> Verdict | None:
    """The verdict under `rules`, if it differs. A commit that has not paid for an evaluation must not get one here."""
    other = PullState.read(context, pull, None)
    settled = other.ledger.settled
    if not (settled and other.ledger.paid):
        raise MeasureError("It has no verdict yet.")
    request = context.request(other.base, pull.head, is_own=not pull.from_fork)
    request = replace(request, closes=other.closes, review=other.review)
    rest = [Reason(code, "") for code in settled.codes if code not in _FROM_CASES]

    def verdict_under(commit: str) -> Verdict:
        report = context.evaluator(request, commit).report
        if report.verdict is Verdict.ERROR:
            raise MeasureError("Its hidden cases could not be run.")
        return decide([*rest, *report.reasons])

    after = verdict_under(rules)
    # Its last verdict may be older than the base's newest code, so a difference is confirmed under today's rules.
    same = after is settled.verdict or after is verdict_under(other.base)
    return None if same else after
