"""The files that `heldout init` adds to a repository."""

import json
import os
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import jinja2

from heldout.adoption.detect import Setup
from heldout.adoption.hosting import Hosting
from heldout.config import CONFIG_FILE
from heldout.git.repo import Repo
from heldout.report.templates import TEMPLATES

PLACEHOLDER = "OWNER/heldout@COMMIT"
WORKFLOWS = ".github/workflows"
# The templates of each set-up, by the name that they get.
_GUARDED = {name: name for name in ("heldout.yml", "heldout-trigger.yml", "heldout-rotate.yml")}
_DIRECT = {"heldout.yml": "heldout-direct.yml", "heldout-rotate.yml": "heldout-rotate.yml"}
_CODEOWNERS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")  # GitHub reads the first that exists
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
    owners: tuple[str, ...]
    solo: bool
    direct: bool


def render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES / "adoption"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(values)


def write_files(repo: Repo, choices: Choices) -> dict[str, Done]:
    """By path from the top of the repository. Nothing that is there is replaced."""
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
    """The templates are workflows that run as they are, so they are adapted line by line."""
    setup = choices.setup
    inputs = [f"install: {_scalar(setup.install)}", *([f"directory: {_scalar(repo.folder)}"] if repo.folder else [])]
    steps = [f"- uses: {_SETUP_PYTHON}", "  with:", f'    python-version: "{setup.python}"'] if setup.python else []
    steps += ["- run: pipx install poetry"] if setup.installer == "Poetry" else []
    action = f"- uses: {choices.action}" if choices.action else None
    rules = ", ".join(_scalar(repo.in_project(path)) for path in (".heldout/**", CONFIG_FILE))
    lines = []
    for line in text.splitlines():
        content = line.lstrip()
        if content.startswith(f"- uses: {PLACEHOLDER}"):
            adapted = [*steps, action or content]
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
    plain = re.fullmatch(r"\.?[a-z][\w ./*&-]*", text) and text not in (
        "on",
        "no",
        "off",
        "yes",
        "true",
        "false",
        "null",
    )
    return text if plain else json.dumps(text, ensure_ascii=False)


def _create(file: Path, text: str) -> Done:
    if os.path.lexists(file):
        return Done.KEPT
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8") as stream:
        stream.write(text)
    return Done.WROTE


def _add_owners(repo: Repo, path: str, owners: tuple[str, ...]) -> Done:
    """With no owner known, the lines are comments, since a line without an owner would remove any."""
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
    spacing = [] if not present else [""] if present.endswith(b"\n") else ["", ""]
    newline = "\r\n" if b"\r\n" in present else "\n"
    file.parent.mkdir(exist_ok=True)
    with file.open("ab") as stream:
        stream.write(newline.join([*spacing, "# What decides heldout's verdict", *lines, ""]).encode())
    return Done.ADDED if present else Done.WROTE
