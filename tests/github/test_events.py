import pytest

from heldout.errors import UsageError
from heldout.github.events import (
    BranchMoved,
    CheckCommit,
    CheckPull,
    CheckQueue,
    Consent,
    Nothing,
    Rotate,
    activity_for,
)

HEAD, PARENT = "a" * 40, "b" * 40
QUEUE_BRANCH = f"gh-readonly-queue/release/2/pr-7-{PARENT}"
SENDER = {"sender": {"login": "ann"}}


def pull_event(action):
    return {"action": action, "pull_request": {"head": {"sha": HEAD}}, **SENDER}


def run_event(event, branch="fix"):
    return {"workflow_run": {"event": event, "head_sha": HEAD, "head_branch": branch, "actor": {"login": "ann"}}}


def dispatch(**inputs):
    return {"inputs": {name.replace("_", "-"): value for name, value in inputs.items()}, **SENDER}


@pytest.mark.parametrize(
    ("name", "event", "activity"),
    [
        ("pull_request", pull_event("opened"), CheckCommit(HEAD, "ann")),
        ("pull_request", pull_event("reopened"), CheckCommit(HEAD, may_be_idle=True)),
        ("pull_request", pull_event("edited"), CheckCommit(HEAD, may_be_idle=True)),
        ("pull_request_target", pull_event("synchronize"), CheckCommit(HEAD, "ann", consent=Consent.ASKED)),
        ("pull_request_review", pull_event("submitted"), CheckCommit(HEAD, may_be_idle=True)),
        ("workflow_run", run_event("pull_request"), CheckCommit(HEAD, "ann", may_be_idle=True)),
        ("workflow_run", run_event("pull_request_review"), CheckCommit(HEAD, None, True, Consent.ASKED)),
        ("workflow_run", run_event("pull_request", QUEUE_BRANCH), CheckCommit(HEAD, "ann", may_be_idle=True)),
        ("workflow_run", run_event("merge_group", QUEUE_BRANCH), CheckQueue(HEAD, "release/2", 7)),
        (
            "merge_group",
            {"merge_group": {"head_ref": f"refs/heads/{QUEUE_BRANCH}", "head_sha": HEAD}},
            CheckQueue(HEAD, "release/2", 7),
        ),
        ("push", {"ref": "refs/heads/main", "before": PARENT}, BranchMoved("main", PARENT)),
        ("push", {"ref": "refs/heads/main", "before": "0" * 40}, BranchMoved("main", None)),
        ("workflow_dispatch", dispatch(pull_request=" #12 ", evaluations=""), CheckPull(12, "ann")),
        ("workflow_dispatch", dispatch(pull_request=12, evaluations="5"), CheckPull(12, "ann", 5)),
        ("workflow_dispatch", {"inputs": None}, Rotate()),
        ("schedule", {}, Rotate()),
    ],
)
def test_each_event_has_its_activity(name, event, activity):
    assert activity_for(name, event) == activity


@pytest.mark.parametrize(
    ("name", "event"),
    [
        ("pull_request", pull_event("closed")),
        ("workflow_run", run_event("push", QUEUE_BRANCH)),
        ("push", {"ref": "refs/tags/v1", "before": PARENT}),
        ("push", {"ref": "refs/heads/old", "before": PARENT, "deleted": True}),
    ],
)
def test_some_events_ask_for_nothing(name, event):
    assert isinstance(activity_for(name, event), Nothing)


@pytest.mark.parametrize(
    ("name", "event", "said"),
    [
        ("issue_comment", {}, "nothing to do on a `issue_comment` event"),
        ("pull_request", {"action": "opened"}, "'pull_request' is missing"),
        ("workflow_dispatch", dispatch(pull_request="twelve"), "`pull-request` is 'twelve'"),
        ("workflow_dispatch", dispatch(pull_request="1", evaluations="-3"), "`evaluations` is '-3'"),
        ("workflow_run", run_event("merge_group"), "`fix` is not named like a branch of a merge queue"),
    ],
)
def test_a_wrong_event_is_a_usage_error(name, event, said):
    with pytest.raises(UsageError, match=said):
        activity_for(name, event)
