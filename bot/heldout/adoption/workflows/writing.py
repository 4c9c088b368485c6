"""heldout's workflows, adapted to a project."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import yaml

from heldout.adoption.detect import Setup
from heldout.adoption.workflows.proposal import ProposedEnvironment
from heldout.config import CONFIG_FILE
from heldout.git.repo import Repo

PLACEHOLDER = "OWNER/heldout@COMMIT"


@dataclass(frozen=True)
class Adapter:
    repo: Repo
    setup: Setup
    proposal: ProposedEnvironment
    branch: str
    action: str | None
    direct: bool

    def adapt(self, template: str) -> str:
        """A template, fitted to the project. The templates run as they are, so this goes line by line."""
        if self.direct:  # it keeps its key in a repository secret
            template = re.sub(r"(?m)^( +)environment:\n(\1 .*\n)+", "", template)
        lines = []
        for line in template.splitlines():
            content = line.lstrip()
            adapted = self._adapted(content, "install: " in template) if PLACEHOLDER in template else [content]
            lines += [line.removesuffix(content) + each for each in adapted]
        return "\n".join(lines) + "\n"

    def _adapted(self, line: str, runs_the_project: bool) -> list[str]:
        setup, repo = self.setup, self.repo
        if line == "steps:" and runs_the_project:
            services = {service.name: service.block for service in self.proposal.services}
            return [*yaml_lines({"services": services, "env": self.proposal.inherited}), line]
        if line.startswith("python-version: "):
            return [f'python-version: "{setup.python}"']
        if line.startswith(f"- uses: {PLACEHOLDER}"):
            installer = ["- run: pipx install poetry"] if setup.installer == "Poetry" and runs_the_project else []
            return [*installer, f"- uses: {self.action}" if self.action else line]
        if line.startswith("install: "):
            return list(yaml_lines({"install": setup.install, **({"directory": repo.folder} if repo.folder else {})}))
        if line == "branches: [main]":
            return list(yaml_lines({"branches": [self.branch]}))
        if line.startswith("paths: [.heldout/"):
            return list(yaml_lines({"paths": [repo.in_project(path) for path in (".heldout/**", CONFIG_FILE)]}))
        return [line]


def yaml_lines(keys: Mapping[str, object]) -> Iterator[str]:
    """A mapping as YAML, without its empty mappings. Each text takes one line, and stays text for any reader."""
    for key, value in keys.items():
        if isinstance(value, list):
            yield f"{_scalar(key)}: [{', '.join(map(_scalar, value))}]"
        elif not isinstance(value, Mapping):
            yield f"{_scalar(key)}: {_scalar(value)}"
        elif value:
            yield f"{_scalar(key)}:"
            yield from (f"  {line}" for line in yaml_lines(value))


def _scalar(value: object) -> str:
    if not isinstance(value, str):
        return str(value)
    if re.fullmatch(r"\.?[A-Za-z][\w ./*&-]*", value, re.ASCII) and yaml.safe_load(value) == value:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=math.inf).rstrip("\n")
