"""Whose word lets an amendment through, or code that comes with its own fixtures."""

import re

from heldout.config.hidden import HiddenConfig
from heldout.git.repo import Repo
from heldout.hidden.sealed.keys import Key, Keys
from heldout.model.guard import Review
from heldout.model.text import plural

TRAILER = "Heldout-Approved"
_PURPOSE = "approval"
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
    ) - {login.lower() for login in (review.author, *review.requesters)}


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


def is_approved(
    repo: Repo, base: str, head: str, review: Review | None, keys: Keys | None, policy: HiddenConfig
) -> bool:
    """Whether code is approved: by a review, or under `approvals: 0` by a commit that signs its very files."""
    if missing_approval(review, head, policy, signed=False) is None:
        return True
    if policy.approvals or keys is None:
        return False
    messages = repo.text("log", "--format=%B", f"--grep=^{TRAILER}: ", f"{base}..{head}")
    signatures = re.findall(rf"(?m)^{TRAILER}: ([0-9a-f]+)$", messages)
    tree = _tree(repo, head)
    return any(key.signed(_PURPOSE, tree, signature) for key in keys.held for signature in signatures)


def approval_trailer(repo: Repo, commit: str, key: Key) -> str:
    """A line for a commit message, by which the key's holder approves the files of `commit`."""
    return f"{TRAILER}: {key.sign(_PURPOSE, _tree(repo, commit))}"


def _tree(repo: Repo, commit: str) -> bytes:
    return repo.git("rev-parse", f"{commit}^{{tree}}").strip()
