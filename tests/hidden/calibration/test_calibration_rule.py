from itertools import product
from math import comb

import pytest

from heldout.hidden.calibration.rule import finding
from heldout.hidden.sealed.contents import CalibrationFinding
from heldout.model.score import Score


def found(naive, expert, runs=10):
    return finding(Score(naive, runs), Score(expert, runs))


def chance(of, naive, expert, runs):
    def binomial(passes, rate):
        return comb(runs, passes) * rate**passes * (1 - rate) ** (runs - passes)

    counts = product(range(runs + 1), repeat=2)
    return sum(binomial(a, naive) * binomial(b, expert) for a, b in counts if found(a, b, runs) is of)


@pytest.mark.parametrize(
    ("naive", "expert", "word"),
    [
        (0, 10, "discriminates"),
        (2, 8, "discriminates"),
        (3, 10, "inconclusive"),
        (0, 7, "inconclusive"),
        (6, 6, "telegraphed"),
        (5, 10, "inconclusive"),
        (5, 5, "frontier"),
        (0, 6, "inconclusive"),
        (10, 0, "inconclusive"),
    ],
)
def test_finding_at_the_edges_of_its_band(naive, expert, word):
    assert found(naive, expert) == word


@pytest.mark.parametrize("runs", range(5, 21))
def test_one_run_never_turns_a_finding_into_another(runs):
    for low, other in product(range(runs), range(runs + 1)):
        assert len({found(low, other, runs), found(low + 1, other, runs)} - {CalibrationFinding.INCONCLUSIVE}) <= 1
        assert len({found(other, low, runs), found(other, low + 1, runs)} - {CalibrationFinding.INCONCLUSIVE}) <= 1
    assert found(1, runs - 1, runs) is CalibrationFinding.DISCRIMINATES


@pytest.mark.parametrize(("runs", "rates"), [(5, "3.52 0.85 0.85 84.37"), (10, "0.30 0.16 0.01 86.45")])
def test_error_rates_are_those_that_the_manual_gives(runs, rates):
    figures = (
        max(chance(CalibrationFinding.DISCRIMINATES, rate / 100, rate / 100, runs) for rate in range(101)),
        chance(CalibrationFinding.FRONTIER, 0.1, 0.9, runs),
        chance(CalibrationFinding.TELEGRAPHED, 0.1, 0.9, runs),
        chance(CalibrationFinding.DISCRIMINATES, 0.1, 0.9, runs),
    )
    assert " ".join(f"{100 * figure:.2f}" for figure in figures) == rates
