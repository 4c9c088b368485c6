"""Where a repository is hosted, as far as its clone knows."""

import importlib.metadata
import json
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from heldout.git.repo import GitError, Repo

_ON_GITHUB = re.compile(r"(?:\w+://)?(?:[^/@]+@)?github\.com(?::\d+)?[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?")


@dataclass(frozen=True)
class Hosting:
    repository: str | None  # "owner/name", if `origin` is on github.com
    default_branch: str


def find_hosting(repo: Repo) -> Hosting:
    remote_head = _ask(repo, "symbolic-ref", "--short", "refs/remotes/origin/HEAD").removeprefix("origin/")
    usual = _ask(repo, "for-each-ref", "--count=1", "--format=%(refname:short)", "refs/heads/main", "refs/heads/master")
    branch = remote_head or usual or _ask(repo, "symbolic-ref", "--short", "HEAD") or "main"
    return Hosting(_on_github(_ask(repo, "config", "remote.origin.url")), branch)


def own_action() -> str | None:
    """`owner/name@commit` of this very heldout, if it was installed from GitHub or from a clone of it."""
    try:
        origin = json.loads(importlib.metadata.distribution("heldout").read_text("direct_url.json") or "")
        url, commit = origin["url"], origin.get("vcs_info", {}).get("commit_id")
        if url.startswith("file:"):
            clone = Repo(Path(unquote(urlsplit(url).path)))
            if not (clone.top / ".git").exists():
                return None
            url, commit = _ask(clone, "config", "remote.origin.url"), commit or _ask(clone, "rev-parse", "HEAD")
    except (importlib.metadata.PackageNotFoundError, ValueError, KeyError, OSError, GitError):
        return None
    name = _on_github(url)
    return f"{name}@{commit}" if name and commit else None


def _ask(repo: Repo, *args: str) -> str:
    return repo.run(*args).stdout.decode(errors="replace").strip()


def _on_github(url: str) -> str | None:
    found = _ON_GITHUB.fullmatch(url)
    return found[1] if found else None
