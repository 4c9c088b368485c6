"""A verdict is published as soon as it is known, and charged for once."""

from dataclasses import replace

import pytest

from heldout.errors import MeasureError
from heldout.github.state import split_comment
from heldout.model.report import TO_COME, Signal
from support.hosted import CASES, QuickCheck, banning
from support.sets import KEYS

BROKEN = {"shop.py": "broken = 1\n"}


class Announcing(QuickCheck):
    """Tells of its outcome early. What is in `before` and `after` happens around that."""

    before = after = staticmethod(lambda: None)
    decides = True

    def __call__(self, request):
        outcome = super().__call__(request)
        self.before()
        so_far = replace(outcome, report=replace(outcome.report, not_run={Signal.MUTANTS: TO_COME}))
        request.publish(so_far)
        if self.decides:
            request.publish(replace(so_far, is_decided=True))
        self.after()
        return outcome


@pytest.fixture
def checker(site):
    site.checker = Announcing()
    return site.checker


def ledger(site, pull):
    return split_comment(site.comment(pull))[1].ledger(pull.number, KEYS)


def test_the_status_and_the_charge_come_before_the_end_and_are_not_repeated(site, checker):
    pull, seen = site.open(BROKEN), []
    checker.after = lambda: seen.append((site.status(pull), ledger(site, pull).spent))
    assert site.ring(pull).code == 1
    assert (seen, site.fake.states(pull.head)) == ([("failure", 1)], ["pending", "failure"])
    assert (ledger(site, pull).spent, list(ledger(site, pull).evaluations.values())) == (1, [1])


@pytest.mark.parametrize(("change", "status"), [(BROKEN, "failure"), (None, "success")])
def test_trouble_afterwards_leaves_the_verdict_and_its_charge_and_is_named(site, checker, change, status):
    def fail():
        raise MeasureError("The runner is full.")

    pull, checker.after = site.open(change), fail
    site.ring(pull)
    assert (site.status(pull), ledger(site, pull).spent) == (status, 1)
    assert "The runner is full." in site.comment(pull) and "still to come" not in site.comment(pull)
    assert ("Because of" in site.comment(pull)) == bool(change)


def test_a_pass_is_published_with_no_mark_before_the_advice_and_charged_for_once(site, checker):
    pull, seen = site.open(BROKEN), []
    site.ring(pull)
    checker.after = lambda: seen.append((site.status(pull), site.comment(pull)))
    site.push(pull, {"shop.py": "price = 2\n"})
    ((status, early),) = seen
    assert (status, "✅" in early, "advice still to come" in early) == ("success", False, True)
    assert (site.status(pull), "✅" in site.comment(pull), ledger(site, pull).spent) == ("success", True, 2)


def test_an_early_pass_waits_for_another_pull_request_at_the_same_commit(site, checker):
    pull, seen = site.open(), []
    site.fake.add_pull(pull.head)
    checker.after = lambda: seen.append(site.status(pull))
    site.ring(pull)
    assert (seen, site.status(pull)) == (["pending", "pending"], "success")


def test_an_early_pass_is_withdrawn_when_the_rules_change_during_the_advice(site, checker):
    def ban_it():
        checker.after = lambda: None
        site.move("main", site.commit("main", cases={**CASES, "test_more.py": banning("price")}))

    pull, checker.after = site.open(), ban_it
    site.ring(pull)
    assert site.fake.states(pull.head) == ["pending", "success", "pending", "failure"]


def test_a_commit_that_was_replaced_meanwhile_gets_no_result(site, checker):
    pull = site.open(BROKEN)
    checked = pull.head
    checker.before = lambda: setattr(pull, "head", site.commit(checked, {"shop.py": "price = 2\n"}))
    site.ring(pull)
    assert ("failure" in site.fake.states(checked), pull.comments) == (False, [])


def test_a_refusal_that_was_told_early_fails_the_job_only_if_asked(site, checker):
    assert site.ring(site.open(BROKEN), fail_on_refusal=False).code == 0


def test_cases_that_refuse_nothing_are_charged_for_even_if_a_push_cuts_the_check_off(site, checker):
    checker.decides = False
    pull, seen = site.open(BROKEN), []
    site.ring(pull)
    shown = split_comment(site.comment(pull))[0]

    def push_again():
        seen.append((site.status(pull), split_comment(site.comment(pull))[0]))
        pull.head = site.commit(pull.head, {"shop.py": "price = 3\n"})

    checker.after = push_again
    site.push(pull, {"shop.py": "price = 2\n"})
    assert (seen, ledger(site, pull).spent) == ([("pending", shown)], 2)
    checker.after = lambda: None
    site.ring(pull)
    assert (site.status(pull), ledger(site, pull).spent, sum(ledger(site, pull).evaluations.values())) == (
        "success",
        3,
        3,
    )
