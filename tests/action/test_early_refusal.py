"""A refusal is published as soon as it is known, and charged for once."""

import pytest

from heldout.errors import MeasureError
from heldout.github.state import split_comment
from support.hosted import QuickCheck
from support.sets import KEYS

BROKEN = {"shop.py": "broken = 1\n"}


class Announcing(QuickCheck):
    """Tells of its outcome early. What is in `before` and `after` happens around that."""

    before = after = staticmethod(lambda: None)

    def __call__(self, request):
        outcome = super().__call__(request)
        self.before()
        request.on_judged(outcome)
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


def test_a_job_that_breaks_off_afterwards_has_still_charged_for_what_it_showed(site, checker):
    def fail():
        raise MeasureError("The runner is full.")

    pull, checker.after = site.open(BROKEN), fail
    site.ring(pull)
    assert (site.status(pull), ledger(site, pull).spent) == ("error", 1)


def test_a_commit_that_was_replaced_meanwhile_gets_no_result(site, checker):
    pull = site.open(BROKEN)
    checked = pull.head
    checker.before = lambda: setattr(pull, "head", site.commit(checked, {"shop.py": "price = 2\n"}))
    site.ring(pull)
    assert ("failure" in site.fake.states(checked), pull.comments) == (False, [])


def test_a_refusal_that_was_told_early_fails_the_job_only_if_asked(site, checker):
    assert site.ring(site.open(BROKEN), fail_on_refusal=False).code == 0


def test_a_pass_shows_only_at_the_end_and_is_charged_for_even_if_a_push_cuts_it_off(site, checker):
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
