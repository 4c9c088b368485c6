"""Whose word lets an amendment through."""

from heldout.config.hidden import HiddenConfig
from heldout.model.guard import Review
from heldout.model.text import plural

_MAINTAINER_ROLES = ("maintain", "admin")


def is_maintainer(login: str, role: str, policy: HiddenConfig) -> bool:
    listed = {name.removeprefix("@").lower() for name in policy.maintainers}
    return role in _MAINTAINER_ROLES or login.lower() in listed


def approvers(review: Review | None, head: str, policy: HiddenConfig) -> frozenset[str]:
    """The maintainers, other than its author, who approved this very commit."""
    if review is None:
        return frozenset()
    return frozenset(
        approval.login.lower()
        for approval in review.approvals
        if approval.commit == head and is_maintainer(approval.login, approval.role, policy)
    ) - {review.author.lower()}


def missing_approval(review: Review | None, head: str, policy: HiddenConfig, *, signed: bool) -> str | None:
    """What is still needed, if anything. With `approvals: 0` the key stands in, so an unsigned change needs one."""
    needed = policy.approvals or (0 if signed else 1)
    given = len(approvers(review, head, policy))
    if given >= needed:
        return None
    who = "a maintainer who is not its author" if needed == 1 else f"{needed} maintainers other than its author"
    if review is None:
        return f"It needs approval by {who}, which only a run on the pull request can see."
    return f"It needs approval of this commit by {who}" + (f", and has {plural(given, 'approval')}." if given else ".")


def is_approved(review: Review | None, head: str, policy: HiddenConfig) -> bool:
    """Whether a change that no key can vouch for is approved. It takes one approval even under `approvals: 0`."""
    return missing_approval(review, head, policy, signed=False) is None
