"""The private record of one pull request's hidden evaluations. It is kept, sealed, in heldout's comment.

A push by the author, or by anyone without write access, uses one. So does a fourth or later change of the base or of
the issues claimed, on one commit. These are free:

- a push by another person with write access;
- any other run on the same commit;
- a merge that is the base, or was graded before under the same rules and claims;
- a run in which no hidden case ran, or whose commit was replaced before they ended.

An evaluation is counted as soon as the cases have run, since the lack of an early refusal tells as much as one.
Before heldout's first comment, it is counted with the verdict.
"""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from heldout.model.reasons import Reason, ReasonCode, Verdict
from heldout.verdict import decide

# Bounds that keep a ledger within one padded block, so that its size tells nothing.
MOST_FAILING = 200
MOST_SETS = 25
MOST_GRADED = 20
# Editing the description is no push, but without a limit it would be a way to ask the cases for ever.
FREE_EDITS = 3


@dataclass(frozen=True)
class Settled:
    """The verdict last published, and what it rested on besides the head."""

    codes: tuple[ReasonCode, ...]
    description: str
    base: str  # the tip of the base branch
    approvers: str | None  # a digest; None where approvals do not bear on the verdict

    @property
    def verdict(self) -> Verdict:
        return decide(Reason(code, "") for code in self.codes)


@dataclass(frozen=True)
class Ledger:
    pull: int  # its number, so that a ledger cannot be copied from another
    spent: int = 0
    granted: int = 0
    head: str = ""  # the commit last checked
    question: str = ""  # a digest of the base's name and the issues claimed
    edits: int = 0  # how often `question` has changed since `head` was pushed
    paid: bool = False  # evaluating `head` again costs nothing
    failing: tuple[str, ...] | None = ()  # digests of case ids; None: more than fit, so any case may be among them
    evaluations: dict[str, int] = field(default_factory=dict)  # by the start of the set's digest, oldest first
    settled: Settled | None = None
    graded: tuple[str, ...] = ()  # digests, each of a merged tree with the rules and claims that it was graded under

    def left(self, allowance: int) -> int:
        return max(0, allowance + self.granted - self.spent)

    def asked(self, head: str, question: str, *, pushed_by_another: bool) -> "Ledger":
        """Record what is now being checked. A commit is paid for once, and only if the author pushed it."""
        if head != self.head:
            return replace(self, head=head, question=question, edits=0, paid=pushed_by_another, settled=None)
        if question != self.question:
            paid = self.paid and self.edits < FREE_EDITS
            return replace(self, question=question, edits=self.edits + 1, paid=paid, settled=None)
        return self

    def evaluated(self, blob: str, failing: Collection[str], graded: str = "") -> "Ledger":
        """Record that the set `blob` ran on `head`, and charge for it unless that is paid."""
        counts = self.evaluations | {blob[:16]: self.evaluations_of(blob) + 1}
        return replace(
            self,
            spent=self.spent if self.paid else self.spent + 1,
            paid=True,
            graded=tuple(filter(None, dict.fromkeys((*self.graded, graded))))[-MOST_GRADED:],
            failing=tuple(sorted(map(short_digest, failing))) if len(failing) <= MOST_FAILING else None,
            evaluations=dict(list(counts.items())[-MOST_SETS:]),
        )

    def evaluations_of(self, blob: str) -> int:
        """How often the set with this digest ran, charged or not."""
        return self.evaluations.get(blob[:16], 0)

    def may_fail(self, case: str) -> bool:
        """True for every case that failed in the last evaluation, and almost never for another."""
        return self.failing is None or short_digest(case) in self.failing


def short_digest(text: str, length: int = 8) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:length]
