import codecs

import pytest

from heldout.adoption.detect import detect
from heldout.errors import UsageError

PROJECT = "[project]\nname = 'shop'\n"
EXTRAS = f"{PROJECT}[project.optional-dependencies]\ndocs = ['sphinx']\nall = ['pytest']\ntest = ['Pytest_Mock>=3']\n"
GROUPS = f"{PROJECT}[dependency-groups]\nlint = ['ruff']\ndev = [{{include-group = 'lint'}}, 'pytest']\n"
POETRY = "[tool.poetry]\nname = 'shop'\n[tool.poetry.group.checks]\noptional = {}\ndependencies = {{pytest = '*'}}\n"


@pytest.fixture
def detected(tmp_path):
    def run(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return detect(tmp_path)

    return run


@pytest.mark.parametrize(
    ("files", "install"),
    [
        ({}, "pip install pytest"),
        ({"pyproject.toml": "[tool.ruff]\n", "requirements.txt": "requests"}, "pip install -r requirements.txt pytest"),
        ({"pyproject.toml": PROJECT}, "pip install -e . pytest"),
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
    ("wanted", "python"), [(">=3.10", None), (">=3.13", "3.13"), (">=3.10,<3.12", "3.11"), ("==3.11.*", "3.11")]
)
def test_python_is_named_only_where_the_runners_will_not_do(detected, wanted, python):
    assert detected({"pyproject.toml": f"{PROJECT}requires-python = '{wanted}'"}).python == python


@pytest.mark.parametrize(
    ("wanted", "python"),
    [
        *(("^3.9", None), ("^3.13.1", "3.13"), ("~3.10", "3.10"), ("3.11.*", "3.11"), ("~=3.11.4", "3.11")),
        *(("==3.13.1", "3.13"), (">=3.13.1,<3.13.9", "3.13"), (">=3.8 <3.11", "3.10"), ("~2.7 || ^3.13", "3.13")),
        ("*", None),
    ],
)
def test_poetrys_ways_of_naming_python_are_read(detected, wanted, python):
    assert detected({"pyproject.toml": f"[tool.poetry.dependencies]\npython = '{wanted}'"}).python == python


@pytest.mark.parametrize("text", ["[project", "dependency-groups = 3"])
def test_broken_pyproject_is_named(detected, text):
    with pytest.raises(UsageError, match=r"pyproject\.toml"):
        detected({"pyproject.toml": text})
