"""The guard's one row for a base with no hidden set. There is no key, so only approval can loosen a rule."""

from heldout.config import CONFIG_FILE, Config
from heldout.errors import UsageError
from heldout.git.repo import Repo
from heldout.hidden.guard.approval import missing_approval
from heldout.hidden.guard.footprint import config_at, footprint
from heldout.model.change import Change
from heldout.model.guard import GuardResult, Review, RuleChange
from heldout.model.reasons import Reason, ReasonCode

_NO_RULES = GuardResult(RuleChange.NO_RULES, "The base has no hidden set.")


def without_a_set(repo: Repo, change: Change, review: Review | None) -> GuardResult:
    try:
        was = config_at(repo, change.commits.base)
    except UsageError:
        return _NO_RULES  # the change may be the one that mends it
    if not (was.gate.mutation_score or was.verifier.url or repo.in_project(CONFIG_FILE) in change.paths):
        return _NO_RULES
    with repo.scratch_objects() as scratch:
        now = footprint(scratch, change).policy
    if now is None or not (deed := _loosening(was, now)):
        return _NO_RULES
    missing = missing_approval(review, change.commits.head, was.hidden, signed=True)
    if missing is None:
        return GuardResult(RuleChange.AMENDMENT, f"This {deed}: an amendment, with the approval that it needs.")
    summary = f"This {deed}, so it is an amendment."
    refusal = Reason(ReasonCode.AMENDMENT_UNAPPROVED, f"{summary} {missing}")
    return GuardResult(RuleChange.AMENDMENT, summary, (refusal,))


def _loosening(was: Config, now: Config) -> str | None:
    if was.gate.mutation_score and (now.gate.mutation_score or 0) < was.gate.mutation_score:
        return "lowers `gate.mutation_score`"
    if was.gate.mutation_score and now.mutation != was.mutation:
        return "changes the `mutation` settings that the gate depends on"
    if was.verifier.url and now.verifier.url != was.verifier.url:
        return "changes `verifier.url`, which a key is sent to"
    for key in ("inherit", "ports", "hidden_ports"):
        if not set(getattr(now.environment, key)) <= set(getattr(was.environment, key)):
            return f"adds to `environment.{key}`, which every later pull request could use"
    fewer = now.hidden.approvals < was.hidden.approvals or not set(now.hidden.maintainers) <= set(
        was.hidden.maintainers
    )
    if fewer and (was.gate.mutation_score or was.verifier.url):
        return "changes who must approve an amendment"
    return None
