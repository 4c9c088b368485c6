"""A repository's workflows as jobs and steps. Whatever has the wrong shape reads as empty."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from heldout.errors import UsageError
from heldout.limited import read_limited
from heldout.model.text import as_text
from heldout.sandbox.secrets import KEY_VARIABLE
from heldout.yamlfile import MAX_BYTES, Loader, read_yaml

WORKFLOWS = ".github/workflows"
_HELDOUT_COMMAND = re.compile(r"\bheldout +(--verbose +)?(check|mutate|grow|compare|hidden)\b")
_VARIABLE = re.compile(r"\$\{\{\s*env\.(\w+)\s*\}\}")

Table = Mapping[str, Any]


class _TextLoader(Loader):
    """Reads every scalar as it was typed, so that Python 3.10 is not 3.1."""

    yaml_constructors: ClassVar[dict[Any, Any]] = {}


def table(value: object) -> Table:
    return value if isinstance(value, dict) else {}


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def items(value: object) -> list[Any]:
    """A list's items. A lone value stands for a list of one, as it does in most places of a workflow."""
    return value if isinstance(value, list) else [value] if value else []


def variables_of(level: Table, outer: Mapping[str, str | None]) -> dict[str, str]:
    """The variables that one level of a workflow sets. `${{ env.NAME }}` there means the level around it."""

    def from_outer(found: re.Match[str]) -> str:
        value = outer.get(found[1])
        return found[0] if value is None else value

    return {name: _VARIABLE.sub(from_outer, text(value)) for name, value in table(level.get("env")).items()}


@dataclass(frozen=True)
class WorkflowJob:
    file: str
    name: str
    keys: Table
    workflow: Table  # the whole file's keys

    def __str__(self) -> str:
        return f"job `{self.name}` of {self.file}"

    @property
    def steps(self) -> list[Table]:
        return [table(step) for step in items(self.keys.get("steps"))]

    @property
    def events(self) -> set[str]:
        on = self.workflow.get("on")
        return set(on) if isinstance(on, dict) else set(map(text, items(on)))

    @property
    def labels(self) -> list[str]:
        """What it asks of a runner."""
        runs_on = self.keys.get("runs-on")
        return [text(label) for label in items(table(runs_on).get("labels", runs_on))]

    def env(self, step: Table) -> dict[str, str]:
        """The variables that the workflow, the job and a step set."""
        variables: dict[str, str] = {}
        for level in (self.workflow, self.keys, step):
            variables |= variables_of(level, variables)
        return variables

    def inputs_of(self, action: str) -> Table | None:
        """The inputs of the first step that uses an action, or None if no step does."""
        using = (step for step in self.steps if text(step.get("uses")).startswith(f"{action}@"))
        return next((table(step.get("with")) for step in using), None)

    @property
    def action_step(self) -> Table | None:
        """The step that uses heldout's action."""
        return next(filter(_uses_heldout, self.steps), None)

    def input(self, name: str) -> str:
        """An input that it gives heldout's action."""
        return text(table(table(self.action_step).get("with")).get(name))

    @property
    def runs_heldout(self) -> bool:
        return bool(self.action_step) or any(_HELDOUT_COMMAND.search(text(step.get("run"))) for step in self.steps)

    def checks(self, folder: str) -> bool:
        """Whether it runs heldout's action on the project in `folder`, or may: an expression can name any."""
        directory = self.input("directory")
        return bool(self.action_step) and ("${{" in directory or as_folder(directory) == folder)


def _uses_heldout(step: Table) -> bool:
    """Whether a step uses heldout, or a copy of it under another name."""
    action, key = text(step.get("uses")).partition("@")[0], text(table(step.get("with")).get("key"))
    if str(table(step.get("with")).get("await-verdict")).lower() == "true":  # it only shows another job's result
        return False
    named = action.rpartition("/")[2].lower() == "heldout"
    return bool(action) and (named or step.get("id") == "heldout" or KEY_VARIABLE in key)


def as_folder(path: str) -> str:
    """A path from the top of the repository, written as `Repo.folder` is."""
    return posixpath.normpath(f"/{path.strip()}").strip("/")


@dataclass(frozen=True)
class Workflows:
    jobs: tuple[WorkflowJob, ...] = ()
    unreadable: tuple[str, ...] = ()  # what is wrong with each such file

    def checking(self, folder: str) -> list[WorkflowJob]:
        return [job for job in self.jobs if job.checks(folder)]

    def other_project(self, folder: str) -> str | None:
        """The folder that heldout's action checks in this repository, if that is not `folder`."""
        others = (as_folder(job.input("directory")) or "." for job in self.jobs if job.action_step)
        return None if self.checking(folder) else next(others, None)


def read_workflows(top: Path) -> Workflows:
    jobs: list[WorkflowJob] = []
    unreadable = []
    for path in sorted((top / WORKFLOWS).glob("*.y*ml")):
        try:
            jobs += _jobs(path)
        except UsageError as error:
            unreadable.append(str(error))
        except OSError as error:
            unreadable.append(f"{path.name}: {error.strerror}.")
    return Workflows(tuple(jobs), tuple(unreadable))


def _jobs(path: Path) -> Iterator[WorkflowJob]:
    workflow = table(read_yaml(as_text(read_limited(path, MAX_BYTES, path.name)).encode(), path.name, _TextLoader).data)
    for name, keys in table(workflow.get("jobs")).items():
        yield WorkflowJob(path.name, name, table(keys), workflow)
