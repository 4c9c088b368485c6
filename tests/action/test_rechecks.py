"""Many open pull requests when the rules change, and those whose workflows await approval."""

import re

import pytest

from heldout.errors import ExitCode, MeasureError
from support.hosted import banning

WAY_OUT = "run the heldout workflow for it"


def stricter(site):
    return site.commit("main", cases={"test_limits.py": banning("frozen")}, reason="docs/limits.md forbids it.")


def change_rules(site):
    before = site.checkout.git("rev-parse", "main")
    site.move("main", stricter(site))
    return site.run("push", {"ref": "refs/heads/main", "before": before})


def by_hand(site, pull):
    return site.run("workflow_dispatch", {"inputs": {"pull-request": pull.number}, "sender": {"login": "maintainer"}})


def described(site, pull):
    return site.fake.statuses[pull.head][-1]["description"]


def test_of_200_pull_requests_none_keeps_its_pass_and_an_apps_hour_is_kept_to(site, fake):
    fake.login = "heldout-app[bot]"
    tree = site.commit("main", {"shop.py": "frozen = 1\n"}) + "^{tree}"
    pulls = [fake.add_pull(site.checkout.git("commit-tree", tree, "-p", "main", "-m", n)) for n in range(200)]
    fake.statuses = {pull.head: [{"state": "success"}] for pull in pulls}
    site.checker.meanwhile = [lambda: site.wait(25 * 60)] * 200
    ran = change_rules(site)
    assert (ran.code, site.status(pulls[0])) == (ExitCode.PASSED, "failure")
    assert 25 * 60 + 200 * 60 / 80 < site.seconds < 3600  # no more than 80 writes a minute
    assert all(site.status(pull) == "pending" and WAY_OUT in described(site, pull) for pull in pulls[1:])
    assert re.search(r"for n in ([\d ]+);", ran.summary)[1].split() == [str(n) for n in range(2, 201)]

    site.ring(pulls[150])  # as an edit of its description does
    assert site.status(pulls[150]) == "failure"


def test_a_jobs_own_token_outlasts_the_hour_but_leaves_requests_for_other_jobs(site, fake):
    pulls = [site.open() for _ in range(3)]
    fake.requests_left = 1000
    site.checker.meanwhile = [lambda: site.wait(3600), lambda: setattr(fake, "requests_left", 250)]
    change_rules(site)
    assert list(map(site.status, pulls)) == ["success", "success", "pending"]


def test_withdrawing_the_passes_waits_out_the_hourly_limit(site, fake):
    pull = site.open()
    fake.fail("create_status", 429, "Slow down", {"Retry-After": "1800"})
    change_rules(site)
    assert (site.seconds, fake.states(pull.head)) == (1800, ["pending", "pending", "success"])


def test_a_status_that_cannot_be_withdrawn_fails_the_job_but_stops_no_other(site, fake):
    site.open()
    other = site.open()
    fake.fail("create_status", 422, "This commit has reached the maximum number of statuses")
    fake.fail("list_commit_runs", 422)
    with pytest.raises(MeasureError, match=r"may still stand on 1\."):
        change_rules(site)
    assert site.status(other) == "success"


def test_a_pull_request_that_is_closed_before_its_turn_is_not_run(site):
    site.open()
    second = site.open()
    site.checker.meanwhile = [lambda: setattr(second, "state", "closed")]
    change_rules(site)
    assert len(site.checker.requests) == 1


def test_a_pass_that_is_set_just_after_the_rules_changed_withdraws_itself(site, fake):
    pull, rules, create = site.open(), stricter(site), fake.create_status

    def create_status(commit, **status):
        if status["state"] == "success":
            site.move("main", rules)
        return create(commit, **status)

    fake.create_status = create_status
    site.ring(pull)
    assert (fake.states(pull.head), WAY_OUT in described(site, pull)) == (["pending", "success", "pending"], True)


def test_no_event_runs_a_pull_request_whose_workflows_await_approval(site, fake):
    pull = site.open(fork=True)
    fake.commit_runs[pull.head] = ["action_required", "startup_failure"]
    target = {"action": "opened", "pull_request": {"head": {"sha": pull.head}}}
    quiet = [site.ring(pull, conclusion=end) for end in ("action_required", "startup_failure", None)]
    quiet.append(change_rules(site))
    asked = [by_hand(site, pull), site.ring(pull, "pull_request_review"), site.run("pull_request_target", target)]
    assert ({ran.code for ran in quiet}, {ran.code for ran in asked}) == ({ExitCode.PASSED}, {ExitCode.NOT_MEASURED})
    assert (site.checker.requests, set(fake.states(pull.head))) == ([], {"pending"})
    assert "await a maintainer's approval" in described(site, pull)

    site.ring(pull)  # the approved run has ended
    assert site.status(pull) == "success"


def test_new_rules_run_only_what_is_known_to_be_approved(site, fake):
    approved, expired, no_runs, held_branch = (site.open(fork=fork) for fork in (True, True, True, False))
    fake.commit_runs = {approved.head: ["success"], expired.head: ["failure"], held_branch.head: ["action_required"]}
    change_rules(site)
    assert [request.head for request in site.checker.requests] == [approved.head]
    by_hand(site, no_runs)
    assert site.status(no_runs) == "success"


def test_a_token_that_cannot_read_runs_goes_by_what_has_run_before(site, fake):
    fake.commit_runs = None
    site.ring(known := site.open(fork=True))
    site.ring(pushed_since := site.open(fork=True))
    pushed_since.head = site.commit(pushed_since.head)
    branch = site.open()
    change_rules(site)
    assert list(map(site.status, (known, pushed_since, branch))) == ["success", "pending", "pending"]
    assert (by_hand(site, pushed_since).code, by_hand(site, branch).code) == (ExitCode.NOT_MEASURED, ExitCode.PASSED)
    assert "`actions: read`" in described(site, pushed_since)
