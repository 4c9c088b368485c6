"""From the event that started a workflow to what heldout should do about it. Pure."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from heldout.errors import UsageError

QUEUE_PREFIX = "gh-readonly-queue/"
_QUEUE_BRANCH = re.compile(rf"(?:refs/heads/)?{QUEUE_PREFIX}(.+)/pr-([0-9]+)-[0-9a-f]+")
_PULL_EVENTS = ("pull_request", "pull_request_target", "pull_request_review")


class Consent(Enum):
    """What an event says of whether a commit's code may run."""

    GIVEN = auto()  # GitHub has let the commit's own workflows run
    ASKED = auto()  # a writer wants it checked, though its workflows may await approval
    UNKNOWN = auto()


@dataclass(frozen=True)
class CheckCommit:
    """Check the open pull requests whose head is this commit."""

    head: str
    pusher: str | None = None  # None: the event was not a push
    may_be_idle: bool = False  # perhaps a review or an edit, which often changes nothing that the verdict rests on
    consent: Consent = Consent.GIVEN


@dataclass(frozen=True)
class CheckPull:
    """Someone asked for one pull request to be checked, perhaps with more evaluations."""

    number: int
    sender: str
    grant: int = 0


@dataclass(frozen=True)
class CheckQueue:
    """Check an entry of a merge queue: `head` is pull request `number`, merged into the entries ahead of it."""

    head: str
    base: str
    number: int


@dataclass(frozen=True)
class BranchMoved:
    """If the rules changed, check the pull requests against this branch again."""

    branch: str
    before: str | None  # None: the branch is new


@dataclass(frozen=True)
class Rotate:
    pass


@dataclass(frozen=True)
class Nothing:
    why: str


Activity = CheckCommit | CheckPull | CheckQueue | BranchMoved | Rotate | Nothing


def activity_for(name: str, event: Mapping[str, Any]) -> Activity:
    try:
        if name in _PULL_EVENTS:
            return _pull_event(name, event)
        if name == "workflow_run":
            return _workflow_run(event["workflow_run"])
        if name == "merge_group":
            return queue_entry(event["merge_group"]["head_ref"], event["merge_group"]["head_sha"])
        if name == "push":
            return _push(event)
        if name == "workflow_dispatch":
            return _dispatch(event)
    except (KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"The event file does not hold a whole `{name}` event: {error} is missing.") from None
    if name == "schedule":
        return Rotate()
    # Not a quiet success: a job that checked nothing would pass as a required check.
    raise UsageError(
        f"heldout has nothing to do on a `{name}` event. Run it on {', '.join(_PULL_EVENTS)}, workflow_run, "
        "merge_group, push, workflow_dispatch or schedule."
    )


def queue_entry(branch: str, head: str) -> CheckQueue:
    match = _QUEUE_BRANCH.fullmatch(branch)
    if not match:
        raise UsageError(f"`{branch}` is not named like a branch of a merge queue.")
    return CheckQueue(head, match[1], int(match[2]))


def _pull_event(name: str, event: Mapping[str, Any]) -> Activity:
    action = event.get("action")
    if action == "closed":
        return Nothing("The pull request is closed.")
    pushed = action in ("opened", "synchronize")
    pusher = event.get("sender", {}).get("login") if pushed else None
    consent = Consent.ASKED if name == "pull_request_target" else Consent.GIVEN  # GitHub never holds that one back
    return CheckCommit(event["pull_request"]["head"]["sha"], pusher, may_be_idle=not pushed, consent=consent)


def _workflow_run(run: Mapping[str, Any]) -> Activity:
    """Decide from what GitHub itself says about the run, and no more: a pull request can make the run do anything."""
    if run["event"] == "merge_group":
        return queue_entry(run["head_branch"], run["head_sha"])
    if run["event"] not in _PULL_EVENTS:
        return Nothing(f"The run that set this off was started by `{run['event']}`, not by a pull request.")
    conclusion = run.get("conclusion", "success")
    if conclusion == "action_required":
        return Nothing("The run that set this off awaits a maintainer's approval.")
    consent = Consent.GIVEN if run["event"] == "pull_request" else Consent.ASKED
    if conclusion != "success":
        consent = Consent.UNKNOWN
    pusher = None if run["event"] == "pull_request_review" else (run.get("actor") or {}).get("login")
    return CheckCommit(run["head_sha"], pusher, may_be_idle=True, consent=consent)


def _push(event: Mapping[str, Any]) -> Activity:
    if event.get("deleted") or not event["ref"].startswith("refs/heads/"):
        return Nothing("The push moved no branch.")
    before = event["before"] if event["before"].strip("0") else None
    return BranchMoved(event["ref"].removeprefix("refs/heads/"), before)


def _dispatch(event: Mapping[str, Any]) -> Activity:
    inputs = event.get("inputs") or {}
    if "pull-request" not in inputs:
        return Rotate()  # the rotation workflow, started by hand
    number = _whole_number("pull-request", str(inputs["pull-request"]).strip().removeprefix("#"), 1, 10**9)
    grant = _whole_number("evaluations", str(inputs.get("evaluations") or "").strip() or "0", 0, 1000)
    return CheckPull(number, event["sender"]["login"], grant)


def _whole_number(name: str, typed: str, least: int, most: int) -> int:
    if not (re.fullmatch(r"[0-9]{1,10}", typed) and least <= int(typed) <= most):
        raise UsageError(f"The input `{name}` is {typed[:40]!r}. Give a whole number from {least} to {most:,}.")
    return int(typed)
