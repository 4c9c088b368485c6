"""Everything that a pull request's verdict rests on, as it stands at one moment."""

import contextlib
from dataclasses import dataclass, replace

from heldout.action.context import ActionContext
from heldout.action.usage import recent_failures
from heldout.config import CONFIG_FILE
from heldout.config.hidden import HiddenConfig
from heldout.errors import HeldoutError
from heldout.git.remote import Remote
from heldout.github.api import Pull, status_description
from heldout.github.ledger import Ledger, Settled, short_digest
from heldout.github.state import State, split_comment
from heldout.hidden.guard import rules_differ
from heldout.hidden.guard.approval import approvers
from heldout.hidden.sealed.lock import LOCK_FILE
from heldout.model.guard import WRITER_ROLES, Review, RuleChange
from heldout.model.report import Report


@dataclass(frozen=True)
class PullState:
    pull: Pull
    base: str  # the tip of the base branch
    policy: HiddenConfig
    review: Review
    closes: frozenset[int]
    text: str  # heldout's comment so far
    state: State
    ledger: Ledger  # already told of this head and these claims
    graded: str  # what the cases would be asked, as `Ledger.graded` has it
    is_known: bool  # their answer is: the merge is the base, or was graded before

    @classmethod
    def read(cls, context: ActionContext, pull: Pull, pusher: str | None) -> "PullState":
        base = context.remote.branch(pull.base)
        context.remote.commit(pull.head)
        closes = context.claims(pull, base)
        text, state = split_comment(context.api.comment(pull.number))
        # Anyone can make a second account, so a push is another's only if that other may write to the repository.
        another = (
            pusher is not None and pusher.lower() != pull.author.lower() and context.api.role(pusher) in WRITER_ROLES
        )
        question = short_digest(f"{pull.base} {sorted(closes)}", 32)
        ledger = state.ledger(pull.number, context.keys).asked(pull.head, question, pushed_by_another=another)
        review = replace(context.api.review(pull), fails_lately=recent_failures(context.api, context.keys))
        graded, is_known = "", False
        with contextlib.suppress(HeldoutError):  # the check meets the same error, and reports it
            repo = context.repo
            merged, unchanged = repo.tree_id(repo.merge(base, pull.head)), repo.tree_id(base)
            rules = repo.entries(base, *map(repo.in_project, (CONFIG_FILE, LOCK_FILE)))
            graded = short_digest(f"{merged} {rules} {question}", 16)
            is_known = graded in ledger.graded or merged == unchanged
        return cls(pull, base, context.policy(base), review, closes, text, state, ledger, graded, is_known)

    @property
    def evaluations_left(self) -> int | None:
        """What remains of the budget, or None if this evaluation is not charged."""
        return None if self.ledger.paid or self.is_known else self.ledger.left(self.policy.evaluations)

    @property
    def approvers(self) -> str:
        return short_digest(" ".join(sorted(approvers(self.review, self.pull.head, self.policy))), 32)

    def settle(self, report: Report, description: str) -> Settled:
        amends = report.guard is None or report.guard.change in (RuleChange.AMENDMENT, RuleChange.RESET)
        sets_aside = bool(report.base_gate and report.mutation_detail and report.mutation_detail.set_aside)
        own_fixtures = bool(report.hidden_detail and report.hidden_detail.own_fixtures)
        breaks_tests = bool(report.gates_broken_tests and report.broken_tests)
        rests_on = self.approvers if amends or sets_aside or own_fixtures or breaks_tests else None
        codes = tuple(dict.fromkeys(reason.code for reason in report.reasons))
        return Settled(codes, status_description(description), self.base, rests_on)

    def upholds(self, remote: Remote, settled: Settled) -> bool:
        """Whether a verdict on this head and these claims still stands. New code on the base does not unsettle it."""
        return settled.approvers in (None, self.approvers) and not rules_changed(remote, settled.base, self.base)


def rules_changed(remote: Remote, old: str | None, new: str) -> bool:
    """Whether two commits' rules differ. True also if `old` is gone from the server, or a config is broken."""
    if old is None or old == new:
        return old is None
    try:
        remote.commit(old)
        return rules_differ(remote.repo, old, new)
    except HeldoutError:
        return True
