from dataclasses import replace

import pytest

from heldout.config import parse_config
from heldout.config.verifier import Weights
from heldout.errors import UsageError
from heldout.model.score import Score
from heldout.model.verifier import Opinion
from heldout.report.comment import render_comment
from heldout.verifier.scorecard import scorecard
from support.rendering import Page
from support.reports import passed_report, refused_report


def rows(card):
    return {row.part: row.result for row in card.rows}


def test_each_part_earns_its_share():
    card = scorecard(refused_report(opinion=Opinion("judge", 0.5, ())), Weights())
    assert rows(card) == {"hidden": "28 of 40", "public": "20 of 20", "mutants": "8.3 of 25", "opinion": "7.5 of 15"}
    assert (card.headline, card.rescaled) == ("63.8 of 100", False)


def test_without_an_opinion_the_rest_are_rescaled_and_the_card_says_so():
    card = scorecard(refused_report(), Weights())
    assert card.total == pytest.approx((28 + 20 + 25 / 3) / 0.85)
    assert "opinion" not in rows(card)
    assert "66.2 of 100, rescaled with no model opinion" in Page(render_comment(refused_report(scorecard=card))).text


@pytest.mark.parametrize(
    ("missing", "name"),
    [
        ({"hidden": None}, "hidden cases"),
        ({"public": Score(0, 0)}, "public tests"),
        ({"mutants": ()}, "mutants"),
    ],
)
def test_a_missing_measurement_leaves_no_total_and_the_opinion_gains_nothing(missing, name):
    card = scorecard(passed_report(opinion=Opinion("judge", 1, ()), **missing), Weights())
    assert (card.total, card.headline) == (None, f"no total, with no result for {name}")
    assert rows(card)["opinion"] == "15 of 15"


def test_a_part_with_no_weight_is_not_missed():
    card = scorecard(passed_report(hidden=None), Weights(hidden=0, public=50, mutants=50, opinion=0))
    assert (card.headline, list(rows(card))) == ("100 of 100", ["public", "mutants"])


def test_only_a_perfect_card_shows_100():
    assert scorecard(passed_report(), Weights()).total == 100
    assert scorecard(replace(passed_report(), public=Score(99_999, 100_000)), Weights()).headline.startswith("99.9 ")


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("weights: {opinion: 16, hidden: 39}", "opinion.*15"),
        ("weights: {hidden: 0}", "add up to 60"),
        ("url: http://models.example.invalid/v1", "must use https"),
        ("url: https://me:pw@models.example.invalid", "must not hold credentials"),
        ("url: localhost:8080", "should be an address"),
        ("url: 'https://[oops'", "not a URL"),
        ("criteria: {}", "criteria"),
        ("repeats: 0", "repeats"),
    ],
)
def test_a_wrong_setting_is_named(setting, complaint):
    with pytest.raises(UsageError, match=f"line [12]: `verifier.*{complaint}"):
        parse_config(f"verifier:\n  {setting}\n".encode())
