"""A job's copy of a repository, which fetches submodules and Git LFS files when they are needed.

A pull request writes its own .gitmodules. So only an address that a trusted commit names gets a credential, and any
other is fetched as a stranger would. Each has objects of its own, so that none can be read under another's name.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlsplit

from heldout.git.remote import Remote, signed_in
from heldout.git.repo import GitError, Repo, Submodule
from heldout.git.submodules import resolve_url, submodules_of, urls_in

_PATIENCE = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "30"}
_UNSET = dict.fromkeys(("GIT_ASKPASS", "SSH_ASKPASS", "GIT_CONFIG_PARAMETERS"), "")
_NO_FILES = dict.fromkeys(("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "NETRC"), os.devnull)


@dataclass(frozen=True)
class Access:
    """What a job may fetch, and as whom."""

    remote: Remote
    trusted: str  # the commit whose submodules get credentials
    token: str = field(repr=False)  # for submodules on the remote's own server

    def repo(self) -> "FetchingRepo":
        own = self.remote.repo
        return FetchingRepo(own.top, own.folder, own.env, url=self.remote.url, token=self.remote.token, access=self)

    @cached_property
    def named(self) -> frozenset[str]:
        """The addresses of the trusted commit's submodules, at any depth."""
        return frozenset(self._addresses(self.repo(), self.trusted))

    def _addresses(self, repo: "FetchingRepo", commit: str) -> Iterator[str]:
        for url in urls_in(repo, commit):
            with contextlib.suppress(GitError):
                yield resolve_url(url, repo.url, self.remote.url)
        for module in submodules_of(repo, commit):
            with contextlib.suppress(GitError):
                url = resolve_url(module.url, repo.url, self.remote.url)
                yield from self._addresses(self.fetch(url, module.commit, named=True), module.commit)

    def fetch(self, url: str, commit: str, *, named: bool) -> "FetchingRepo":
        """A repository that holds `commit` of the one at `url`."""
        server = urlsplit(self.remote.url)
        on_server = url.startswith(f"{server.scheme}://{server.netloc}/")
        store = self.remote.repo.top / ".git/fetched" / hashlib.sha256(os.fsencode(f"{named} {url}")).hexdigest()
        store.mkdir(parents=True, exist_ok=True)
        env = {"GIT_DIR": str(store), **_PATIENCE}
        if named:
            env["GIT_ALLOW_PROTOCOL"] = f"https:http:ssh:git:{server.scheme}"
        else:  # with none of the runner's own credentials either
            env |= {**_UNSET, **_NO_FILES, "HOME": str(store)}
            env["GIT_ALLOW_PROTOCOL"] = "https:http" if on_server else "https"
        repo = FetchingRepo(store, env=env, url=url, token=self.token if named and on_server else "", access=self)
        repo.init(commit, "--bare")
        if not repo.fetch(commit):
            raise GitError(f"Commit {commit[:7]} could not be fetched. {_advice(named=named, on_server=on_server)}")
        return repo


@dataclass(frozen=True, kw_only=True)
class FetchingRepo(Repo):
    url: str
    token: str = field(repr=False)
    access: Access

    def submodule(self, module: Submodule) -> Repo:
        url = resolve_url(module.url, self.url, self.access.remote.url)
        return self.access.fetch(url, module.commit, named=url in self.access.named)

    def fetch_large_files(self, commit: str) -> None:
        # Nothing is checked out, so git-lfs reads no .lfsconfig. Downloads bring a credential of their own.
        self.git("lfs", "fetch", self.url, commit, env=signed_in(f"{self.url}/info/lfs/objects/batch", self.token))

    def fetch(self, commit: str) -> bool:
        """Fetch one commit, and say whether it is here now. Some servers give out only whole branches."""
        for options, wanted in ((["--depth=1"], commit), ([], "+refs/heads/*:refs/heads/*")):
            if not self.has(commit):
                self.run(
                    "fetch", "-q", "--no-tags", *options, "--", self.url, wanted, env=signed_in(self.url, self.token)
                )
        return self.has(commit)


def _advice(*, named: bool, on_server: bool) -> str:
    if not named:
        return (
            "An address that the base does not name must be public, over HTTPS. "
            "For a private one, first merge a change that adds only its entry to .gitmodules."
        )
    if on_server:
        return "If it was pushed and its repository is private, give the action a `submodule-token` that reads it."
    return "If it was pushed and its repository is private, give git a credential for that host in an earlier step."
