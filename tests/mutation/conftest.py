import re
import shutil
import textwrap
from pathlib import Path

import pytest

from heldout.config.mutation import MutationConfig
from heldout.model.change import Change, Commits, FileChange
from heldout.mutation.engine import mutate
from heldout.mutation.generate.catalogue import Cataloguer
from heldout.mutation.generate.scope import Scope, Target
from heldout.mutation.options import MutationOptions
from heldout.project.interpreter import inspect_interpreter
from heldout.project.project import Project
from heldout.sandbox.isolation import choose_isolation
from heldout.worker.mutation.edits import TargetFile

PROJECTS = Path(__file__).parents[1] / "projects"
MARKS = {"caught": {"killed", "timeout"}, "survives": {"survived"}, "unrun": {"no_coverage"}}


class Sample:
    """A project in a temporary folder, and the engine run on it in this process."""

    def __init__(self, top, python):
        self.top, self.python = top, python

    def copy(self, name):
        shutil.copytree(PROJECTS / name, self.top, dirs_exist_ok=True)
        return self

    def marks(self, folder=""):
        return {
            (str(file.relative_to(self.top / folder)), number): match[1].decode()
            for file in (self.top / folder).rglob("*.py")
            if not {"build", ".venv"} & set(file.parts)
            for number, line in enumerate(file.read_bytes().splitlines(), 1)
            if (match := re.search(rb"# (caught|survives|unrun)$", line))
        }

    def mutate(self, scope=None, *, folder="", isolation=None, config=None, **options):
        project = Project(
            self.top, self.top, folder, inspect_interpreter(self.python), isolation or choose_isolation({})
        )
        options = MutationOptions(**{"jobs": 1, "no_cache": True, **options})
        return mutate(project, scope or Scope(), config or MutationConfig(), options)

    def mutate_marked(self, *, folder="", **options):
        """Mutates the marked lines, and holds each verdict to its mark."""
        marks = self.marks(folder)
        paths = {path: str(Path(folder, path)) for path, _ in marks}
        files = [
            FileChange(full, full, frozenset(line for name, line in marks if name == path))
            for path, full in paths.items()
        ]
        result = self.mutate(
            Scope(change=Change(Commits("", "", ""), tuple(files))), folder=folder, exhaustive=True, **options
        )
        assert {(mutant.path, mutant.start.line) for mutant in result.mutants} == set(marks)
        wrong = [
            (mutant.after.strip(), mutant.status.value, mutant.reason)
            for mutant in result.mutants
            if mutant.status not in MARKS[marks[mutant.path, mutant.start.line]]
        ]
        assert wrong == []
        return result


@pytest.fixture
def sample(checkout, project_python, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", checkout.env["XDG_CACHE_HOME"])
    return Sample(checkout.path, project_python)


@pytest.fixture
def catalogue(tmp_path):
    def make(text, config=None, lines=None, exhaustive=False):
        file = tmp_path / "lib.py"
        file.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())

        def compiler(number, edits):
            return TargetFile(str(file), str(file)).check([edit.message() for edit in edits])

        return Cataloguer(tmp_path, config or MutationConfig(), compiler, exhaustive).catalogue(
            0, Target("lib.py", lines)
        )

    return make


@pytest.fixture
def mutants(catalogue):
    return lambda *arguments, **options: [each.mutant for each in catalogue(*arguments, **options).candidates]
