"""The state on the last line of heldout's comment."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from heldout.github.api import MARKER
from heldout.github.ledger import MOST_FAILING, Ledger, Settled
from heldout.github.state import MOST_SURVIVORS, Pushes, State, join_comment, split_comment
from heldout.hidden.sealed.keys import Key, Keys
from heldout.model.reasons import ReasonCode, Verdict
from heldout.report.comment import MAX_BYTES
from support.sets import KEYS

LEDGER = Ledger(7).asked("a" * 40, "q", pushed_by_another=False).evaluated("b" * 64, {"test_a.py::test_a"})


def stored(ledger, keys=KEYS):
    return split_comment(join_comment("text\n", State().with_ledger(ledger, keys)))[1]


def fullest():
    ledger = Ledger(10**9, 10**6, 10**6, "a" * 64, "q" * 32, 10**6)
    for number in range(100):
        ledger = ledger.evaluated(f"{number:016}", {f"case {n}" for n in range(MOST_FAILING)})
    return replace(ledger, settled=Settled(tuple(ReasonCode), "€" * 140, "b" * 64, "c" * 32))


def test_a_comment_in_format_1_still_opens():
    fixture = json.loads((Path(__file__).parent / "fixtures/comment_1.json").read_text())
    text, state = split_comment(fixture["comment"])
    ledger = state.ledger(7, Keys((Key(fixture["throwaway key"]),)))
    assert (text, state.pushes) == ("text\n", Pushes("a" * 40, ("00000002",), ("00000001",)))
    assert (ledger.left(10), ledger.evaluations_of("b" * 64), ledger.settled.verdict) == (11, 1, Verdict.REFUSED)
    assert (ledger.may_fail("test_a.py::test_a"), ledger.may_fail("test_a.py::test_b")) == (True, False)


def test_the_emptiest_and_the_fullest_ledger_are_sealed_to_one_size():
    assert abs(len(stored(Ledger(7)).sealed) - len(stored(fullest()).sealed)) < 256  # age pads its header at random
    assert stored(fullest()).ledger(10**9, KEYS) == fullest()


def test_the_largest_state_fits_beside_the_largest_text():
    ids = tuple(f"{number:08x}" for number in range(MOST_SURVIVORS))
    state = State(Pushes("a" * 64, ids, ids)).with_ledger(fullest(), Keys((Key.generate(), Key.generate())))
    assert len(MARKER + join_comment("x" * MAX_BYTES, state)) <= 65_536


def test_with_more_failures_than_fit_every_case_counts_as_failing():
    assert LEDGER.evaluated("b" * 64, {str(number) for number in range(MOST_FAILING + 1)}).may_fail("any other")


def test_a_ledger_opens_only_on_its_own_pull_request_and_with_its_key():
    state = stored(replace(LEDGER, granted=99))
    assert state.ledger(7, Keys((Key.generate(), *KEYS.held))).granted == 99
    assert state.ledger(8, KEYS) == Ledger(8)
    assert state.ledger(7, Keys((Key.generate(),))) == state.ledger(7, None) == Ledger(7)


def test_state_that_is_quoted_in_the_text_is_not_read():
    planted = join_comment("", State().with_ledger(replace(LEDGER, granted=99), KEYS))
    text, state = split_comment(join_comment(planted, stored(LEDGER)))
    assert (text, state.ledger(7, KEYS)) == (planted, LEDGER)


@pytest.mark.parametrize("payload", ["", "!!!:!!!", "e30=", "W10=:", "e30=:AAAA", "é:é"])
def test_damaged_state_counts_as_none(payload):
    text, state = split_comment(f"text\n<!-- heldout-state 1 {payload} -->")
    assert (text, state.ledger(7, KEYS)) == ("text", Ledger(7))
