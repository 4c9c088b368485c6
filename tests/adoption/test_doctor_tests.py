"""doctor on the project's tests: inside and outside the sandbox, and after the workflow's install."""

import socket
import textwrap

import pytest
import yaml

from heldout.adoption.doctor.install import DEFAULT_INSTALL
from support.act import TOP
from support.shop import PROJECT, WITH_UV

NEEDY = """
    import os, socket, pytest

    TOKEN = os.environ["SHOP_TOKEN"]
    UNUSED = os.environ.get("SHOP_UNUSED")

    def test_server():
        socket.create_connection(("127.0.0.1", {port})).close()

    @pytest.mark.skipif(not os.environ.get("SHOP_SLOW"), reason="slow")
    def test_slow():
        pass
"""
SHELL = {"SHOP_TOKEN": "s3cret-value", "SHOP_UNUSED": "1", "SHOP_SLOW": "1"}
MEMBER = """
    [project]
    name = "api"
    version = "1"
    dependencies = ["six"]
    [build-system]
    requires = ["uv_build"]
    build-backend = "uv_build"
"""
WORKSPACE = """
    [project]
    name = "root"
    version = "1"
    [dependency-groups]
    dev = ["pytest"]
    [tool.uv.workspace]
    members = ["packages/*"]
"""


def finding(ran, subject):
    """A finding's level and its whole text."""
    lines = ran.out.replace("\n" + " " * 21, "\0").splitlines()
    [(level, _, text)] = [line.split(maxsplit=2) for line in lines if line.split()[1] == subject]
    return level, text.replace("\0", "\n")


def advised(text):
    return textwrap.dedent("\n".join(line for line in text.splitlines() if line.startswith("    ")))


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0), backlog=1000) as server:
        yield server.getsockname()[1]


def test_lines_that_doctor_advises_are_all_and_only_what_the_tests_need(checkout, sandbox, port):
    checkout.commit({"test_needy.py": NEEDY.format(port=port)})
    ran = checkout.heldout("doctor", env=SHELL)
    level, text = finding(ran, "Tests")
    assert (level, "s3cret" in ran.text) == ("problem", False)
    assert yaml.safe_load(advised(text)) == {"environment": {"inherit": ["SHOP_TOKEN", "SHOP_SLOW"], "ports": [port]}}
    checkout.write({".heldout.yml": advised(text)})
    assert finding(checkout.heldout("doctor", env=SHELL), "Tests") == ("ok", "2 of 2 pass in the sandbox.")


def test_beside_a_key_and_in_ci_nothing_runs_outside_the_sandbox_unasked(checkout, sandbox, tmp_path):
    mark = tmp_path / "ran-outside"
    checkout.commit({"test_it.py": f"import os\nos.environ['SHOP_TOKEN']\ndef test_it(): open('{mark}', 'w').close()"})
    for near in ({"VAULT_TOKEN": "dummy"}, {"CI": "true"}):
        assert "inherit: [SHOP_TOKEN]" in finding(checkout.heldout("doctor", env=SHELL | near), "Tests")[1]
    assert checkout.heldout("doctor", "--no-sandbox", env=SHELL | {"CI": "true"}).code == 2
    assert not mark.exists()
    ran = checkout.heldout("doctor", "--no-sandbox", env=SHELL | {"VAULT_TOKEN": "dummy"})
    assert "1 more test passes outside" in finding(ran, "Tests")[1]


def test_program_and_file_that_the_sandbox_does_not_show_are_named(checkout, sandbox, tmp_path):
    tool, file = tmp_path / "home/shop-tool", tmp_path / "home/rates.txt"
    tool.parent.mkdir()
    tool.symlink_to("/bin/true")
    file.touch()
    tests = """
        import pathlib, subprocess
        def test_tool(): subprocess.run(["shop-tool"])
        def test_file(): (pathlib.Path.home() / "rates.txt").read_text()
    """
    checkout.commit({**PROJECT, "test_it.py": tests})
    ran = checkout.heldout("doctor", env={"HOME": tool.parent, "PATH": f"{tool.parent}:{WITH_UV['PATH']}"})
    level, text = finding(ran, "Tests")
    assert (level, f"does not show {tool}, {file}." in text) == ("warning", True), text


def test_variable_that_nothing_sets_is_not_blamed_on_the_sandbox(checkout, sandbox):
    checkout.commit({"conftest.py": "import os\nos.environ['SHOP_TOKEN']", **PROJECT})
    text = finding(checkout.heldout("doctor"), "Tests")[1]
    assert yaml.safe_load(advised(text)) == {"environment": {"variables": {"SHOP_TOKEN": "VALUE"}}}


def test_failing_setup_and_unset_inherited_variable_are_reported(checkout, sandbox):
    checkout.commit({**PROJECT, ".heldout.yml": "environment: {setup: echo no disk; exit 7, inherit: [SHOP_TOKEN]}"})
    ran = checkout.heldout("doctor")
    assert [finding(ran, subject)[0] for subject in ("Variables", "Setup", "Tests")] == [
        "warning",
        "problem",
        "skipped",
    ]
    assert "no disk" in finding(ran, "Setup")[1]


def test_install_that_leaves_a_workspaces_members_out_is_found_and_inits_own_is_sound(checkout, sandbox):
    member = {"packages/api/pyproject.toml": MEMBER, "packages/api/src/api/__init__.py": "import six"}
    checkout.commit({"pyproject.toml": WORKSPACE, "test_it.py": "def test_it(): pass", **member})
    checkout.heldout("init")
    assert finding(checkout.heldout("doctor", env=WITH_UV), "Install")[0] == "ok"
    for file in checkout.path.glob(".github/workflows/*"):
        file.write_text(file.read_text().replace(" --all-packages", ""))
    level, text = finding(checkout.heldout("doctor", env=WITH_UV), "Install")
    assert (level, "Cannot import api" in text, "Try: uv sync --all-packages" in text) == ("warning", True, True)


@pytest.mark.parametrize(
    ("install", "said"),
    [("uv --version", "installs no pytest"), ("uv pip install pytest", "No module named 'six'"), ("uv x", "exit code")],
)
def test_install_after_which_the_tests_cannot_run_is_a_problem(checkout, sandbox, install, said):
    workflow = f"jobs: {{check: {{steps: [{{uses: acme/heldout@v1, with: {{install: {install}}}}}]}}}}"
    checkout.commit({"test_it.py": "import six\ndef test_it(): pass", ".github/workflows/heldout.yml": workflow})
    level, text = finding(checkout.heldout("doctor", env=WITH_UV | {"CI": "true"}), "Install")
    assert (level, said in text) == ("problem", True), text


def test_default_install_is_the_actions():
    assert yaml.safe_load((TOP / "action.yml").read_text())["inputs"]["install"]["default"] == DEFAULT_INSTALL
