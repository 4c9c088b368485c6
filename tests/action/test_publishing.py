"""What ends up on the pull request, in the summary and in the outputs."""

import json
from pathlib import Path

import pytest

from heldout.errors import ExitCode, UsageError
from support.fake_model import FakeModel

BROKEN = {"shop.py": "broken = 1\n"}


def fail_with(error):
    def raise_it():
        raise error

    return raise_it


@pytest.mark.parametrize("name", ["pull_request", "pull_request_target"])
def test_a_pass_is_published_everywhere(site, fake, name):
    pull = site.open()
    ran = site.run(name, {"action": "opened", "pull_request": {"head": {"sha": pull.head}}})
    assert (ran.code, ran.outputs["verdict"]) == (ExitCode.PASSED, "passed")
    assert fake.states(pull.head) == ["pending", "success"]
    assert fake.statuses[pull.head][-1] == {
        "state": "success",
        "context": "heldout",
        "description": "Passed: public 40/40, hidden 10/10.",
        "target_url": f"{site.url}/actions/runs/77",
    }
    assert ran.summary.startswith("### ✅ heldout: passed")
    assert ran.summary.strip() in site.comment(pull)
    assert json.loads(Path(ran.outputs["report"]).read_text())["commits"]["head"] == pull.head
    assert Path(ran.outputs["reports"], "report-1.html").exists()


@pytest.mark.parametrize(("fail_on_refusal", "code"), [(True, ExitCode.REFUSED), (False, ExitCode.PASSED)])
def test_a_refusal_fails_the_status_and_by_choice_the_job(site, fail_on_refusal, code):
    pull = site.open(BROKEN)
    ran = site.ring(pull, fail_on_refusal=fail_on_refusal)
    assert (ran.code, ran.outputs["verdict"], site.status(pull)) == (code, "refused", "failure")


def test_the_rules_come_from_the_tip_of_the_base(site):
    pull = site.open()
    site.move("main", tip := site.commit("main", {"other.py": ""}))
    site.ring(pull)
    assert site.checker.requests[0].base == tip


def test_a_crash_is_an_error_that_quotes_nothing(site, fake, capsys):
    pull = site.open()
    secret = "test_" + "secret"
    site.checker.meanwhile = [fail_with(KeyError(secret))]
    ran = site.ring(pull, fail_on_refusal=False)
    assert (ran.code, fake.states(pull.head)) == (ExitCode.NOT_MEASURED, ["pending", "error"])
    assert "failed unexpectedly (KeyError)" in site.comment(pull)
    assert secret not in site.comment(pull) + ran.summary + capsys.readouterr().out


def test_an_error_reaches_the_author_but_commands_no_runner(site, capsys):
    pull = site.open()
    site.checker.meanwhile = [fail_with(UsageError("Unknown key.\n::add-mask::x\n  ::stop-commands::y ##[error]z"))]
    assert (site.ring(pull).code, site.status(pull)) == (ExitCode.USAGE, "error")
    assert "Unknown key." in site.comment(pull)
    log = capsys.readouterr().out
    assert "add-mask" in log
    assert "##[" not in log
    assert not any(line.strip().startswith("::") for line in log.splitlines())


def test_a_commit_that_cannot_be_fetched_is_an_error(site, fake):
    pull = fake.add_pull("1" * 40)
    assert (site.ring(pull).code, site.status(pull)) == (ExitCode.NOT_MEASURED, "error")
    assert "`git fetch` failed" in site.comment(pull)


def test_with_a_read_only_token_the_job_and_its_summary_give_the_verdict(site, fake, capsys):
    pull = site.open(BROKEN)
    fake.read_only = True
    ran = site.ring(pull, by="maintainer", fail_on_refusal=False)  # which costs no evaluation
    assert (ran.code, pull.comments, fake.statuses) == (ExitCode.REFUSED, [], {})
    assert "heldout: refused" in ran.summary
    assert "::warning::Could not set the status" in capsys.readouterr().out


def test_the_status_is_true_when_the_comment_cannot_be_written(site, fake):
    pull = site.open(BROKEN)
    fake.fail("create_comment", 502, times=99)
    site.ring(pull, by="maintainer")  # which costs no evaluation
    assert (pull.comments, site.status(pull)) == ([], "failure")


@pytest.mark.parametrize("files", [BROKEN, {"shop.py": "price = 1\n"}], ids=["refused", "passed"])
def test_a_hidden_result_whose_charge_cannot_be_written_is_published_nowhere(site, fake, files, capsys):
    pull = site.open(files)
    fake.fail("create_comment", 502, times=99)
    ran = site.ring(pull)
    assert (ran.code, ran.outputs["verdict"], site.status(pull)) == (ExitCode.NOT_MEASURED, "error", "error")
    report = json.loads(Path(ran.outputs["report"]).read_text())
    assert (report["hidden"], report["hidden_detail"], report["gap"]) == (None, None, None)
    published = ran.summary + capsys.readouterr().out + repr(fake.statuses)
    assert "withheld" in published
    assert "hidden_regression" not in published
    assert "Hidden cases" not in published


def test_a_pass_on_an_unlisted_base_earns_no_status(site, fake):
    site.move("lax", site.commit("main", {".heldout.yml": "hidden:\n  bases: [lax]\n"}))
    site.ring(site.open(base="lax"))
    assert fake.statuses == {}


def test_a_base_that_the_default_branch_lists_gets_a_status(empty_site):
    site = empty_site.start({".heldout.yml": "hidden:\n  bases: [release/*]\n"})
    site.move("release/2", "main")
    pull = site.open(base="release/2")
    site.ring(pull)
    assert site.status(pull) == "success"


@pytest.mark.parametrize("lax_first", [True, False])
def test_of_two_pull_requests_at_one_commit_the_worse_sets_the_status(empty_site, fake, lax_first):
    site = empty_site.start({".heldout.yml": "hidden:\n  bases: [lax]\n"})
    site.move("lax", site.commit("main", cases={"test_limits.py": None}, reason="No limits here."))
    head = site.commit("lax", {"shop.py": "price = 1\n"})
    pulls = {base: fake.add_pull(head, base=base) for base in sorted(["lax", "main"], reverse=not lax_first)}
    site.ring(pulls["lax"])
    assert "heldout: passed" in site.comment(pulls["lax"])
    assert fake.states(head) == ["pending", "failure"]


@pytest.mark.parametrize("base", ["main", "unlisted"])
def test_the_verifier_is_asked_only_on_a_listed_base_and_changes_no_status(empty_site, fake, base):
    with FakeModel() as model:
        site = empty_site.start({".heldout.yml": f"verifier:\n  url: {model.url}\n  model: tiny\n"})
        site.move("unlisted", "main")
        site.ring(pull := site.open(BROKEN, base=base, body="Round half to even."))
    listed = base == "main"
    assert any("Round half to even." in prompt for prompt in model.prompts) == bool(model.requests) == listed
    assert ("of 1, in the opinion of `tiny` |" in site.comment(pull)) == listed
    assert fake.states(pull.head) == (["pending", "failure"] if listed else [])


def test_a_run_for_a_commit_that_is_no_longer_the_head_does_nothing(site, fake):
    pull = site.open()
    ran = site.run("pull_request", {"action": "synchronize", "pull_request": {"head": {"sha": "1" * 40}}})
    assert (ran.code, ran.outputs, fake.statuses, pull.comments) == (0, dict.fromkeys(ran.outputs, ""), {}, [])


def test_the_token_is_not_left_in_the_fetched_repository(site):
    found = []

    def search():
        files = [file for file in site.checker.requests[0].repo.top.rglob("*") if file.is_file()]
        found.extend(
            (file.name, b"Authorization" in file.read_bytes() or b"dummy-token" in file.read_bytes()) for file in files
        )

    site.checker.meanwhile = [search]
    site.ring(site.open())
    assert ("config", False) in found
    assert not any(holds for _, holds in found)
    assert not site.checker.requests[0].repo.top.exists()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ([], "GITHUB_EVENT_NAME is not set"),
        (["--directory", "../other"], "Give a path within the repository"),
        (["--pytest-args", "-k 'slow"], "No closing quotation"),
    ],
)
def test_wrong_use_of_the_command_is_explained(checkout, options, said):
    ran = checkout.heldout("action", *options)
    assert ran.code == ExitCode.USAGE
    assert said in ran.err
