"""The files that `heldout init` adds to a repository."""

import os
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from heldout.adoption.detect import Setup
from heldout.adoption.hosting import Hosting
from heldout.adoption.workflows.proposal import ProposedEnvironment
from heldout.adoption.workflows.reading import WORKFLOWS
from heldout.adoption.workflows.writing import PLACEHOLDER, Adapter, yaml_lines
from heldout.config import CONFIG_FILE
from heldout.git.repo import Repo
from heldout.report.templates import TEMPLATES, template_environment

# The templates of each set-up, by the name that they get.
_GUARDED = {name: name for name in ("heldout.yml", "heldout-trigger.yml", "heldout-verdict.yml", "heldout-rotate.yml")}
_DIRECT = {"heldout.yml": "heldout-direct.yml", "heldout-rotate.yml": "heldout-rotate.yml"}
_CODEOWNERS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")  # GitHub reads the first that exists
AGENTS_FILE = "AGENTS.md"


class Done(StrEnum):
    WROTE = "wrote"
    ADDED = "added to"
    KEPT = "kept"


@dataclass(frozen=True)
class Choices:
    setup: Setup
    proposal: ProposedEnvironment
    hosting: Hosting
    other_project: str | None  # the folder that the repository's workflows already check, if it is not this one
    action: str | None
    named_owners: tuple[str, ...]
    solo: bool
    direct: bool

    @property
    def owners(self) -> tuple[str, ...]:
        """Who goes into CODEOWNERS: those named, or else the owner of `origin`."""
        if self.named_owners or not self.hosting.repository:
            return self.named_owners
        return (f"@{self.hosting.repository.partition('/')[0]}",)

    @property
    def environment(self) -> str:
        """The proposed `environment` section, as YAML."""
        return "\n".join(yaml_lines({"environment": self.proposal.section}))

    @property
    def install_line(self) -> str:
        return f"pipx install git+https://github.com/{self.action or PLACEHOLDER}"

    @property
    def recipes(self) -> str:
        """Where the manual says how to start a server in the sandbox."""
        page = "docs/applications.md"
        return f"https://github.com/{self.action.replace('@', '/blob/')}/{page}" if self.action else f"heldout's {page}"


def render(template: str, **values: object) -> str:
    return template_environment(TEMPLATES / "adoption").get_template(template).render(values)


def write_files(repo: Repo, choices: Choices) -> dict[str, Done]:
    """Write the files that are missing, and say what became of each, by its path from the top of the repository."""
    schema = choices.action and f"https://raw.githubusercontent.com/{choices.action.replace('@', '/')}/docs/schemas"
    wanted = {repo.in_project(CONFIG_FILE): render("config.yml.j2", choices=choices, schema=schema)}
    if choices.other_project is None:
        wanted |= _workflows(repo, choices)
    done = {path: create(repo.top / path, text) for path, text in wanted.items()}
    owners_file = next((path for path in _CODEOWNERS if (repo.top / path).is_file()), _CODEOWNERS[0])
    return {**done, owners_file: _add_owners(repo, owners_file, choices.owners)}


def add_agents_section(repo: Repo, choices: Choices) -> Done:
    """Tell coding agents how to work with heldout, unless their file already does."""
    file = repo.root / AGENTS_FILE
    if file.exists() and b"heldout mutate" in file.read_bytes():
        return Done.KEPT
    return append(file, render("agents.md.j2", branch=choices.hosting.default_branch, choices=choices).splitlines())


def _workflows(repo: Repo, choices: Choices) -> dict[str, str]:
    branch = choices.hosting.default_branch
    adapter = Adapter(repo, choices.setup, choices.proposal, branch, choices.action, choices.direct)
    return {
        f"{WORKFLOWS}/{name}": adapter.adapt((TEMPLATES / "workflows" / template).read_text(encoding="utf-8"))
        for name, template in (_DIRECT if choices.direct else _GUARDED).items()
    }


def create(file: Path, text: str) -> Done:
    if os.path.lexists(file):
        return Done.KEPT
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8") as stream:
        stream.write(text)
    return Done.WROTE


def _add_owners(repo: Repo, path: str, owners: tuple[str, ...]) -> Done:
    """Add the missing lines to CODEOWNERS. With no owner known they are comments: a bare path removes any owner."""
    file = repo.top / path
    present = file.read_bytes() if file.exists() else b""
    covered = {
        line.lstrip("# ").split(" @")[0].strip()
        for line in present.decode("utf-8-sig", "replace").expandtabs().splitlines()
    }
    paths = (f"{WORKFLOWS}/", path, repo.in_project(CONFIG_FILE), repo.in_project(".heldout/"))
    patterns = ["/" + each.replace(" ", "\\ ") for each in paths]
    missing = [pattern for pattern in patterns if not {pattern, pattern[1:]} & covered]
    if not missing:
        return Done.KEPT
    lines = [f"{pattern} {' '.join(owners)}" if owners else f"# {pattern} @MAINTAINER" for pattern in missing]
    return append(file, ["# What decides heldout's verdict", *lines])


def append(file: Path, lines: list[str]) -> Done:
    present = file.read_bytes() if file.exists() else b""
    spacing = [""] if present else []
    if present and not present.endswith(b"\n"):
        spacing.append("")
    newline = "\r\n" if b"\r\n" in present else "\n"
    file.parent.mkdir(exist_ok=True)
    with file.open("ab") as stream:
        stream.write(newline.join([*spacing, *lines, ""]).encode())
    return Done.ADDED if present else Done.WROTE
