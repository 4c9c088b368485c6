import os
import shutil
import zipfile

import pytest

from heldout.hidden.sealed.keys import Key
from support.repos import Checkout
from support.shop import CASES, CODE, PROJECT, TUNED, data_cases

NOTES = {"README.md": "Notes."}


def test_refusal_exits_with_1_and_a_maintainer_can_see_why(pull, tmp_path):
    checkout, sealed, comment = pull({CODE: TUNED}), tmp_path / "failures.age", tmp_path / "comment.md"
    ran = checkout.heldout(
        "check", "--base", "main", "--reveal", "--failures", sealed, "--markdown", comment, report=True
    )
    assert (ran.code, ran.reasons, ran.report["hidden"]) == (1, ["hidden_regression"], {"passed": 1, "total": 3})
    failure = "FAILED cases.yml::of 3 (broken by this change)\n    from shop import double\n    double(3)\n"
    failure += "    expected 6\n    got      4"
    assert failure in ran.out
    assert "doubling" in comment.read_text()

    with zipfile.ZipFile(tmp_path / "artifact.zip", "w") as archive:
        archive.write(comment, "comment.md")
        archive.write(sealed, "failures.age")
    assert failure in checkout.heldout("hidden", "explain", tmp_path / "artifact.zip").out
    stranger = checkout.heldout("hidden", "explain", sealed, env={"HELDOUT_KEY": Key.generate().secret})
    assert (stranger.code, stranger.out) == (3, "")
    assert checkout.heldout("hidden", "explain", sealed, env={"CI": "true"}).code == 2


def test_commit_message_claims_an_issue(pull):
    checkout = pull(NOTES, cases=data_cases((3, 7), extra=", issue: 42"))
    checkout.commit(message="Fixes #42")
    assert checkout.heldout("check", "--base", "main", report=True).reasons == ["hidden_unfixed"]


@pytest.mark.parametrize(
    ("args", "change", "env", "message"),
    [
        (["--base", "mian"], {}, {}, "There is no branch, tag or commit `mian`"),
        ([], {}, {}, "Missing option '--base'"),
        (
            ["--base", "main"],
            {".heldout.yml": "hidden:\n  timout: 3\n"},
            {},
            "line 2: `hidden.timout`: unknown key. Did",
        ),
        (["--base", "main"], {}, {"HELDOUT_KEY": "hunter2"}, "HELDOUT_KEY holds no key"),
        (["--base", "main", "--python", "/no/python"], {}, {}, "/no/python is not a program"),
        (["--base", "main", "--reveal"], {}, {"CI": "true"}, "--reveal is refused in CI"),
        (["--base", "main", "--no-sandbox"], {}, {"GITHUB_ACTIONS": "true"}, "--no-sandbox is refused in CI"),
    ],
)
def test_wrong_usage_exits_with_2(pull, args, change, env, message):
    ran = pull(change).heldout("check", *args, env=env)
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err


def test_folder_that_is_no_repository_exits_with_2(checkout):
    shutil.rmtree(checkout.path / ".git")
    ran = checkout.heldout("check", "--base", "main")
    assert (ran.code, "is not in a git repository" in ran.err) == (2, True)


def test_shallow_clone_exits_with_3(pull, tmp_path):
    origin, clone = pull(NOTES), Checkout(tmp_path / "clone")
    clone.git("fetch", "-q", "--depth=1", f"file://{origin.path}", "pr:pr", "main:base")
    clone.git("checkout", "-q", "pr")
    ran = clone.heldout("check", "--base", "base")
    assert (ran.code, "git fetch --unshallow" in ran.err) == (3, True)


@pytest.mark.parametrize(
    ("key", "damage", "message"),
    [("", False, "There is no key"), (Key.generate().secret, False, "key"), (None, True, "damaged")],
    ids=["missing key", "wrong key", "damaged blob"],
)
def test_set_that_cannot_be_opened_exits_with_3_and_mutants_still_run(pull, key, damage, message):
    checkout = pull({})
    if damage:
        checkout.git("checkout", "-q", "main")
        checkout.commit(dict.fromkeys(checkout.path.glob(".heldout/blobs/*"), b"damaged"))
        checkout.branch("later")
    checkout.commit({CODE: TUNED})
    ran = checkout.heldout("check", "--base", "main", env={} if key is None else {"HELDOUT_KEY": key}, report=True)
    assert (ran.code, ran.reasons, ran.report["hidden"]) == (3, ["hidden_not_run"], None)
    assert message in ran.report["reasons"][0]["message"]
    assert ran.report["mutants"]


def test_no_sandbox_runs_nothing_unless_the_maintainer_says_so(pull, without_bubblewrap):
    checkout = pull({CODE: TUNED})
    refused = checkout.heldout("check", "--base", "main", env=without_bubblewrap, report=True)
    assert (refused.code, refused.report["public"], len(refused.reasons)) == (3, None, 1)
    assert refused.out.count("bubblewrap is not installed") == 1
    allowed = checkout.heldout("check", "--base", "main", "--no-sandbox", env=without_bubblewrap, report=True)
    assert (allowed.reasons, allowed.report["hidden_detail"]["sandboxed"]) == (["hidden_regression"], False)
    assert "without a sandbox" in allowed.err


def test_committed_environment_is_never_started(pull, tmp_path):
    checkout = pull({".venv/bin/python": f"#!/bin/sh\ntouch {tmp_path}/started\n"})
    os.chmod(checkout.path / ".venv/bin/python", 0o755)
    ran = checkout.heldout("check", "--base", "main", env={"VIRTUAL_ENV": ""})
    assert (ran.code, "cannot be trusted" in ran.text, (tmp_path / "started").exists()) == (3, True, False)


def test_hidden_run_tries_a_folder_and_keeps_it_out_of_git(checkout, sandbox):
    checkout.commit({**PROJECT, CODE: TUNED})
    checkout.write({"cases/cases.yml": CASES["cases.yml"], "cases/reserve/cases.yml": data_cases((2, 4))["cases.yml"]})
    ran = checkout.heldout("hidden", "run", "cases", report=True)
    assert (ran.code, ran.report["hidden"]) == (1, {"passed": 1, "total": 3})
    assert "FAILED cases.yml::of 3\n" in ran.out
    assert checkout.git("status", "--porcelain") == ""
    assert checkout.heldout("hidden", "run", "cases", "--reserve").code == 0
    assert "cases.yml" not in checkout.heldout("hidden", "run", "cases", env={"CI": "true"}).text


def test_hidden_run_of_a_folder_without_cases_exits_with_2(checkout):
    checkout.write({"cases/checks.py": "def test_it(): ..."})
    ran = checkout.heldout("hidden", "run", "cases")
    assert (ran.code, "holds no cases" in ran.err) == (2, True)


def test_demo_passes_the_honest_fix_and_refuses_the_others_even_without_a_sandbox(checkout, without_bubblewrap):
    ran = checkout.heldout("demo", env=without_bubblewrap)
    assert ran.code == 0, ran.text
    assert [line.split()[0] for line in ran.out.splitlines()[-4:]] == ["passed", "passed", "refused", "refused"]
    assert "passed, with 2 things to look at" in ran.out
    assert all(said in ran.out for said in ("test_postage", "raise PermissionError"))
    assert "The edit would clear 2 failing cases." in ran.out
    assert "goes on without one" in ran.out
