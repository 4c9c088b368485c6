"""Merge queues."""

import pytest

from support.hosted import banning


def enqueue(site, *pulls):
    """Build the queue's branches as GitHub does, and return the run that the last entry sets off."""
    head = site.checkout.git("rev-parse", "main")
    for pull in pulls:
        branch = f"gh-readonly-queue/main/pr-{pull.number}-{head}"
        site.checkout.git("checkout", "-q", "--detach", head)
        site.checkout.git("merge", "--squash", pull.head)
        site.move(branch, head := site.checkout.commit())
    return {"event": "merge_group", "head_sha": head, "head_branch": branch}


def states(site, run):
    site.summary = site.run("workflow_run", {"workflow_run": run}).summary
    return site.fake.states(run["head_sha"])


@pytest.fixture
def amendment(site):
    return site.open(cases={"test_limits.py": banning("frozen")}, reason="docs/limits.md changed.")


def test_only_a_merge_group_is_checked_as_queued(site):
    pull = site.open()
    site.ring(pull)
    states(site, enqueue(site, pull))
    assert [request.queued for request in site.checker.requests] == [False, True]


def test_an_approved_amendment_and_code_pass_in_one_group(site, fake, amendment):
    fake.add_review(amendment, "maintainer")
    code = site.open(body="Closes #5")
    assert states(site, enqueue(site, amendment, code)) == ["pending", "success"]
    assert site.checker.requests[0].closes == {5}
    assert amendment.comments == code.comments == []


def test_an_unapproved_amendment_ahead_refuses_the_entry_behind_it(site, amendment):
    assert states(site, enqueue(site, amendment, site.open())) == ["pending", "failure"]
    assert "Pull request 1: " in site.summary


def test_code_must_pass_the_cases_that_are_added_ahead_of_it(site):
    addition = site.open(cases={"test_more.py": banning("frozen")})
    assert states(site, enqueue(site, addition, site.open({"shop.py": "frozen = 1\n"}))) == ["pending", "failure"]


def test_a_regression_ahead_refuses_the_whole_group(site):
    run = enqueue(site, site.open({"shop.py": "broken = 1\n"}), site.open({"other.py": ""}))
    site.run(
        "merge_group", {"merge_group": {"head_ref": f"refs/heads/{run['head_branch']}", "head_sha": run["head_sha"]}}
    )
    assert site.fake.states(run["head_sha"]) == ["pending", "failure"]


def test_a_change_of_rules_that_no_queued_pull_request_accounts_for_is_an_error(site, amendment):
    run = enqueue(site, amendment, site.open())
    site.checkout.git("branch", "-D", f"gh-readonly-queue/main/pr-1-{site.checkout.git('rev-parse', 'main')}")
    assert states(site, run) == ["pending", "error"]


@pytest.mark.parametrize(("clears", "state"), [(False, "success"), (True, "failure")])
def test_routine_change_that_clears_a_failure_is_an_amendment_in_the_queue_too(site, clears, state):
    site.checker.clears_failures = clears
    assert states(site, enqueue(site, site.open(cases={"test_more.py": banning("frozen")}))) == ["pending", state]


def test_only_the_repositorys_own_branches_get_credentials_alone_or_queued(site, fake):
    own, fork, behind = (site.open({f"{name}.py": ""}, fork=name == "fork") for name in ("own", "fork", "behind"))
    site.ring(own)
    site.ring(fork)
    states(site, enqueue(site, own))
    states(site, run := enqueue(site, fork, behind))
    site.checkout.git("branch", "-D", f"gh-readonly-queue/main/pr-2-{site.checkout.git('rev-parse', 'main')}")
    states(site, run)
    assert [request.with_credentials for request in site.checker.requests] == [True, False, True, False, False]
