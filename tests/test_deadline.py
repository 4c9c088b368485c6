import math

from heldout.deadline import NEVER, Deadline


def test_a_step_gets_no_more_than_is_left():
    whole = Deadline.after(10_000)
    assert 2_000 < whole.share(0.25).left <= 2_500
    assert (whole.within(20_000), whole.within(5).left <= 5) == (whole, True)


def test_one_that_has_passed_leaves_nothing_and_no_deadline_leaves_all():
    past = Deadline.after(-1)
    assert (past.is_over, past.left, past.share(0.5).is_over) == (True, 0, True)
    assert (NEVER.is_over, NEVER.share(0.5).left) == (False, math.inf)
