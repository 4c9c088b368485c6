"""The job that already runs a project's tests, and what it gives them."""

import itertools
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from heldout.adoption.workflows.reading import (
    Table,
    WorkflowJob,
    Workflows,
    as_folder,
    items,
    table,
    text,
    variables_of,
)
from heldout.model.text import read_text

_EXPRESSION = re.compile(r"\$\{\{\s*([\w.\[\]'-]+)\s*\}\}")
_PYTEST = re.compile(r"(?<![\w.-])(py\.?test|unittest|(manage\.py|django(-admin)?) +test)(?![\w.=-])")
_RUNNER = re.compile(
    r"(?<![\w.-])(tox|nox|(make|just|task|poe|invoke|hatch|pdm|pipenv|poetry|pixi|uv)( +run)? +(test|cov)\w*"
    r"|\S*(/|run[_-]?)tests?([\w-]*\.sh|\.py|(?![\w./-])))(?![\w.-])"
)
_NO_TEST = re.compile(r"^\s*(#|echo\b|cd\b)|\b(install|add|sync|ruff|mypy|flake8|black|lint|docs)\b(?!/)")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_MOST_COMBINATIONS = 256  # GitHub's own limit


@dataclass(frozen=True)
class TestJob:
    """One combination of a job's matrix, and its step that runs the tests."""

    __test__ = False

    job: WorkflowJob
    step: Table
    matrix: Mapping[str, str]  # by the name that an expression uses

    def filled(self, value: object, known: Mapping[str, str] | None = None) -> str:
        """Text with the values of the matrix, the job's variables and `known` in place of their expressions."""
        values = {f"env.{name}": each for name, each in self.job.env(self.step).items()}
        values |= {**self.matrix, **(known or {})}
        result = text(value)
        for _ in range(2):  # a variable may itself come from the matrix
            result = _EXPRESSION.sub(lambda found: values.get(found[1].replace("'", ""), found[0]), result)
        return result

    @property
    def commands(self) -> list[str]:
        return _commands(self.filled(self.step.get("run")))

    @property
    def all_commands(self) -> list[str]:
        """Those of every step."""
        return [command for step in self.job.steps for command in _commands(self.filled(step.get("run")))]

    @property
    def folder(self) -> str:
        """Where the step runs."""
        defaults = (table(table(level.get("defaults")).get("run")) for level in (self.job.keys, self.job.workflow))
        places = (level["working-directory"] for level in (self.step, *defaults) if "working-directory" in level)
        moves = (command.removeprefix("cd ") for command in self.commands if command.startswith("cd "))
        return as_folder(f"{self.filled(next(places, ''))}/{next(moves, '')}")

    def variables(self) -> dict[str, str | None]:
        """What the tests get, with expressions still in it. None: a value that only a shell could work out."""
        earlier = itertools.takewhile(lambda step: step is not self.step, self.job.steps)
        exported = [line for step in earlier for line in _commands(text(step.get("run"))) if "GITHUB_ENV" in line]
        inline = [command for command in self.commands if command.startswith("export ") or _runs_tests(command)]
        outer = {**self.job.env({}), **_assigned(exported)}
        return {**outer, **variables_of(self.step, outer), **_assigned(inline)}

    def pythons(self) -> list[str]:
        """The versions of Python that the job sets up, over its whole matrix."""
        inputs = self.job.inputs_of("actions/setup-python") or self.job.inputs_of("astral-sh/setup-uv") or {}
        variants = (TestJob(self.job, self.step, matrix) for matrix in _combinations(self.job))
        return [version for each in variants for version in each.filled(inputs.get("python-version")).split()]


def script_variables(root: Path, commands: list[str], depth: int = 3) -> dict[str, str | None]:
    """What the shell scripts that commands name, and those that they name in turn, set for the tests."""
    found: dict[str, str | None] = {}
    for name in re.findall(r"[\w./-]+", " ".join(commands)) if depth else ():
        file = root / name
        if file.resolve().is_relative_to(root.resolve()) and file.is_file() and file.suffix in (".sh", ""):
            inner = _commands(read_text(file))
            running = list(filter(_runs_tests, inner))
            exported = [command for command in inner if command.startswith("export ")]
            found |= _assigned([*exported, *running]) | script_variables(root, running, depth - 1) if running else {}
    return found


def find_test_job(workflows: Workflows, folder: str) -> TestJob | None:
    """The likeliest job to test the project in `folder` on Linux."""
    jobs = (job for job in workflows.jobs if not job.runs_heldout)
    variants = (TestJob(job, step, matrix) for job in jobs for matrix in _combinations(job) for step in job.steps)
    fitting = [each for each in variants if _tests_on_linux(each) and _may_test(each.folder, folder)]
    return max(fitting, key=lambda each: _likelihood(each, folder), default=None)


def _tests_on_linux(variant: TestJob) -> bool:
    elsewhere = any(re.search("windows|macos", variant.filled(label).lower()) for label in variant.job.labels)
    return not elsewhere and any(map(_runs_tests, variant.commands))


def _may_test(step_folder: str, folder: str) -> bool:
    """Whether a step runs in the project, around it or within it, and so not in a sibling."""
    outer, inner = sorted((step_folder, folder), key=len)
    return not outer or f"{inner}/".startswith(f"{outer}/")


def _likelihood(variant: TestJob, folder: str) -> tuple[bool, ...]:
    job = variant.job
    return (
        bool(job.events & {"pull_request", "workflow_call"}),
        variant.folder == folder,
        bool(job.keys.get("services")),
        any(_PYTEST.search(command) for command in filter(_runs_tests, variant.commands)),
        "test" in job.name.lower(),
    )


def _commands(script: str) -> list[str]:
    return [command.strip() for command in re.split(r"\n|&&", script.replace("\\\n", " "))]


def _runs_tests(command: str) -> bool:
    found = _PYTEST.search(command) or _RUNNER.search(command)
    # What follows pytest are its arguments, but what follows tox or make says what it does.
    return bool(found and not _NO_TEST.search(command[: found.end()] if found.re is _PYTEST else command))


def _assigned(commands: list[str]) -> dict[str, str | None]:
    """The variables that commands start with: `A=1 pytest`, `export A=1` or `echo "A=1" >> "$GITHUB_ENV"`."""
    found: dict[str, str | None] = {}
    for command in commands:
        try:
            words = shlex.split(_EXPRESSION.sub(r"${{\1}}", command).partition(">>")[0], comments=True)
        except ValueError:
            continue
        words = words[1:] if words[:1] in (["export"], ["echo"], ["env"]) else words
        for assignment in itertools.takewhile(bool, map(_ASSIGNMENT.fullmatch, words)):
            assert assignment
            found[assignment[1]] = None if re.search(r"[$`]", _EXPRESSION.sub("", assignment[2])) else assignment[2]
    return found


def _combinations(job: WorkflowJob) -> list[dict[str, str]]:
    """The combinations of a job's matrix, in GitHub's order."""
    axes = dict(table(table(job.keys.get("strategy")).get("matrix")))
    include, exclude = ([table(entry) for entry in items(axes.pop(key, None))] for key in ("include", "exclude"))
    product = itertools.islice(itertools.product(*map(items, axes.values())), _MOST_COMBINATIONS) if axes else ()
    rows = [dict(zip(axes, values, strict=True)) for values in product]
    rows = [row for row in rows if not any(entry and entry.items() <= row.items() for entry in exclude)]
    added = []
    for entry in include:
        matching = [row for row in rows if all(row[key] == entry[key] for key in axes if key in entry)]
        for row in matching:
            row.update(entry)
        if not matching:
            added.append(entry)
    return [dict(_flattened("matrix", row)) for row in [*rows, *added]] or [{}]


def _flattened(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    for key, inner in table(value).items():
        yield from _flattened(f"{name}.{key}", inner)
