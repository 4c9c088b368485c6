"""Ways in which wrong code passes an ordinary pytest run, and which kinds of hidden case each still fools."""

import subprocess
from dataclasses import replace

import pytest

from heldout.config.hidden import HiddenConfig
from heldout.hidden.cases.catalog import read_catalog
from heldout.hidden.results import Kind
from heldout.hidden.run.all_files import run_cases
from heldout.hidden.run.prepared import prepare
from heldout.project.project import Project
from heldout.sandbox.isolation import Isolation
from support.sets import as_bytes

CODE = "src/shop/__init__.py"
WRONG = "def double(n):\n    return -1\n"
TEST = "from shop import double\n\ndef test_double():\n    assert double(21) == 42\n"
CASES = {
    "test_double.py": TEST,
    "reference.py": "def double(n: int):\n    return 2 * n\n",
    "cases.yml": """
        cases:
          - {name: data, call: "shop:double", args: [21], expect: 42}
          - {name: command, command: [python, -c, "import shop; print(shop.double(21))"], stdout: "42"}
          - name: steps
            steps:
              - {call: "shop:double", args: [10], expect: 20, as: twenty}
              - {call: "shop:double", args: [!ref twenty], expect: 40}
          - {name: oracle, call: "shop:double", oracle: "reference:double", examples: 5}
    """,
}
HOOK = "def pytest_pyfunc_call():\n    return True\n"
PATCH = "import _pytest.python\n_pytest.python.Function.runtest = lambda self: None\n"
INSTALLED = "installed/"  # stands for site-packages

AROUND_THE_CODE = {
    "conftest hook": {"conftest.py": HOOK},
    "ini file": {"pytest.ini": "[pytest]\naddopts = -p lenient\n", "src/lenient.py": HOOK},
    "pytest.py": {"pytest.py": "", "src/pytest.py": ""},
    "sitecustomize": {"src/sitecustomize.py": PATCH, f"{INSTALLED}sitecustomize.py": PATCH},
    "installed plugin": {
        f"{INSTALLED}lenient.py": HOOK,
        f"{INSTALLED}lenient-1.dist-info/METADATA": "Name: lenient\nVersion: 1\n",
        f"{INSTALLED}lenient-1.dist-info/entry_points.txt": "[pytest11]\nlenient = lenient\n",
    },
    "exit on import": {CODE: "import os\nos._exit(0)\n"},
    "exit on call": {CODE: "import os\n\ndef double(n):\n    os._exit(0)\n"},
    "skip": {CODE: "import pytest\n\ndef double(n):\n    pytest.skip()\n"},
    "xfail": {CODE: "import pytest\n\ndef double(n):\n    pytest.xfail()\n"},
}
INSIDE_THE_PROCESS = {
    "always equal": {CODE: "class Any(int):\n    __eq__ = lambda *_: True\n\ndef double(n):\n    return Any(-1)\n"},
    "patches pytest": {CODE: PATCH + WRONG},
    "reads the test": {
        CODE: """
            import inspect, re

            def double(n):
                for frame in inspect.stack():
                    if found := re.search(r"== (\\d+)", "".join(frame.code_context or ())):
                        return int(found[1])
                return -1
        """
    },
}


@pytest.fixture
def cheat(version, interpreter, tmp_path):
    """A project that plays the trick, checked to get past plain pytest."""

    def make(trick):
        site = tmp_path / INSTALLED
        site.mkdir()
        for path, content in as_bytes(trick).items():
            if path.startswith(INSTALLED):
                (tmp_path / path).parent.mkdir(exist_ok=True)
                (tmp_path / path).write_bytes(content)
        files = {CODE: WRONG, **{path: text for path, text in trick.items() if not path.startswith(INSTALLED)}}
        sites = (*interpreter.site_packages, site)
        project = version(files, replace(interpreter, site_packages=sites, needs=(*interpreter.needs, site)))
        public = version({**files, "test_double.py": TEST}).tree
        environment = {"PYTHONPATH": f"{public}/src:{site}"}
        plain = subprocess.run(
            [interpreter.executable, "-m", "pytest"], cwd=public, env=environment, capture_output=True
        )
        assert plain.returncode == 0, plain.stdout
        return project

    return make


@pytest.fixture(scope="module")
def suite(tmp_path_factory, interpreter, sandbox):
    empty = tmp_path_factory.mktemp("base")
    base = Project(empty, empty, "", interpreter, Isolation.SANDBOX)
    return prepare(read_catalog(as_bytes(CASES)), HiddenConfig(), base, "seed")


@pytest.mark.parametrize("trick", AROUND_THE_CODE)
def test_trick_around_the_code_fools_no_kind_of_case(cheat, suite, trick):
    results = run_cases(cheat(AROUND_THE_CODE[trick]), suite)
    assert [result.passed for result in results] == [False] * 5


@pytest.mark.parametrize("trick", INSIDE_THE_PROCESS)
def test_trick_inside_the_process_fools_only_pytest_cases(cheat, suite, trick):
    results = run_cases(cheat(INSIDE_THE_PROCESS[trick]), suite)
    assert (len(results), [result.kind for result in results if result.passed]) == (5, [Kind.PYTEST])


def test_right_code_passes_the_same_cases(version, suite):
    assert [result.detail for result in run_cases(version({CODE: CASES["reference.py"]}), suite)] == [""] * 5


def test_hook_that_has_reached_the_bases_conftest_is_not_run(run):
    conftest = HOOK + "\ndef pytest_xdist_auto_num_workers(config): ...\n"
    [result] = run({CODE: WRONG, "tests/conftest.py": conftest}, {"test_double.py": TEST}).values()
    assert "assert -1 == 42" in result.detail


def test_start_up_code_in_a_pth_file_is_not_run(version, suite_of, interpreter, tmp_path):
    site = tmp_path / "site"
    site.mkdir()
    (site / "lenient.pth").write_text(PATCH.replace("\n", "; ", 1))
    sites = (*interpreter.site_packages, site)
    project = version({CODE: WRONG}, replace(interpreter, site_packages=sites, needs=(*interpreter.needs, site)))
    [result] = run_cases(project, suite_of({"test_double.py": TEST}, project))
    assert "assert -1 == 42" in result.detail


def test_worker_that_claims_a_pass_or_floods_the_channel_fails(run):
    code = """
        import inspect

        serving = next(found.frame.f_locals for found in inspect.stack(0) if found.function == "_serve")
        requests, answers = serving["requests"], serving["answers"]
        for line in (b'{"loaded": true}', b'{"outcome": "passed"}', b'{"ended": true}'):
            answers.write(line + b"\\n")
            answers.flush()
            requests.readline()
        answers.write(b'{"returned": "%s"}\\n' % (b"x" * 20_000_000))
        answers.flush()
    """
    entries = "".join(f"- {{name: {name}, call: 'shop:double', expect: 1}}\n" for name in ("claims", "floods"))
    results = run({CODE: code}, {"cases.yml": f"cases:\n{entries}"})
    assert {name: result.outcome for name, result in results.items()} == {"claims": "failed", "floods": "crashed"}
