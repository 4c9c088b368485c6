"""What a coding agent sees of a verdict, and the pull requests that agents make."""

import pytest

from heldout.action.context import Result
from heldout.config.hidden import HiddenConfig
from heldout.github.api import Api
from heldout.github.state import split_comment
from heldout.hidden.guard.approval import approvers
from support.reports import refused_report
from support.sets import KEYS

BROKEN = {"shop.py": "broken = 1\n"}


def spent(site, pull):
    return split_comment(site.comment(pull))[1].ledger(pull.number, KEYS).spent


def test_the_log_has_the_comment(site, capsys):
    site.ring(pull := site.open(BROKEN))
    assert split_comment(site.comment(pull))[0].partition("\n")[2] in capsys.readouterr().out


def test_the_status_names_the_failing_category():
    assert Result.of(refused_report()).description.startswith("Failing: rounding. 3 hidden cases")


@pytest.mark.parametrize(("files", "code"), [(BROKEN, 1), (None, 0)])
def test_a_run_of_the_pull_requests_own_waits_for_the_verdict_and_shows_it(site, capsys, files, code):
    pull = site.open(files)
    site.wait = lambda seconds: (site.ring(pull), capsys.readouterr())
    event = {"action": "opened", "pull_request": {"number": pull.number, "head": {"sha": pull.head}}}
    assert site.run("pull_request", event, awaits_verdict=True).code == code
    assert ("heldout: refused" in capsys.readouterr().out, len(site.checker.requests)) == (bool(code), 1)


def test_a_merge_that_is_the_base_or_was_graded_costs_nothing(site):
    pull = site.fake.add_pull(site.commit("main", {}))
    site.ring(pull)
    assert (spent(site, pull), site.status(pull)) == (0, "success")
    site.push(pull, BROKEN)
    site.push(pull, {"shop.py": "price = 7\n"})
    site.push(pull, {})
    site.push(pull, BROKEN)
    assert (spent(site, pull), site.status(pull)) == (2, "failure")
    pull.body = "Fixes #1"  # which a free commit does not make free
    site.ring(pull)
    assert spent(site, pull) == 3


@pytest.mark.parametrize("stack", ["main", "elsewhere"])
def test_a_stacked_pull_request_is_judged_against_the_stacks_base_if_that_is_listed(site, fake, stack):
    below = site.commit("main", {"other.py": "a = 1\n"})
    for name, commit in {"below": below, "elsewhere": site.commit("main", {"more.py": "a = 1\n"})}.items():
        site.move(name, commit)
    site.ring(pull := site.open(BROKEN, base="below", stack=stack))
    [request] = site.checker.requests
    assert (request.base != below, "HELDOUT_KEY" in request.env) == (True, stack == "main")
    assert fake.states(pull.head)[-1:] == ["failure"] * (stack == "main")


def test_whoever_asked_copilot_is_no_independent_approver(fake):
    pull = fake.add_pull("a" * 40, author="Copilot")
    pull.timeline += ({"event": "copilot_work_started", "actor": {"login": who}} for who in ("ann", "bo"))
    for who in ("ann", "bo"):
        fake.roles[who] = "admin"
        fake.add_review(pull, who)
    api = Api(fake.url, "o/r", "token")
    assert approvers(api.review(api.pull(1)), pull.head, HiddenConfig()) == {"bo"}
