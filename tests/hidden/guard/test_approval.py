import pytest

from heldout.config.hidden import HiddenConfig
from heldout.hidden.guard.approval import approvers, missing_approval
from heldout.model.guard import Approval, Review

HEAD = "a" * 40


def approved_by(*logins, role="admin"):
    return Review("Author", tuple(Approval(login, HEAD, role) for login in logins))


@pytest.mark.parametrize(
    ("approval", "counts"),
    [
        (Approval("ada", HEAD, "admin"), True),
        (Approval("ada", HEAD, "maintain"), True),
        (Approval("ada", HEAD, "write"), False),
        (Approval("ada", "b" * 40, "admin"), False),
        (Approval("AUTHOR", HEAD, "admin"), False),
        (Approval("gRACE", HEAD, "read"), True),
        (Approval("linus", HEAD, "none"), True),
    ],
)
def test_approval_counts_from_a_maintainer_on_this_commit_who_is_not_the_author(approval, counts):
    policy = HiddenConfig(maintainers=("@Grace", "Linus"))
    assert len(approvers(Review("Author", (approval,)), HEAD, policy)) == counts


@pytest.mark.parametrize(
    ("approvals", "signed", "review", "missing"),
    [
        (0, True, None, None),
        (0, False, approved_by("ada"), None),
        (0, False, approved_by(), "of this commit by a maintainer who is not its author."),
        (1, True, None, "by a maintainer who is not its author, which only a run on the pull request can see."),
        (1, True, approved_by("ada", "grace"), None),
        (2, True, approved_by("ada"), "of this commit by 2 maintainers other than its author, and has 1 approval."),
    ],
)
def test_key_stands_in_for_approval_only_when_the_policy_asks_for_none(approvals, signed, review, missing):
    said = missing_approval(review, HEAD, HiddenConfig(approvals=approvals), signed=signed)
    assert said == (missing and f"It needs approval {missing}")
