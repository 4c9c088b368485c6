import pytest

from heldout.config.hidden import HiddenConfig
from heldout.hidden.cases.catalog import read_catalog
from heldout.hidden.run.all_files import run_cases
from heldout.hidden.run.prepared import prepare
from heldout.project.interpreter import inspect_interpreter
from heldout.project.project import Project
from heldout.sandbox.isolation import Isolation
from support.sets import as_bytes


@pytest.fixture(scope="session")
def interpreter(project_python):
    return inspect_interpreter(project_python)


@pytest.fixture
def version(tmp_path, interpreter, sandbox):
    """Makes one version of a project. All of them see themselves at the same path, as a checkout's commits do."""
    made = []

    def make(files, interpreter=interpreter, isolation=Isolation.SANDBOX):
        tree = tmp_path / f"version-{len(made)}"
        tree.mkdir()
        for path, content in as_bytes(files).items():
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            (tree / path).write_bytes(content)
        made.append(Project(tmp_path / "version-0", tree, "", interpreter, isolation))
        return made[-1]

    return make


@pytest.fixture
def suite_of():
    def make(cases, base, seed="seed", **policy):
        return prepare(read_catalog(as_bytes(cases)), HiddenConfig(**policy), base, seed)

    return make


@pytest.fixture
def run(version, suite_of):
    """Runs `cases` on a project of `code`. Gives each result by its name."""

    def run(code, cases, base=None, **policy):
        head = version(code)
        suite = suite_of(cases, version(base) if base else head, **policy)
        return {result.id.partition("::")[2]: result for result in run_cases(head, suite, jobs=1)}

    return run
