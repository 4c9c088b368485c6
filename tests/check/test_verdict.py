from fractions import Fraction

import pytest

from heldout.config.gate import GateConfig
from heldout.model.mutants import Mutant, MutantStatus, Position
from heldout.model.reasons import Reason, ReasonCode, Verdict
from heldout.model.score import Score
from heldout.verdict import decide, gap_between, gate_reasons, warns


def mutants(**counts):
    at = Position(1, 1)
    return [Mutant("", "", "", "", at, at, "", "", MutantStatus(name)) for name, n in counts.items() for _ in range(n)]


@pytest.mark.parametrize(
    ("codes", "verdict"),
    [
        ([], Verdict.PASSED),
        (["hidden_not_run"], Verdict.ERROR),
        (["not_measured"], Verdict.ERROR),
        (["not_measured", "hidden_edit"], Verdict.REFUSED),
        (["budget_spent"], Verdict.REFUSED),
    ],
)
def test_refusal_outranks_an_error_and_an_error_is_no_pass(codes, verdict):
    assert decide(Reason(ReasonCode(code), "") for code in codes) is verdict


@pytest.mark.parametrize(
    ("public", "hidden", "warning"),
    [
        (Score(10, 10), Score(8, 10), False),
        (Score(9, 10), Score(7, 10), False),  # 0.9 - 0.7 is above 0.2 in floating point
        (Score(10, 10), Score(799, 1000), True),
        (Score(1, 10), Score(10, 10), False),
        (Score(10, 10), Score(0, 0), False),
        (None, Score(0, 10), False),
    ],
)
def test_gap_warns_strictly_above_a_fifth(public, hidden, warning):
    assert warns(gap_between(public, hidden)) is warning


@pytest.mark.parametrize(
    ("gate", "found", "gap", "codes"),
    [
        (GateConfig(), mutants(survived=3), Fraction(1), []),
        (GateConfig(gap=0.3), [], Fraction(3, 10), []),
        (GateConfig(gap=0.3), [], Fraction(31, 100), ["gap"]),
        (GateConfig(gap=0), [], Fraction(1, 100), ["gap"]),
        (GateConfig(mutation_score=0.8), mutants(killed=3, timeout=1, survived=1, ignored=5), None, []),
        (GateConfig(mutation_score=0.8), mutants(killed=3, no_coverage=1), None, ["mutation_score"]),
        (GateConfig(mutation_score=0.8), [], None, []),
        (GateConfig(mutation_score=0.8), mutants(not_run=2), None, ["not_measured"]),
    ],
)
def test_gates_refuse_only_past_the_limit_that_was_typed(gate, found, gap, codes):
    assert [reason.code for reason in gate_reasons(gate, found, gap)] == codes
