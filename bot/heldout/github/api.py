"""One repository on GitHub, in plain types."""

import contextlib
import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, TypeVar

from github.CommitStatus import CommitStatus
from github.IssueComment import IssueComment
from github.PaginatedList import PaginatedList
from github.PullRequest import PullRequest, ReviewComment

from github import Auth, Github, UnknownObjectException
from heldout.github.retry import LONGEST_WAIT, Forbidden, NotOnGitHub, attempt
from heldout.model.guard import ROLES, Approval, Review
from heldout.model.text import printable, shorten

T = TypeVar("T")

STATUS_CONTEXT = "heldout"
MARKER = "<!-- heldout -->\n"
_DESCRIPTION_LENGTH = 140
_JOBS_LOGIN = "github-actions[bot]"
_COPILOT = ("copilot", "copilot-swe-agent[bot]")
_HOUR = 3600


class StatusState(StrEnum):
    PENDING = "pending"
    SUCCESS = "success"
    FAILURE = "failure"
    ERROR = "error"


@dataclass(frozen=True)
class Pull:
    number: int
    author: str
    head: str  # a commit
    base: str  # the branch whose rules it must meet: in a stack, the stack's base
    title: str
    body: str
    is_open: bool
    updated: datetime
    from_fork: bool = False
    below: str | None = None  # in a stack, the branch that its diff is shown against
    assignees: tuple[str, ...] = ()


@dataclass(frozen=True)
class LineComment:
    path: str  # from the top of the repository
    line: int
    body: str


class Api:
    def __init__(
        self,
        url: str,
        repository: str,
        token: str,
        sleep: Callable[[float], None] = time.sleep,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.name = repository
        self.sleep, self._clock, self._started = sleep, clock, clock()
        self._github = Github(
            base_url=url,
            auth=Auth.Token(token),
            lazy=True,
            per_page=100,
            timeout=30,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )
        self.repository = self._github.get_repo(repository)

    def attempt(self, what: str, step: Callable[[], T], longest_wait: float = LONGEST_WAIT) -> T:
        return attempt(what, step, self.sleep, longest_wait)

    @property
    def seconds_left(self) -> float:
        """How long the token will last, if it was made just before heldout started: an App's an hour, a job six."""
        is_apps = self.login.endswith("[bot]") and self.login != _JOBS_LOGIN
        return (1 if is_apps else 6) * _HOUR - (self._clock() - self._started)

    @property
    def requests_left(self) -> int | None:
        """What remains of the hourly limit, by GitHub's latest answer. None where the server has no limit."""
        left, limit = self._github.requester.rate_limiting
        return left if limit > 0 else None

    @functools.cached_property
    def default_branch(self) -> str:
        return self.attempt(f"read {self.name}", lambda: self.repository.default_branch)

    @functools.cached_property
    def login(self) -> str:
        """Whom the token writes as."""
        with contextlib.suppress(Forbidden, NotOnGitHub):
            return self.attempt("ask whose token this is", lambda: self._github.get_user().login)
        # An App's token, of which the default token is one, is not a user's. Only GraphQL names it.
        query = functools.partial(self._github.requester.graphql_query, "query { viewer { login } }", {})
        with contextlib.suppress(Forbidden, NotOnGitHub):
            name: str = self.attempt("ask whose token this is", query)[1]["data"]["viewer"]["login"]
            return name.removesuffix("[bot]") + "[bot]"
        return _JOBS_LOGIN

    def pull(self, number: int) -> Pull:
        return self.attempt(f"read pull request {number}", lambda: _pull(self.repository.get_pull(number)))

    def pulls(self, state: str = "open") -> list[Pull]:
        """List the pull requests, oldest first. `state` is "open", "closed" or "all"."""
        found = self.attempt("list the pull requests", lambda: [_pull(p) for p in self.repository.get_pulls(state)])
        return sorted({pull.number: pull for pull in found}.values(), key=lambda pull: pull.number)

    def role(self, login: str) -> str:
        try:
            _, found = self.attempt(
                f"read the role of {login}",
                lambda: self._github.requester.requestJsonAndCheck(
                    "GET", f"/repos/{self.name}/collaborators/{login}/permission"
                ),
            )
        except (Forbidden, NotOnGitHub):
            return "none"
        # A custom role has a name of its own, and counts as the permission that it builds on.
        return next((role for role in (found.get("role_name"), found.get("permission")) if role in ROLES), "none")

    def review(self, pull: Pull) -> Review:
        reviews = self.attempt("read the reviews", lambda: list(self.repository.get_pull(pull.number).get_reviews()))
        # A mere comment does not take an approval back; a request for changes or a dismissal does.
        latest = {r.user.login: r for r in reviews if r.user and r.state not in ("COMMENTED", "PENDING")}
        approvals = (Approval(who, r.commit_id, self.role(who)) for who, r in latest.items() if r.state == "APPROVED")
        is_copilots = pull.author.lower() in _COPILOT and any(r.state == "APPROVED" for r in latest.values())
        return Review(pull.author, tuple(approvals), self._requesters(pull) if is_copilots else ())

    def _requesters(self, pull: Pull) -> tuple[str, ...]:
        """Whoever set Copilot to work on its pull request. It assigns the first of them, which anyone can undo."""
        issue, events = self.repository.get_issue(pull.number), []
        with contextlib.suppress(Forbidden, NotOnGitHub):
            events = self.attempt("read the timeline", lambda: list(issue.get_timeline()))
        # A review by Copilot starts its work too, but only a change is said to be finished.
        started = [each for each in events if each.event == "copilot_work_started"]
        asking = (*started[:1], *(each for each in events if (each.event or "").startswith("copilot_work_finished")))
        return (*pull.assignees, *(each.actor.login for each in asking if each.actor))

    def status(self, commit: str) -> tuple[StatusState, str] | None:
        """heldout's latest, with its description."""
        url = f"{self.repository.url}/commits/{commit}/statuses"  # PyGithub's own way takes an undocumented one
        pages = PaginatedList(CommitStatus, self.repository.requester, url, None)
        found = self.attempt("read the statuses", lambda: list(pages))
        return next(((StatusState(s.state), s.description or "") for s in found if s.context == STATUS_CONTEXT), None)

    def bots_comment(self, number: int) -> str | None:
        """heldout's comment, whichever App's token wrote it."""
        found = self.attempt("read the comments", lambda: list(self.repository.get_issue(number).get_comments()))
        own = (_text(each) for each in found if each.user and each.user.login.endswith("[bot]"))
        return next((each.removeprefix(MARKER) for each in own if each.startswith(MARKER)), None)

    def run_states(self, commit: str) -> set[str] | None:
        """How each `pull_request` workflow run of a commit ended, or stands. None if the token may not read them."""
        runs = self.repository.get_workflow_runs(event="pull_request", head_sha=commit)
        try:
            return self.attempt("list the workflow runs", lambda: {run.conclusion or run.status for run in runs})
        except (Forbidden, NotOnGitHub):
            return None

    def set_status(
        self, commit: str, state: StatusState, description: str, url: str | None, longest_wait: float = LONGEST_WAIT
    ) -> None:
        fields = {"description": status_description(description), "context": STATUS_CONTEXT}
        if url:
            fields["target_url"] = url
        target = self.repository.get_commit(commit)
        self.attempt("set the status", lambda: target.create_status(state.value, **fields), longest_wait)

    def comment(self, number: int) -> str | None:
        """heldout's own comment on a pull request, without its marker."""
        login = self.login
        found = self.attempt("read the comments", lambda: self._own_comments(number, login))
        return _text(found[0]).removeprefix(MARKER) if found else None

    def set_comment(self, number: int, head: str, text: str) -> bool:
        """Make `text` heldout's one comment, unless the pull request has moved on from `head`."""
        login, issue = self.login, self.repository.get_issue(number)

        def write() -> bool:
            own = self._own_comments(number, login)
            if self.repository.get_pull(number).head.sha != head:
                return False
            if not own:
                created = issue.create_comment(MARKER + text)
                # Another run may have posted at the same moment, or an earlier try may have shown up late.
                own = self._own_comments(number, login) or [created]
            if _text(own[0]).strip() != (MARKER + text).strip():
                issue.get_comment(own[0].id).edit(MARKER + text)
            for extra in own[1:]:
                with contextlib.suppress(UnknownObjectException):
                    issue.get_comment(extra.id).delete()
            return True

        return self.attempt("write the comment", write)

    def add_line_comments(
        self, pull: Pull, summary: str, choose: Callable[[Sequence[str]], Sequence[LineComment]]
    ) -> None:
        """Post one review. `choose` is given the line comments that this token has written so far."""
        login, remote = self.login, self.repository.get_pull(pull.number)

        def write() -> None:
            earlier = [c.body for c in remote.get_review_comments() if c.user and c.user.login == login]
            comments = [ReviewComment(path=c.path, line=c.line, side="RIGHT", body=c.body) for c in choose(earlier)]
            if comments:
                review: dict[str, Any] = {"commit_id": pull.head, "event": "COMMENT", "body": summary}
                self._github.requester.requestJsonAndCheck(
                    "POST", f"/repos/{self.name}/pulls/{pull.number}/reviews", input=review | {"comments": comments}
                )

        self.attempt("comment on the diff", write)

    def _own_comments(self, number: int, login: str) -> list[IssueComment]:
        comments = self.repository.get_issue(number).get_comments()
        return [c for c in comments if c.user and c.user.login == login and _text(c).startswith(MARKER)]


def status_description(text: str) -> str:
    """Fit `text` for a status: GitHub refuses a long description, or one with a character of four bytes."""
    line = "".join(c if ord(c) < 0x10000 else "?" for c in " ".join(printable(text).split()))
    return shorten(line, _DESCRIPTION_LENGTH)


def _text(comment: IssueComment) -> str:
    """A comment's body with plain line ends: saving it in the browser turns them into CRLF."""
    return (comment.body or "").replace("\r\n", "\n")


def _pull(pull: PullRequest) -> Pull:
    below = pull.base.ref
    stack = pull._rawData.get("stack")  # PyGithub has no name for it, and `raw_data` would ask for each pull again
    return Pull(
        number=pull.number,
        author=pull.user.login if pull.user else "ghost",
        head=pull.head.sha,
        base=stack["base"]["ref"] if stack else below,
        title=pull.title,
        body=pull.body or "",
        is_open=pull.state == "open",
        updated=pull.updated_at or pull.created_at,
        from_fork=not (pull.head.repo and pull.base.repo) or pull.head.repo.id != pull.base.repo.id,
        below=below if stack else None,
        assignees=tuple(each["login"] for each in pull._rawData.get("assignees") or ()),
    )
