"""Approvals, amendments, claims, and what happens when the rules change."""

import pytest

from heldout.errors import ExitCode
from support.hosted import banning

BROKEN = {"shop.py": "broken = 1\n"}
BAN_FROZEN = {"cases": {"test_limits.py": banning("frozen")}, "reason": "docs/limits.md now allows it."}


def review(site, pull):
    return site.ring(pull, "pull_request_review", by="maintainer")


def merge(site, commit):
    before = site.checkout.git("rev-parse", "main")
    site.move("main", commit)
    return site.run("push", {"ref": "refs/heads/main", "before": before})


def test_an_approval_and_its_dismissal_update_an_amendment_with_no_push(site, fake):
    site.ring(pull := site.open(**BAN_FROZEN))
    assert site.status(pull) == "failure"
    approval = fake.add_review(pull, "maintainer")
    review(site, pull)
    assert site.status(pull) == "success"
    approval["state"] = "DISMISSED"
    review(site, pull)
    assert site.status(pull) == "failure"
    assert "9 hidden evaluations left" in site.comment(pull)


def test_own_fixtures_pass_only_while_a_maintainer_approves_the_commit(site, fake):
    site.ring(pull := site.open({"shop.py": "price = 1\n", "conftest.py": "# New.\n"}))
    assert site.status(pull) == "failure"
    approval = fake.add_review(pull, "maintainer")
    review(site, pull)
    assert site.status(pull) == "success"
    approval["state"] = "DISMISSED"
    review(site, pull)
    assert site.status(pull) == "failure"


def test_an_approval_that_is_dismissed_during_the_check_does_not_count(site, fake):
    approval = fake.add_review(pull := site.open(**BAN_FROZEN), "maintainer")
    site.checker.meanwhile = [lambda: approval.update(state="DISMISSED")]
    site.ring(pull)
    assert fake.states(pull.head) == ["pending", "failure"]


@pytest.mark.parametrize(("files", "state"), [(None, "success"), (BROKEN, "failure")])
def test_a_review_of_ordinary_code_updates_one_row_and_runs_nothing(site, fake, files, state):
    site.ring(pull := site.open(files))
    before = site.comment(pull)
    fake.add_review(pull, "maintainer")
    site.move("main", site.commit("main", {"other.py": ""}))
    review(site, pull)
    assert (len(site.checker.requests), fake.states(pull.head)) == (1, ["pending", state, state])
    assert site.comment(pull) == before.replace("is not approved", "is approved by `maintainer`") != before


def test_an_edit_that_claims_an_issue_has_the_pull_request_checked_again(site):
    site.ring(pull := site.open())
    pull.head = site.commit(pull.head, message="Round half to even\n\nCloses #7")
    site.ring(pull)
    pull.body = "Fixes #42."
    site.ring(pull)
    assert [request.closes for request in site.checker.requests] == [set(), {7}, {7, 42}]


def test_a_pass_on_a_listed_base_does_not_survive_a_move_to_another(empty_site):
    site = empty_site.start({".heldout.yml": "hidden:\n  bases: [lax]\n"})
    site.move("lax", site.commit("main", **BAN_FROZEN))
    pull = site.fake.add_pull(site.commit("main", BROKEN), base="lax")
    site.ring(pull)
    pull.base = "main"
    site.ring(pull)
    assert site.fake.states(pull.head) == ["pending", "success", "pending", "failure"]


def test_an_amendment_names_whose_verdict_it_changes_and_merging_it_changes_them(site, fake):
    freed, caught, same = (site.open(files) for files in (BROKEN, {"shop.py": "frozen = 1\n"}, None))
    for pull in (freed, caught, same):
        site.ring(pull)
    unchecked, amendment = site.open(), site.open(**BAN_FROZEN)
    site.ring(amendment)
    named = f"[`#1`]({site.url}/pull/1) (would pass), [`#2`]({site.url}/pull/2) (would be refused).\n"
    assert f"{named}1 open pull request could not be tried." in site.comment(amendment)

    amendment.state, pending = "closed", []
    pulls = (freed, caught, same, unchecked)
    site.checker.meanwhile = [lambda: pending.extend(map(site.status, pulls))]
    assert merge(site, amendment.head).code == ExitCode.PASSED
    assert pending == ["pending"] * 4
    assert list(map(site.status, pulls)) == ["success", "failure", "success", "success"]
    assert all("9 hidden evaluations left" in site.comment(pull) for pull in pulls)


def test_a_policy_that_no_key_signed_is_tried_on_no_other_pull_request(site):
    site.ring(site.open())
    site.ring(amendment := site.open({".heldout.yml": "hidden:\n  timeout: 0.001\n"}))
    assert "1 open pull request could not be tried" in site.comment(amendment)


def test_a_push_that_leaves_the_rules_alone_checks_nothing(site, fake):
    site.open()
    merge(site, site.commit("main", {"shop.py": "price = 9\n", ".heldout.yml": "mutation:\n  budget: 5\n"}))
    assert fake.statuses == {}


def test_a_pass_under_rules_that_changed_during_the_check_is_not_published(site, fake):
    pull = site.open({"shop.py": "frozen = 1\n"})
    stricter = site.commit("main", **BAN_FROZEN)
    site.checker.meanwhile = [lambda: site.move("main", stricter)]
    site.ring(pull)
    assert fake.states(pull.head) == ["pending", "failure"]


def test_an_unlisted_base_gets_a_comment_but_neither_the_key_nor_a_status(site, fake):
    site.move("stack", "main")
    ran = site.ring(pull := site.open(base="stack"), fail_on_refusal=False)
    assert (ran.code, fake.statuses) == (ExitCode.PASSED, {})
    assert "HELDOUT_KEY" not in site.checker.requests[0].env
    assert "gets no status" in site.comment(pull)
    assert "### heldout: mutation results only\n" in site.comment(pull)


def test_only_the_submodules_of_a_listed_base_are_trusted(site):
    site.move("stack", site.commit("main", {".gitmodules": '[submodule "lib"]\nurl = ../private\n'}))
    for base in ("stack", "main"):
        site.ring(site.open(base=base), env={"HELDOUT_SUBMODULE_TOKEN": "for-submodules"})
    access = [request.repo.access for request in site.checker.requests]
    assert [(each.trusted, each.token) for each in access] == [
        (site.checkout.git("rev-parse", "main"), "for-submodules")
    ] * 2


@pytest.mark.parametrize("author", ["stranger", "dependabot[bot]"])
def test_forks_and_dependabot_get_their_hidden_run_in_the_guarded_set_up(site, author):
    site.ring(pull := site.open(BROKEN, author=author))
    assert (site.status(pull), "hidden_regression" in site.comment(pull)) == ("failure", True)


def test_an_apps_token_finds_its_own_comment_and_ledger(site, fake):
    fake.login = "heldout-app[bot]"
    site.ring(pull := site.open())
    site.push(pull)
    assert "8 hidden evaluations left" in site.comment(pull)
