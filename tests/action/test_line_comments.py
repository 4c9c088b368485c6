"""Survivors on their lines of the diff, and from one push to the next."""

import pytest

from heldout.model.mutants import MutantStatus
from support.reports import survivor

LINES = "price = 0\n" + "".join(f"line_{number} = 1\n" for number in range(2, 40))


def survivors(*lines, shift=0, **changes):
    return tuple(
        survivor(line + shift, **{"id": f"{line:08x}", "path": "shop.py", "before": f"line_{line} = 1", **changes})
        for line in lines
    )


@pytest.fixture
def pull(site):
    return site.open({"shop.py": LINES})


def marked(pull):
    return [comment["line"] for comment in pull.line_comments]


def test_only_lines_of_the_diff_are_marked_and_in_one_review(site, pull):
    site.checker.mutants = survivors(1, 2, 3)
    site.ring(pull)
    assert (marked(pull), len(pull.reviews), pull.reviews[0]["commit_id"]) == ([2, 3], 1, pull.head)
    assert "Add a test in which the two sides of `>` are equal" in pull.line_comments[0]["body"]


def test_a_line_is_marked_once_even_if_it_moves_or_another_of_its_mutants_survives(site, pull):
    site.checker.mutants = survivors(2, 3)
    site.ring(pull)
    site.checker.mutants = survivors(2, 4, shift=1) + survivors(3, shift=1, id="another")
    site.push(pull, {"shop.py": "\n" + LINES})
    assert marked(pull) == [2, 3, 5]


def test_marks_are_capped_for_a_commit_and_for_the_pull_request(site, pull):
    site.checker.mutants = survivors(*range(2, 30))
    site.ring(pull, line_comments=2)
    site.ring(pull, line_comments=2, env={"GITHUB_RUN_ATTEMPT": "2"})
    assert len(marked(pull)) == 2
    for _ in range(3):
        site.push(pull, line_comments=2)
    assert (len(marked(pull)), len(pull.reviews)) == (6, 3)


def test_marks_can_be_turned_off(site, pull):
    site.checker.mutants = survivors(2)
    site.ring(pull, line_comments=0)
    assert pull.reviews == []


@pytest.mark.parametrize(("status", "after", "lines"), [(502, True, [2]), (422, False, [])])
def test_a_review_that_goes_wrong_is_not_doubled_and_spoils_no_status(site, fake, pull, status, after, lines):
    site.checker.mutants = survivors(2)
    fake.fail("create_review", status, after=after)
    site.ring(pull)
    assert (marked(pull), site.status(pull)) == (lines, "success")


def test_the_comment_compares_with_the_last_push_even_when_run_again(site, pull):
    site.checker.mutants = survivors(2, 3, 4, 5)
    site.ring(pull)
    assert "Since the last push" not in site.comment(pull)
    site.checker.mutants = (
        *survivors(2, 6),
        *survivors(3, status=MutantStatus.KILLED),
        *survivors(4, status=MutantStatus.NOT_RUN),
    )
    since = "new survivors: 1 (`00000006`); gone: 2 (`00000003`, `00000005`)."
    site.push(pull)
    assert since in site.comment(pull)
    site.ring(pull, env={"GITHUB_RUN_ATTEMPT": "2"})
    assert since in site.comment(pull)
    assert site.comment(pull).count("**New survivor.**") == 1
