import codecs
import venv

import pytest

from heldout.adoption.detect import detect
from heldout.errors import UsageError
from heldout.git.repo import Repo
from heldout.project.interpreter import find_interpreter

PROJECT = "[project]\nname = 'shop'\n"
EXTRAS = f"{PROJECT}[project.optional-dependencies]\ndocs = ['sphinx']\nall = ['pytest']\ntest = ['Pytest_Mock>=3']\n"
GROUPS = f"{PROJECT}[dependency-groups]\nlint = ['ruff']\ndev = [{{include-group = 'lint'}}, 'pytest']\n"
WORKSPACE = "[tool.uv.workspace]\nmembers = ['packages/*']\nexclude = ['packages/old']\n"
POETRY = "[tool.poetry]\nname = 'shop'\n[tool.poetry.group.checks]\noptional = {}\ndependencies = {{pytest = '*'}}\n"


@pytest.fixture
def detected(tmp_path):
    def run(files, folder="", tested=()):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return detect(Repo(tmp_path, folder), tested)

    return run


@pytest.mark.parametrize(
    ("files", "install"),
    [
        ({}, "pip install pytest"),
        ({"pyproject.toml": "[tool.ruff]\n", "requirements.txt": "requests"}, "pip install -r requirements.txt pytest"),
        ({"pyproject.toml": PROJECT}, "pip install -e . pytest"),
        (
            {"requirements.txt": "six", "requirements-dev.txt": "faker", "requirements-docs.txt": "sphinx"},
            "pip install -r requirements.txt -r requirements-dev.txt pytest",
        ),
        (
            {
                "setup.py": "",
                "ci.txt": "",
                "tox.ini": "[testenv]\nextras = web\ndeps =\n pytest>=8\n old: six\n -r{toxinidir}/ci.txt",
            },
            "pip install -e '.[web]' -r ci.txt 'pytest>=8'",
        ),
        (
            {"pyproject.toml": f"{PROJECT}[tool.pdm.dev-dependencies]\ntest = ['faker']"},
            "pip install -e . faker pytest",
        ),
        (
            {"pyproject.toml": f"{PROJECT}[tool.hatch.envs.test]\ndependencies = ['pytest-mock']"},
            "pip install -e . pytest-mock",
        ),
        ({"pyproject.toml": codecs.BOM_UTF8 + EXTRAS.replace("\n", "\r\n").encode()}, "pip install -e '.[test]'"),
        ({"pyproject.toml": GROUPS}, "pip install -U pip && pip install -e . --group dev"),
        (
            {
                "setup.py": "",
                "requirements-docs.txt": "# pytest",
                "test-requirements.txt": "pytest==9".encode("utf-16"),
            },
            "pip install -e . -r test-requirements.txt",
        ),
        ({"pyproject.toml": GROUPS, "uv.lock": ""}, "uv sync --locked --group dev"),
        ({"pyproject.toml": EXTRAS, "uv.lock": ""}, "uv sync --locked --extra test"),
        ({"pyproject.toml": f"{PROJECT}[tool.uv]\n"}, "uv sync && uv pip install pytest"),
        ({"pyproject.toml": POETRY.format("false")}, "poetry install"),
        ({"pyproject.toml": POETRY.format("true")}, "poetry install --with checks"),
        ({"pyproject.toml": PROJECT, "poetry.lock": ""}, "poetry install && pip install pytest"),
    ],
)
def test_install_command_brings_the_project_and_pytest(detected, files, install):
    assert detected(files).install == install


def test_layout_and_fixture_plugins_are_found(detected):
    assert detected({"shop/__init__.py": "", "src/speedup.c": ""}).layout == "flat"
    setup = detected({"src/shop/__init__.py": "", "pyproject.toml": EXTRAS})
    assert (setup.layout, setup.plugins) == ("src", ("pytest-mock",))


@pytest.mark.parametrize(
    ("wanted", "pinned", "tested", "python"),
    [
        ("", "", [], "3.12"),
        ("<3.14", "", [], "3.12"),
        (">=3.14", "", [], "3.14"),
        (">=3.10,<3.12", "", [], "3.11"),
        ("<=3.12", "", [], "3.11"),
        ("==3.11.4", "", [], "3.11.4"),
        ("", "\ufeff# ours\r\ncpython-3.13.1\r\n", ["3.14"], "3.13"),
        (">=3.11", "3.10\n", [], "3.12"),
        ("", "3.9\n", [], "3.12"),
        ("", "", ["3.9", "3.10", "3.11.x", "pypy3.12", "3.13t", "3.14-dev", "3.15", "3.x"], "3.11"),
        ("<3.14", "", ["3.13", "3.14"], "3.13"),
    ],
)
def test_python_fits_the_metadata_then_the_pin_then_the_test_workflow(detected, wanted, pinned, tested, python):
    files = {"lib/pyproject.toml": f"{PROJECT}requires-python = '{wanted}'", ".python-version": pinned}
    assert detected(files, "lib", tested).python == python


@pytest.mark.parametrize(
    "files",
    [
        {"setup.cfg": "[options]\r\npython_requires = >=3.13\r\n"},
        {"setup.py": "setup(python_requires='>=3.13')"},
        {"uv.lock": 'version = 1\r\nrequires-python = ">=3.13"\r\n'},
    ],
)
def test_python_is_also_read_from_setuptools_and_from_a_lock(detected, files):
    assert detected(files).python == "3.13"


@pytest.mark.parametrize(("folder", "lock"), [("", True), ("", False), ("packages/api", True)])
def test_install_in_a_uv_workspace_takes_in_the_members(detected, folder, lock):
    files = {"pyproject.toml": WORKSPACE, "packages/api/pyproject.toml": GROUPS, "src/tool.py": ""}
    setup = detected(files | ({"uv.lock": ""} if lock else {}), folder)
    assert setup.install == f"uv sync{' --locked' if lock else ''} --all-packages --group dev"
    assert setup.layout != "src"  # which would leave the members unmutated


def test_a_member_of_a_workspace_uses_the_workspaces_environment(tmp_path, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    (tmp_path / "pyproject.toml").write_text(WORKSPACE)
    for name in ("shop", "old"):
        (tmp_path / "packages" / name).mkdir(parents=True)
        (tmp_path / "packages" / name / "pyproject.toml").write_text(PROJECT)
    venv.create(tmp_path / ".venv", symlinks=True)
    found = [find_interpreter(tmp_path / "packages" / name).environment for name in ("shop", "old")]
    assert [each == tmp_path / ".venv" for each in found] == [True, False]


def test_folder_that_a_workspace_excludes_stands_alone(detected):
    files = {"packages/api/pyproject.toml": GROUPS, "packages/old/pyproject.toml": PROJECT}
    assert detected({"pyproject.toml": WORKSPACE, **files}, "packages/old").install == "pip install -e . pytest"


@pytest.mark.parametrize(
    ("wanted", "python"),
    [
        *(("^3.9", "3.12"), ("^3.13.1", "3.13"), ("~3.10", "3.10"), ("3.11.*", "3.11"), ("~=3.11.4", "3.11")),
        *(("3.13.1", "3.13.1"), (">=3.13.1,<3.13.9", "3.13.8"), (">=3.8 <3.11", "3.10"), ("~2.7 || ^3.13", "3.13")),
        ("*", "3.12"),
    ],
)
def test_poetrys_ways_of_naming_python_are_read(detected, wanted, python):
    assert detected({"pyproject.toml": f"[tool.poetry.dependencies]\npython = '{wanted}'"}).python == python


@pytest.mark.parametrize("text", ["[project", "dependency-groups = 3"])
def test_broken_pyproject_is_named(detected, text):
    with pytest.raises(UsageError, match=r"pyproject\.toml"):
        detected({"pyproject.toml": text})
