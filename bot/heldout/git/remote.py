"""A repository on a server, fetched as git objects. Nothing is checked out."""

import base64
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from heldout.git.repo import GitError, Repo


@dataclass(frozen=True)
class Remote:
    repo: Repo  # the local copy
    url: str
    token: str = field(repr=False)

    @classmethod
    def create(cls, top: Path, folder: str, url: str, token: str) -> "Remote":
        """An empty copy in the existing folder `top`. `folder` is the project's root within it."""
        repo = Repo(top, folder)
        tips = repo.run("ls-remote", url, "HEAD", env=signed_in(url, token)).stdout  # a failure comes up again later
        repo.init(os.fsdecode(tips).partition("\t")[0])
        return cls(repo, url, token)

    def branch(self, name: str) -> str:
        """Fetch a branch with its history, and return its tip."""
        # One fixed local name: a branch's own might clash with another's, as `a` does with `a/b`.
        self._talk("fetch", "--quiet", "--no-recurse-submodules", self.url, f"+refs/heads/{name}:refs/fetched/branch")
        return self.repo.resolve("refs/fetched/branch")

    def commit(self, commit: str) -> None:
        """Fetch by id, which no push in the meantime can turn into another commit."""
        if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit):
            raise GitError(f"`{commit}` is not a commit id.")
        if self.repo.run("cat-file", "-e", commit).returncode:  # every fetch here brings whole histories
            self._talk("fetch", "--quiet", "--no-recurse-submodules", self.url, f"{commit}:refs/fetched/{commit}")

    def branches(self, prefix: str) -> dict[str, str]:
        """The tip of each branch on the server whose name starts with `prefix`."""
        rows = (line.split("\t") for line in self._talk("ls-remote", self.url, f"refs/heads/{prefix}*").splitlines())
        return {ref.removeprefix("refs/heads/"): commit for commit, ref in rows}

    def commits(self, base: str, head: str) -> list[str]:
        """The commits that `head` would bring to `base`, newest first."""
        return self.repo.text("rev-list", "--topo-order", f"{base}..{head}").split()

    def messages(self, base: str, head: str) -> list[str]:
        """The messages of the commits that `head` would bring to `base`."""
        return self.repo.git("log", "-z", "--format=%B", f"{base}..{head}").decode(errors="replace").split("\0")

    def push(self, commit: str, branch: str, expected: str | None) -> None:
        """Move a branch to `commit`, but only from `expected`; with None, only if there is no such branch yet."""
        lease = f"--force-with-lease=refs/heads/{branch}:{expected or ''}"
        self._talk("push", "--quiet", lease, self.url, f"{commit}:refs/heads/{branch}", needs="write")

    def _talk(self, *args: str, needs: str = "read") -> str:
        try:
            return self.repo.text(*args, env=signed_in(self.url, self.token))
        except GitError as error:
            raise GitError(f"{error}\nCheck that the job has `contents: {needs}`, then run it again.") from None


def signed_in(url: str, token: str) -> dict[str, str]:
    """The environment in which one command sends `token`, if any, to `url`. It reaches no file and no command line."""
    settings = {"maintenance.auto": "false"}
    if token:
        credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        settings |= {f"http.{url}.extraHeader": f"Authorization: Basic {credentials}", "credential.helper": ""}
    env = {"GIT_CONFIG_COUNT": str(len(settings))}
    for index, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env
