"""The limit on hidden evaluations, and the ledger that counts them."""

from pathlib import Path

import pytest

from heldout.errors import RefusedError, UsageError
from heldout.github.ledger import FREE_EDITS
from heldout.github.state import split_comment
from heldout.hidden.sealed.versions import read_lock
from support.hosted import FAILING_CASE
from support.sets import KEYS, open_editor


@pytest.fixture
def site(empty_site):
    return empty_site.start({".heldout.yml": "hidden:\n  evaluations: 2\n  maintainers: [trusted]\n"})


@pytest.fixture
def pull(site):
    """Has used one of its two evaluations."""
    made = site.open()
    site.ring(made)
    return made


def ledger(site, pull):
    return split_comment(site.comment(pull))[1].ledger(pull.number, KEYS)


def dispatch(site, pull, by, evaluations="", **options):
    inputs = {"pull-request": str(pull.number), "evaluations": evaluations}
    return site.run("workflow_dispatch", {"inputs": inputs, "sender": {"login": by}}, **options)


def test_ten_evaluations_are_the_default(empty_site):
    site = empty_site.start()
    site.ring(pull := site.open())
    assert "9 hidden evaluations left" in site.comment(pull)


def test_a_spent_budget_refuses_until_a_maintainer_grants_more(site, pull):
    assert "1 hidden evaluation left" in site.comment(pull)
    site.push(pull)
    assert (site.status(pull), "0 hidden evaluations left" in site.comment(pull)) == ("success", True)
    site.push(pull)
    assert (site.status(pull), "budget_spent" in site.comment(pull)) == ("failure", True)

    # Nothing but a grant gets the unpaid commit its evaluation.
    site.ring(pull, "pull_request_review", by="maintainer")
    site.ring(pull, by="maintainer")
    dispatch(site, pull, "agent")
    assert (site.status(pull), ledger(site, pull).spent) == ("failure", 2)

    dispatch(site, pull, "maintainer", "3")
    assert (site.status(pull), "2 hidden evaluations left" in site.comment(pull)) == ("success", True)


@pytest.mark.parametrize(("pusher", "spent"), [("agent", 2), ("AGENT", 2), ("maintainer", 1), ("second-account", 2)])
def test_a_push_is_free_only_if_another_writer_made_it(site, pull, pusher, spent):
    site.push(pull, by=pusher)
    assert ledger(site, pull).spent == spent


def test_checking_the_same_commit_again_is_free(site, pull):
    site.ring(pull, env={"GITHUB_RUN_ATTEMPT": "2"})
    dispatch(site, pull, "agent")
    assert (len(site.checker.requests), ledger(site, pull).spent) == (3, 1)


def test_editing_the_claims_is_not_an_endless_supply_of_evaluations(site, pull):
    for issue in range(FREE_EDITS + 2):
        assert (site.status(pull), ledger(site, pull).spent) == ("success", 1 if issue <= FREE_EDITS else 2)
        pull.body = f"Fixes #{issue + 1}"
        site.ring(pull)
    assert site.status(pull) == "failure"


def test_a_writer_cannot_grant_and_a_listed_maintainer_can(site, pull):
    with pytest.raises(RefusedError, match="agent cannot grant"):
        dispatch(site, pull, "agent", "5")
    dispatch(site, pull, "maintainer", "5", env={"GITHUB_RUN_ATTEMPT": "2"})
    assert ledger(site, pull).granted == 0
    dispatch(site, pull, "trusted", "5")
    assert ledger(site, pull).granted == 5


def test_a_closed_pull_request_cannot_be_checked_by_hand(site, pull):
    pull.state = "closed"
    with pytest.raises(UsageError, match="is closed"):
        dispatch(site, pull, "maintainer")


def test_a_run_with_no_key_or_that_fails_neither_charges_nor_forgets(site, pull):
    site.push(pull, env={"HELDOUT_KEY": ""})
    site.push(pull, env={"HELDOUT_KEY": "mistyped"})
    site.push(pull, {".heldout.yml": "hidden: ["})
    assert (site.status(pull), ledger(site, pull).spent) == ("error", 1)


def test_a_comment_that_cannot_be_read_is_not_written_over(site, fake, pull):
    before = site.comment(pull)
    fake.fail("list_comments", 502, times=15)
    site.push(pull)
    assert (site.status(pull), site.comment(pull)) == ("error", before)


def test_state_from_another_release_is_an_error_and_is_kept(site, pull):
    pull.comments[0]["body"] = newer = site.comment(pull).replace("heldout-state 1", "heldout-state 2")
    ran = site.push(pull)
    assert (site.status(pull), site.comment(pull)) == ("error", newer)
    assert "format 2, which needs another release" in ran.summary


def test_deleting_the_comment_starts_the_count_again(site, pull):
    pull.comments.clear()
    site.push(pull)
    assert "1 hidden evaluation left" in site.comment(pull)


def test_an_outdated_run_shows_nothing_and_costs_nothing(site, fake, pull):
    before, old = site.comment(pull), site.commit(pull.head, {"shop.py": "broken = 1\n"})
    pull.head, newer = old, site.commit(old)
    site.checker.meanwhile = [lambda: setattr(pull, "head", newer)]
    ran = site.ring(pull)
    assert (ran.code, ran.summary, ran.outputs["reports"], site.comment(pull)) == (0, "", "", before)
    assert fake.states(old) == ["pending", "error"]


def test_the_ledger_holds_what_rotation_needs(site, pull):
    ran = site.push(pull, {"shop.py": "broken = 1\n"})
    found = ledger(site, pull)
    assert (found.may_fail(FAILING_CASE), found.may_fail("test_other.py::test_other")) == (True, False)
    assert found.evaluations_of(read_lock(open_editor(site.checkout).repo, "main").blob) == 2
    assert Path(ran.outputs["reports"], "failures-1.age").read_bytes() == b"sealed"
    assert "secret" not in site.comment(pull)
