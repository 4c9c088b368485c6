"""The files that `heldout init` adds to a repository."""

import json
import os
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from heldout.adoption.detect import Setup
from heldout.adoption.hosting import Hosting
from heldout.config import CONFIG_FILE
from heldout.git.repo import Repo
from heldout.report.templates import TEMPLATES, template_environment

PLACEHOLDER = "OWNER/heldout@COMMIT"
WORKFLOWS = ".github/workflows"
# The templates of each set-up, by the name that they get.
_GUARDED = {name: name for name in ("heldout.yml", "heldout-trigger.yml", "heldout-rotate.yml")}
_DIRECT = {"heldout.yml": "heldout-direct.yml", "heldout-rotate.yml": "heldout-rotate.yml"}
_CODEOWNERS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")  # GitHub reads the first that exists
_YAML_WORDS = ("on", "no", "off", "yes", "true", "false", "null")  # unquoted, these are not text
_SETUP_PYTHON = "actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0"


class Done(StrEnum):
    WROTE = "wrote"
    ADDED = "added to"
    KEPT = "kept"


@dataclass(frozen=True)
class Choices:
    setup: Setup
    hosting: Hosting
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


def render(template: str, **values: object) -> str:
    return template_environment(TEMPLATES / "adoption").get_template(template).render(values)


def write_files(repo: Repo, choices: Choices) -> dict[str, Done]:
    """Write the files that are missing, and say what became of each, by its path from the top of the repository."""
    schema = choices.action and f"https://raw.githubusercontent.com/{choices.action.replace('@', '/')}/docs/schemas"
    config = render("config.yml.j2", setup=choices.setup, solo=choices.solo, schema=schema)
    wanted = {repo.in_project(CONFIG_FILE): config}
    for name, template in (_DIRECT if choices.direct else _GUARDED).items():
        text = (TEMPLATES / "workflows" / template).read_text(encoding="utf-8")
        wanted[f"{WORKFLOWS}/{name}"] = _workflow(text, repo, choices)
    done = {path: _create(repo.top / path, text) for path, text in wanted.items()}
    owners_file = next((path for path in _CODEOWNERS if (repo.top / path).is_file()), _CODEOWNERS[0])
    return {**done, owners_file: _add_owners(repo, owners_file, choices.owners)}


def _workflow(text: str, repo: Repo, choices: Choices) -> str:
    """Adapt a workflow to the project. The templates run as they are, so this goes line by line."""
    setup = choices.setup
    inputs = [f"install: {_scalar(setup.install)}"]
    if repo.folder:
        inputs.append(f"directory: {_scalar(repo.folder)}")
    steps = [f"- uses: {_SETUP_PYTHON}", "  with:", f'    python-version: "{setup.python}"'] if setup.python else []
    if setup.installer == "Poetry":
        steps.append("- run: pipx install poetry")
    rules = ", ".join(_scalar(repo.in_project(path)) for path in (".heldout/**", CONFIG_FILE))
    lines = []
    for line in text.splitlines():
        content = line.lstrip()
        if content.startswith(f"- uses: {PLACEHOLDER}"):
            adapted = [*steps, f"- uses: {choices.action}" if choices.action else content]
        elif content.startswith("install: "):
            adapted = inputs
        elif content == "branches: [main]":
            adapted = [f"branches: [{_scalar(choices.hosting.default_branch)}]"]
        elif content.startswith("paths: [.heldout/"):
            adapted = [f"paths: [{rules}]"]
        else:
            adapted = [content]
        lines += [line.removesuffix(content) + each for each in adapted]
    workflow = "\n".join(lines) + "\n"
    # The direct set-up keeps its key in a repository secret.
    return re.sub(r"(?m)^ *environment: .*\n", "", workflow) if choices.direct else workflow


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"\.?[a-z][\w ./*&-]*", text) and text not in _YAML_WORDS
    return text if plain else json.dumps(text, ensure_ascii=False)


def _create(file: Path, text: str) -> Done:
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
    spacing = [""] if present else []
    if present and not present.endswith(b"\n"):
        spacing.append("")
    newline = "\r\n" if b"\r\n" in present else "\n"
    file.parent.mkdir(exist_ok=True)
    with file.open("ab") as stream:
        stream.write(newline.join([*spacing, "# What decides heldout's verdict", *lines, ""]).encode())
    return Done.ADDED if present else Done.WROTE
