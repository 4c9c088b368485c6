"""`heldout mutate` and `heldout merge`, as a user runs them."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import time

import pytest

from support.processes import running_with

LIB = """\
def checked(x):
    return x + 2


def unchecked(x):
    return x + 2


def partly_run(x):
    if x:
        x = -x
    return x


def never_run(x):
    y = abs(x)
    return y
"""
TESTS = """\
from shop.lib import *

def test_all():
    assert (checked(3), partly_run(1)) == (5, -1)
    unchecked(3)
"""
LIMIT_TEST = "from shop.lib import LIMIT\n\ndef test_limit():\n    assert LIMIT == 3\n"


@pytest.fixture
def shop(checkout):
    checkout.commit({"src/shop/__init__.py": "", "src/shop/lib.py": LIB, "tests/test_lib.py": TESTS})
    return checkout


def test_weak_areas_tell_unrun_from_unchecked(shop):
    ran = shop.heldout("mutate", report=True)
    assert (ran.code, ran.report["verdict"], ran.report["hidden"], ran.report["gap"]) == (0, "passed", None, None)
    areas = [
        (a["function"], a["weakness"], a["survivors"], a["uncovered_lines"], a["uncovered_branches"])
        for a in ran.report["weak_areas"]
    ]
    assert areas == [
        ("never_run", "not_run", 0, [16, 17], []),
        ("unchecked", "unchecked", 3, [], []),
        ("partly_run", "partly_run", 1, [], [[10, 12]]),
    ]
    assert "unchecked: tests run this and check nothing" in ran.out
    assert "+ return None" in ran.out
    assert shop.git("status", "--porcelain", "--ignored") == ""


def test_base_follows_a_rename_from_the_merge_base_and_sees_uncommitted_work(shop):
    alias = "import importlib, sys\nsys.modules['shop.lib'] = importlib.import_module('shop.my lïb')\n"
    shop.branch()
    shop.git("mv", "src/shop/lib.py", "src/shop/my lïb.py")
    shop.commit({"src/shop/__init__.py": alias})
    shop.git("checkout", "-q", "main")
    shop.commit({"src/shop/lib.py": LIB.replace("-x", "0 - x")})
    shop.git("checkout", "-q", "pr")
    shop.write({"src/shop/my lïb.py": LIB.replace("x + 2", "2 + x", 1)})
    mutants = shop.heldout("mutate", "src/shop/my lïb.py", "--base", "main", report=True).report["mutants"]
    assert {(m["path"], m["start"]["line"], m["status"]) for m in mutants} == {("src/shop/my lïb.py", 2, "killed")}


def test_merged_shards_are_one_runs_report_and_are_gated_together(shop, tmp_path):
    shop.commit({".heldout.yml": "gate:\n  mutation_score: 0.9\n"})
    whole = shop.heldout("mutate", "--no-cache", report=True)
    files = [tmp_path / f"{number}.json" for number in (1, 2)]
    for number, file in enumerate(files, 1):
        assert shop.heldout("mutate", "--no-cache", "--shard", f"{number}/2", "--json", file).code == 0
    merged = shop.heldout("merge", *reversed(files), report=True)
    assert (merged.code, merged.reasons, merged.report) == (1, ["mutation_score"], whole.report)

    other = json.loads(files[1].read_text())
    other["mutation_detail"]["scope"] = "another"
    (tmp_path / "other.json").write_text(json.dumps(other))
    (tmp_path / "cut.json").write_text(files[1].read_text()[:200])
    for second, message in [
        ([], "Missing shard 2/2"),
        (files[:1], "both shard 1/2"),
        ([tmp_path / "other.json"], "different runs"),
        ([tmp_path / "cut.json"], "not a whole heldout report"),
    ]:
        refused = shop.heldout("merge", files[0], *second, report=True)
        assert (refused.code, refused.report) == (2, None)
        assert message in refused.err


def test_spent_budget_is_reported_and_not_remembered(shop):
    ran = shop.heldout("mutate", "--budget", "0.000001", report=True)
    assert {(m["status"], m["reason"]) for m in ran.report["mutants"]} == {
        ("not_run", "the time budget was spent"),
        ("no_coverage", None),
    }
    assert "not run in the time budget" in ran.out
    assert "not_run" not in {m["status"] for m in shop.heldout("mutate", report=True).report["mutants"]}


@pytest.mark.parametrize(
    ("files", "arguments", "code", "message"),
    [
        ({}, ["missing.py"], 2, "missing.py does not exist"),
        ({}, ["tests"], 2, "no Python to mutate in tests"),
        ({}, ["--base", "nowhere"], 2, "no branch, tag or commit `nowhere`"),
        ({}, ["--shard", "3/2"], 2, "is not K/N"),
        ({}, ["--python", "no-such-python"], 2, "is not a program"),
        (
            {".heldout.yml": "mutation:\n  budgt: 5\n"},
            [],
            2,
            "line 2: `mutation.budgt`: unknown key. Did you mean `budget`?",
        ),
        ({"src/shop/new.py": "def f(:\n"}, [], 3, "src/shop/new.py, line 1: this does not parse"),
        ({"tests/test_lib.py": None}, [], 3, "pytest found no tests"),
        ({"tests/test_lib.py": "import absent\n"}, [], 3, "No module named 'absent'"),
        ({"tests/conftest.py": "raise RuntimeError('broken fixture file')\n"}, [], 3, "broken fixture file"),
        ({}, ["--", "--no-such-option"], 3, "unrecognized arguments: --no-such-option"),
    ],
)
def test_bad_input_gets_one_message_and_no_pass(shop, files, arguments, code, message):
    shop.write(files)
    ran = shop.heldout("mutate", *arguments)
    assert (ran.code, ran.out) == (code, "")
    assert message in ran.err


def test_missing_pytest_is_named(shop, make_environment):
    ran = shop.heldout("mutate", "--python", make_environment() / "bin/python")
    assert ran.code == 3
    assert "has no pytest" in ran.err


def test_test_that_hangs_by_itself_is_a_failing_test(shop):
    shop.write(
        {
            "tests/test_hang.py": "import time\ndef test_hang(): time.sleep(1000)\n",
            ".heldout.yml": "mutation:\n  test_timeout: 3\n",
        }
    )
    report = shop.heldout("mutate", "src/shop/__init__.py", report=True).report
    assert (report["public"], report["mutation_detail"]["failing_tests"]) == (
        {"passed": 1, "total": 2},
        ["tests/test_hang.py::test_hang"],
    )


def test_progress_shows_in_a_terminal(shop):
    ours, theirs = pty.openpty()
    env = {**os.environ, **shop.env, "TERM": "xterm"}
    process = subprocess.Popen(
        [sys.executable, "-m", "heldout", "mutate"], cwd=shop.path, env=env, stdout=theirs, stderr=theirs
    )
    os.close(theirs)
    shown = b""
    while b"Verdict" not in shown:
        shown += os.read(ours, 1 << 16)
    assert process.wait() == 0
    os.close(ours)
    assert b"Running mutants" in shown


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("number", "bubblewrap"), [(signal.SIGTERM, True), (signal.SIGKILL, True), (signal.SIGKILL, False)]
)
def test_a_killed_run_leaves_no_process_and_keeps_what_it_finished(checkout, tmp_path, number, bubblewrap):
    log, gate = tmp_path / "log", tmp_path / "gate"
    test = f"""
        import os, subprocess, lib

        def test():
            with open({str(log)!r}, "a") as log:
                print(lib.first(), lib.second(), file=log)
            if lib.second() == 21 and not os.path.exists({str(gate)!r}):
                subprocess.Popen(["/bin/sleep", "1000"], start_new_session=True).wait()
            assert lib.first() == 10
        """
    checkout.commit({"lib.py": "def first():\n    return 10\ndef second():\n    return 20\n", "test_lib.py": test})
    (tmp_path / "tmp").mkdir()
    checkout.env |= {
        "KILLED_RUN": str(tmp_path),
        "TMPDIR": str(tmp_path / "tmp"),
        **({} if bubblewrap else {"PATH": "/nowhere"}),
    }
    words = ["mutate", "--jobs", "1", "--no-sandbox"]  # the log lies outside the project
    command = [sys.executable, "-m", "heldout", *words]
    process = subprocess.Popen(command, cwd=checkout.path, env={**os.environ, **checkout.env})
    wait_until(lambda: log.exists() and "10 21" in log.read_text())
    process.send_signal(number)
    assert process.wait() in (128 + number, -number)
    wait_until(lambda: not running_with(f"KILLED_RUN={tmp_path}"))
    assert checkout.git("status", "--porcelain", "--ignored") == ""
    assert number == signal.SIGKILL or not any((tmp_path / "tmp").iterdir())

    log.unlink()
    gate.touch()
    report = checkout.heldout(*words, report=True).report
    assert [mutant["status"] for mutant in report["mutants"]] == ["killed", "survived"]
    assert "11 20" not in log.read_text()


def test_beside_a_token_the_code_runs_in_the_sandbox(shop, sandbox, tmp_path):
    (tmp_path / "private").touch()
    shop.write(
        {"tests/test_reach.py": f"import os\ndef test(): assert os.path.exists({str(tmp_path / 'private')!r})\n"}
    )
    runs = [
        shop.heldout("mutate", "src/shop/__init__.py", *options, env={"GITHUB_TOKEN": "dummy"}, report=True)
        for options in ([], ["--no-sandbox"])
    ]
    assert [ran.report["public"]["passed"] for ran in runs] == [1, 2]


@pytest.mark.parametrize("note", ["[1]", '{"test": 99, "outcome": "passed"}', '{"test": 0}', '{"at_import": [1]}'])
def test_tests_that_forge_the_workers_answers_get_an_error(shop, note):
    forge = f"""
        def test(tmp_path_factory):
            with open(tmp_path_factory.getbasetemp().parents[1] / "journal", "a") as journal:
                print({note!r}, file=journal)
        """
    shop.write({"tests/test_forge.py": forge})
    ran = shop.heldout("mutate", "src/shop/__init__.py")
    assert (ran.code, ran.err) == (3, "heldout: The test process sent an answer that makes no sense.\n")


@pytest.mark.parametrize(
    ("words", "env"), [(["--verbose", "mutate"], {}), (["mutate", "--verbose"], {}), (["mutate"], {"RUNNER_DEBUG": 1})]
)
def test_debug_log_has_each_stage(shop, words, env):
    shop.commit({"src/shop/lib.py": "LIMIT = 1 + 2\n", "tests/test_lib.py": LIMIT_TEST})
    log = shop.heldout(*words, env=env).err
    for stage in ("Public tests", "Making mutants", "Running mutants"):
        assert len(re.findall(rf"(?m)^heldout +[\d.]+ s  {stage}: took [\d.]+ s$", log)) == 1
    assert "0 of 4 mutants need no run" in log


def test_nothing_is_logged_unasked(shop):
    assert shop.heldout("mutate").err == ""


def test_show_names_the_killing_test_also_from_the_cache(shop):
    for _ in range(2):
        mutants = shop.heldout("mutate", report=True).report["mutants"]
        killed = next(mutant for mutant in mutants if mutant["status"] == "killed")
        assert "killer" not in killed
        assert "Killed by: tests/test_lib.py::test_all\n" in shop.heldout("show", killed["id"]).out
