"""A commit's submodules, and the addresses that they come from."""

import os
import re
from urllib.parse import urljoin, urlsplit

from heldout.git.repo import GitError, Repo, Submodule

_SCP_LIKE = re.compile(r"((?:[^/@:]+@)?[^/:]+):(?!//)/?(.+)")


def submodules_of(repo: Repo, commit: str) -> list[Submodule]:
    """The submodules that a recursive clone would fill: those in .gitmodules, unless they say `update = none`."""
    settings = _settings(repo, commit)
    sections = {
        path: key.removesuffix(".path") for key, path in settings.items() if re.fullmatch(r"submodule\..+\.path", key)
    }
    return [
        Submodule(section.removeprefix("submodule."), entry.path, settings.get(f"{section}.url", ""), entry.blob)
        for entry in (repo.entries(commit) if sections else ())
        if entry.is_submodule and (section := sections.get(entry.path)) and settings.get(f"{section}.update") != "none"
    ]


def urls_in(repo: Repo, commit: str) -> list[str]:
    """Every address in a commit's .gitmodules, even of a submodule that has yet to be added."""
    return [url for key, url in _settings(repo, commit).items() if re.fullmatch(r"submodule\..+\.url", key)]


def _settings(repo: Repo, commit: str) -> dict[str, str]:
    # An `include` could name any file of this machine.
    listing = repo.run("config", "--no-includes", "-z", "--list", "--blob", f"{commit}:.gitmodules").stdout
    return dict(entry.partition("\n")[::2] for entry in os.fsdecode(listing).split("\0"))


def resolve_url(url: str, parent: str, server: str) -> str:
    """A submodule's whole address. One on the host of `server` gets the server's form, as a job has no SSH key."""
    if scp := _SCP_LIKE.fullmatch(url):
        url = f"ssh://{scp[1]}/{scp[2]}"
    try:
        address = urlsplit(urljoin(f"{parent}/", url) if url.startswith(("./", "../")) else url)
        own = urlsplit(server)
        other_port = address.scheme.startswith("http") and address.port != own.port
    except ValueError:
        raise GitError("Its address in .gitmodules is not a URL.") from None
    if not address.hostname or address.hostname != own.hostname or other_port:
        return address.geturl()
    return f"{own.scheme}://{own.netloc}{address.path.rstrip('/').removesuffix('.git')}.git"
