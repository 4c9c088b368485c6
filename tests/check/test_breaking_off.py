"""However a run ends, it says why, writes its report, and leaves no case behind."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from heldout.cli import main
from heldout.errors import PrivateError, describe_error
from heldout.temporary import sweep, temporary_folder
from support.needs import program
from support.shop import CODE, PROJECT, RIGHT, TUNED, checked, codes

HONEST = {CODE: RIGHT.replace("n + n", "2 * n")}


@pytest.mark.parametrize("error", [PrivateError("secret"), KeyError("secret"), FileNotFoundError(2, "Gone", "secret")])
def test_error_shows_words_that_may_be_a_cases_only_in_private(error):
    assert "secret" in describe_error(error, public=False)
    assert "secret" not in describe_error(error, public=True)


def test_private_error_is_safe_to_print_by_mistake():
    assert "secret" not in f"{PrivateError('secret')} {PrivateError('secret')!r}"


@pytest.mark.parametrize(
    "files",
    [
        {"secret.yml": "cases: [{name: secret}]"},
        {"test_secret.py": "def secret(:"},
        {"secret.yml": "cases: [{name: a, call: 'a:b', oracle: 'r:b'}]", "r.py": "def b(n: int): return secret"},
    ],
    ids=["data", "pytest", "oracle"],
)
def test_fault_in_a_case_is_named_on_a_laptop_and_not_in_ci(pull, files):
    checkout = pull({}, cases=files)
    assert checkout.heldout("hidden", "open", "../cases").code in (0, 2)
    assert "secret" in checkout.heldout("hidden", "run", "../cases").err
    for command, code in [(("run", "../cases"), 2), (("rotate", "--force"), 3)]:
        ran = checkout.heldout("hidden", *command, env={"CI": "true"})
        assert (ran.code, "secret" in ran.text) == (code, False)


@pytest.mark.parametrize(
    ("command", "breaks"),
    [
        (["check", "--base", "main"], "heldout.check.stages.start_mutation"),
        (["check", "--base", "main"], "heldout.check.pipeline.change_between"),
        (["mutate"], "heldout.mutation.engine.select"),
    ],
)
def test_internal_failure_exits_with_3_and_writes_the_report(pull, command, breaks, monkeypatch, tmp_path):
    checkout, report = pull(HONEST, cases=None), tmp_path / "report.json"
    monkeypatch.setattr(breaks, lambda *arguments: 1 / 0)
    monkeypatch.chdir(checkout.path)
    monkeypatch.setattr(os, "environ", {**os.environ, **checkout.env})
    monkeypatch.setattr(sys, "argv", ["heldout", *command, "--json", str(report)])
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(SystemExit) as stopped:
        main()
    written = json.loads(report.read_text())
    assert (stopped.value.code, written["verdict"]) == (3, "error")
    assert "heldout failed unexpectedly (ZeroDivisionError), at line" in written["reasons"][0]["message"]


def test_internal_failure_in_one_stage_hides_no_regression(pull, monkeypatch):
    monkeypatch.setattr("heldout.check.stages.start_mutation", lambda *arguments: 1 / 0)
    assert codes(checked(pull({CODE: TUNED}))) == ["hidden_regression", "not_measured"]


def test_long_chain_of_branches_and_a_latin_1_name_are_mutated(pull):
    branches = "".join(f"    elif x == {number}:\n        return 0\n" for number in range(400))
    change = {"table.py": f"def f(x):\n    if x:\n        return 0\n{branches}", "caf\udce9.py": "def f(): return 1\n"}
    ran = pull(change, cases=None).heldout("check", "--base", "main", report=True)
    assert (ran.code, {mutant["path"] for mutant in ran.report["mutants"]}) == (0, set(change))


@pytest.mark.parametrize(
    "files",
    [
        {
            "p.py": "def pytest_load_initial_conftests(): raise OSError('SHOP_URL')",
            "pytest.ini": "[pytest]\naddopts=-p p",
        },
        {"conftest.py": "import os\nos.environ['SHOP_URL']"},
        {"conftest.py": "import sys\nsys.exit('Set SHOP_URL')"},
        {"conftest.py": "def pytest_configure(): raise OSError('SHOP_URL')"},
        {"conftest.py": "import pytest\ndef pytest_sessionstart(): pytest.exit('Set SHOP_URL')"},
        {"pytest.ini": "[pytest]\naddopts = --SHOP_URL"},
        {CODE: "import os\nos.environ['SHOP_URL']"},
        {CODE: "import sys\nsys.exit('Set SHOP_URL')"},
    ],
    ids=["plugin", "conftest", "exit", "configure", "session", "option", "import", "exit in an import"],
)
def test_error_that_stops_pytest_before_the_tests_is_shown(checkout, files):
    checkout.commit({**PROJECT, **files})
    ran = checkout.heldout("mutate", CODE)
    assert (ran.code, "SHOP_URL" in ran.err) == (3, True), ran.text


def test_one_worker_serves_a_failing_tests_repeat_and_the_catalogue_at_once(pull):
    """The failing test is run again in a new process, for as long as the mutants take to be made."""
    slow_failure = {"tests/test_bug.py": "import sys, time\ndef test():\n    time.sleep(0.7)\n    assert False\n"}
    many = {f"module_{number}.py": f"LIMIT = {number}\n" + "pass\n" * 300 for number in range(40)}
    checkout = pull({**HONEST, **many}, cases=None, base=slow_failure)
    assert checkout.heldout("mutate", "--base", "main", "--jobs", "1", "--budget", "0.01").code == 0


def test_folder_that_cannot_be_read_is_passed_over(pull):
    checkout = pull({**HONEST, ".gitignore": "volume/\n"})
    (checkout.path / "volume").mkdir(mode=0)
    as_a_user = [program("setpriv"), "--bounding-set", "-dac_override,-dac_read_search"] if not os.getuid() else []
    command = [*as_a_user, sys.executable, "-m", "heldout", "check", "--base", "main"]
    done = subprocess.run(command, cwd=checkout.path, env={**os.environ, **checkout.env}, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_in_ci_mutate_runs_the_code_in_the_sandbox(checkout, sandbox, tmp_path):
    (tmp_path / "outside").touch()
    walls = f"import os\ndef test(): assert not os.path.exists({str(tmp_path / 'outside')!r})\n"
    checkout.commit({**PROJECT, "tests/test_walls.py": walls})
    assert checkout.heldout("mutate", env={"CI": "true"}, report=True).report["public"] == {"passed": 2, "total": 2}


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
def test_plain_cases_go_with_the_terminal_or_with_the_next_run(pull, tmp_path, number):
    checkout, folder = pull({}, cases={"test_slow.py": "import time\ndef test(): time.sleep(25)\n"}), tmp_path / "tmp"
    folder.mkdir()
    checkout.env["TMPDIR"] = str(folder)
    process = subprocess.Popen(
        ["env", "--default-signal=HUP", sys.executable, "-m", "heldout", "check", "--base", "main"],
        cwd=checkout.path,
        env={**os.environ, **checkout.env},
    )
    while not any("test_slow.py" in files for _, _, files in os.walk(folder)):
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(number)
    process.wait()
    assert any(folder.iterdir()) == (number == signal.SIGKILL)
    checkout.heldout("hidden", "list")
    assert list(folder.iterdir()) == []


def test_sweep_leaves_a_folder_that_is_in_use_and_removal_follows_no_link(tmp_path):
    (tmp_path / "kept").mkdir()
    with temporary_folder(str(tmp_path)) as folder:
        handle = os.open(folder, os.O_RDONLY)
        for _ in range(1500):  # deeper than Python's recursion, and than a path may be long
            os.mkdir("deeper", dir_fd=handle)
            outer, handle = handle, os.open("deeper", os.O_RDONLY, dir_fd=handle)
            os.close(outer)
        os.symlink(tmp_path / "kept", "link", dir_fd=handle)
        os.fchmod(handle, 0)
        os.close(handle)
        sweep(str(tmp_path))
        assert folder.exists()
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]
