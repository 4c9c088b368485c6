"""Where a repository is hosted, as far as its clone knows."""

import importlib.metadata
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from heldout.git.repo import GitError, Repo
from heldout.github.api import Api
from heldout.github.retry import ApiError
from heldout.github.settings import RepositorySettings

_ON_GITHUB = re.compile(r"(?:\w+://)?(?:[^/@]+@)?github\.com(?::\d+)?[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?")


@dataclass(frozen=True)
class Hosting:
    repository: str | None  # "owner/name", if `origin` is on github.com
    default_branch: str


def find_hosting(repo: Repo) -> Hosting:
    return Hosting(_on_github(_ask(repo, "config", "remote.origin.url")), repo.default_branch())


def github_token(env: Mapping[str, str]) -> str:
    return (env.get("GH_TOKEN") or env.get("GITHUB_TOKEN") or "").strip()


def github_settings(repo: Repo, env: Mapping[str, str]) -> RepositorySettings | None:
    """The repository's settings on GitHub, if there is a token to read them with and its name is known."""
    name, token = env.get("GITHUB_REPOSITORY") or find_hosting(repo).repository, github_token(env)
    if not (name and token):
        return None
    # Someone is waiting for the answer, so a failure is reported at once.
    api = Api(env.get("GITHUB_API_URL") or "https://api.github.com", name, token, sleep=lambda seconds: None)
    return RepositorySettings(api)


def plan_has_rulesets(repo: Repo, env: Mapping[str, str]) -> bool | None:
    """Whether the repository's plan has rulesets, or None if GitHub cannot be asked."""
    try:
        settings = github_settings(repo, env)
        return settings.has_rulesets() if settings else None
    except ApiError:
        return None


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


def one_project_only(other: str) -> str:
    """Why this project gets no workflows beside those for the folder `other`, and what to do."""
    return (
        f"GitHub will not check this project: the repository's workflows run heldout in `{other}`. There is one "
        "status, one comment and one key for a repository, so leave its secret as it is. To check both, set heldout "
        "up in a folder that holds both, and name that as `directory` in the workflows."
    )
