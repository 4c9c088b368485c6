"""The pull requests and the issue that the scheduled job keeps: one of each kind, however often it runs."""

from dataclasses import dataclass

from github.Issue import Issue
from github.PullRequest import PullRequest

from github import GithubException
from heldout.github.api import Api
from heldout.github.retry import Forbidden

_ALREADY_THERE = (409, 422)  # Gitea's answer, and GitHub's


@dataclass(frozen=True)
class ProposedPull:
    """The pull request from one of heldout's own branches."""

    api: Api
    branch: str

    def _pulls(self, state: str) -> list[PullRequest]:
        owner = self.api.name.partition("/")[0]
        # Asked for and checked: a fork can have a branch of this name, and Gitea ignores the filter.
        return [
            pull
            for pull in self.api.repository.get_pulls(state=state, head=f"{owner}:{self.branch}")
            if pull.head.ref == self.branch
            and pull.head.repo
            and pull.head.repo.full_name.lower() == self.api.name.lower()
        ]

    def keep_open(self, title: str, body: str) -> int:
        base = self.api.default_branch

        def write() -> int:
            if not self._pulls("open"):
                try:
                    return self.api.repository.create_pull(base=base, head=self.branch, title=title, body=body).number
                except GithubException as error:
                    if error.status not in _ALREADY_THERE or not self._pulls("open"):
                        raise
            pull = self._pulls("open")[0]
            if (pull.title, pull.body) != (title, body):
                pull.edit(title=title, body=body)
            return pull.number

        try:
            return self.api.attempt("open a pull request", write)
        except Forbidden:
            raise Forbidden(
                "The token may not open a pull request. Give the job `pull-requests: write`, and switch on "
                "“Allow GitHub Actions to create and approve pull requests” in the repository's settings."
            ) from None

    def close(self) -> None:
        def write() -> None:
            for pull in self._pulls("open"):
                pull.edit(state="closed")

        self.api.attempt("close a pull request", write)

    def earlier_bodies(self) -> list[str]:
        """The descriptions of those that were merged or turned down."""
        return self.api.attempt("list the pull requests", lambda: [pull.body or "" for pull in self._pulls("closed")])


def keep_issue(api: Api, marker: str, title: str, body: str | None) -> None:
    """Keep exactly one open issue that starts with `marker`; with no `body`, none."""
    login = api.login

    def own() -> list[Issue]:
        issues = api.repository.get_issues(state="open", creator=login)
        found = [issue for issue in issues if issue.user.login == login and (issue.body or "").startswith(marker)]
        return sorted(found, key=lambda issue: issue.number)

    def write() -> None:
        issues = own()
        if body and not issues:
            created = api.repository.create_issue(title, marker + body)
            issues = own() or [created]  # another job may have opened one at the same moment
        if body and (issues[0].title, issues[0].body) != (title, marker + body):
            api.repository.get_issue(issues[0].number).edit(title=title, body=marker + body)
        for extra in issues[1 if body else 0 :]:
            api.repository.get_issue(extra.number).edit(state="closed")

    try:
        api.attempt("keep the issue about the reserve", write)
    except Forbidden:
        if body:
            raise Forbidden("The token may not open an issue. Give the job `issues: write`.") from None
