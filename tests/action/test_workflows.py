"""action.yml, the workflows that ship, and what the action installs."""

import os
import re
import subprocess
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from heldout.cli.action import command
from support.act import TOP
from support.needs import program

WORKFLOWS = sorted([*TOP.glob("templates/workflows/*.yml"), *TOP.glob(".github/workflows/*.yml")])
ACTION = yaml.safe_load((TOP / "action.yml").read_text())


@pytest.mark.parametrize(
    "linter", [["actionlint"], ["zizmor", "--offline", "--persona", "auditor", "--strict-collection", "action.yml"]]
)
def test_the_linters_find_nothing(linter):
    done = subprocess.run([program(linter[0]), *linter[1:], *WORKFLOWS], cwd=TOP, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_exception_to_a_linter_is_explained():
    reasons = [reason for file in WORKFLOWS for reason in re.findall(r"zizmor: ignore\[.*?\](.*)", file.read_text())]
    assert reasons
    assert all(len(reason.split()) >= 4 for reason in reasons)


def test_every_input_reaches_the_command():
    passed = ACTION["runs"]["steps"][-1]["env"]
    assert {name for value in passed.values() for name in re.findall(r"inputs\.([\w-]+)", value)} == set(
        ACTION["inputs"]
    )
    options = {f"HELDOUT_ACTION_{option.name.upper()}" for option in command.params}
    assert options == {name for name in passed if name.startswith("HELDOUT_ACTION_")}


def test_the_manual_lists_every_input_and_output():
    rows = re.findall(r"^\| `([\w-]+)` \|", (TOP / "docs/action.md").read_text(), re.MULTILINE)
    assert {*ACTION["inputs"], *ACTION["outputs"]} <= set(rows)


def test_heldout_gets_a_python_of_its_own_beside_a_project_on_an_older_one(tmp_path, sandbox):
    env = {**os.environ, "UV_PYTHON_DOWNLOADS": "never"}
    subprocess.run([TOP / ".github/action/setup.sh", tmp_path, program("python3.10")], env=env, check=True)
    code = "import sys, heldout.action; print(sys.version_info >= (3, 11))"
    assert subprocess.check_output([tmp_path / "venv/bin/python", "-I", "-c", code]) == b"True\n"


def test_the_actions_lock_satisfies_the_dependencies():
    project = tomllib.loads((TOP / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    pins = dict(re.findall(r"^([\w.-]+)==(\S+)", (TOP / ".github/action/requirements.txt").read_text(), re.MULTILINE))
    for wanted in map(Requirement, [*project["dependencies"], *extras["vault"], *extras["cosmic-ray"]]):
        pin = pins.get(canonicalize_name(wanted.name))
        assert pin and pin in wanted.specifier, f"{wanted} is locked at {pin}. Run .ci/lock."
