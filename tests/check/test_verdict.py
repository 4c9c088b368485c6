from fractions import Fraction

import pytest

from heldout.check.findings import Findings
from heldout.config.gate import GateConfig
from heldout.model.guard import GuardResult, RuleChange
from heldout.model.hidden import HiddenSummary
from heldout.model.mutants import Mutant, MutantStatus, MutationDetail, Position, SetAside
from heldout.model.reasons import Reason, ReasonCode, Verdict
from heldout.model.score import Score
from heldout.verdict import decide, gap_between, gate_reasons, hidden_reasons, warns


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
        (Score(0, 0), Score(0, 10), False),
        (Score(10, 10), None, False),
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
        (GateConfig(gap=0), [], None, []),
        (GateConfig(gap=0, mutation_score=1), mutants(survived=1), Fraction(1), ["gap", "mutation_score"]),
        (GateConfig(mutation_score=0.8), mutants(killed=3, timeout=1, survived=1, ignored=5), None, []),
        (GateConfig(mutation_score=0.8), mutants(killed=3, no_coverage=1), None, ["mutation_score"]),
        (GateConfig(mutation_score=0.8), [], None, []),
        (GateConfig(mutation_score=0.8), mutants(not_run=2), None, ["not_measured"]),
        (GateConfig(mutation_score=0.8), mutants(error=1, ignored=1), None, ["not_measured"]),
        (GateConfig(mutation_score=0.8), mutants(ignored=1), None, []),
    ],
)
def test_gates_refuse_only_past_the_limit_that_was_typed(gate, found, gap, codes):
    assert [reason.code for reason in gate_reasons(gate, found, gap)] == codes


def test_figures_in_a_refusal_are_rounded_away_from_the_limit():
    gate = GateConfig(gap=0.333, mutation_score=0.667)
    assert [reason.message for reason in gate_reasons(gate, mutants(killed=2, survived=1), Fraction(1, 3))] == [
        "The public score is 0.334 above the hidden score, and `gate.gap` allows 0.333.",
        "The tests catch 2 of 3 mutants (66.6%), and `gate.mutation_score` asks for 66.7%.",
    ]


@pytest.mark.parametrize(
    ("broken", "unfixed", "base", "said"),
    [
        (0, 0, Score(5, 9), {}),
        (1, 0, Score(5, 9), {"hidden_regression": "1 hidden case passes on the base and fails here."}),
        (2, 0, None, {"hidden_regression": "2 hidden cases fail here. The base could not be run"}),
        (
            0,
            1,
            Score(5, 9),
            {"hidden_unfixed": "1 hidden case tied to an issue that this change claims to close still fails."},
        ),
        (
            2,
            2,
            Score(5, 9),
            {
                "hidden_regression": "2 hidden cases pass on the base and fail here.",
                "hidden_unfixed": "2 hidden cases tied to an issue that this change claims to close still fail.",
            },
        ),
    ],
)
def test_only_broken_and_unfixed_cases_refuse(broken, unfixed, base, said):
    summary = HiddenSummary(Score(3, 9), base, fixed=0, kept=3, broken=broken, still_failing=4, unfixed=unfixed)
    reasons = hidden_reasons(summary)
    assert [reason.code for reason in reasons] == list(said)
    assert all(reason.message.startswith(said[reason.code]) for reason in reasons)


@pytest.mark.parametrize(("change", "codes"), [("untouched", ["gap"]), ("routine", []), ("amendment", [])])
def test_gap_past_its_limit_does_not_block_the_amendment_that_would_raise_it(change, codes):
    findings = Findings(
        public=Score(1, 1),
        guard=GuardResult(RuleChange(change), ""),
        hidden=HiddenSummary(Score(1, 2), Score(1, 2), fixed=0, kept=1, broken=0, still_failing=1),
    )
    report = findings.report(None, "", GateConfig(gap=0.2))
    assert ([reason.code for reason in report.reasons], report.gap_warning) == (codes, True)


def test_gap_is_shown_as_it_is_where_it_needs_no_rounding():
    assert "is 0.9 above" in gate_reasons(GateConfig(gap=0), [], Fraction(9, 10))[0].message


@pytest.mark.parametrize(
    ("found", "detail", "codes"),
    [
        (mutants(killed=1, not_run=999), {}, ["not_measured"]),
        (mutants(killed=8, not_run=1, error=1), {}, []),
        (mutants(killed=7, not_run=1, survived=2), {}, ["not_measured"]),
        (mutants(killed=6, error=1, survived=3), {}, ["mutation_score"]),
        (mutants(survived=1, not_run=999), {}, ["not_measured"]),
        (mutants(killed=8), {"set_aside": (SetAside("a.py", "a new pragma", 2),)}, []),
        (mutants(killed=7), {"set_aside": (SetAside("a.py", "a new pragma", 2),)}, ["mutation_score"]),
        (mutants(killed=8), {"uncompared": 2}, []),
        (mutants(killed=7), {"uncompared": 2}, ["not_measured"]),
        (mutants(survived=9), {"shard": (1, 2)}, []),
    ],
)
def test_gate_decides_only_where_no_unjudged_mutant_could_change_that(found, detail, codes):
    reasons = gate_reasons(GateConfig(mutation_score=0.8), found, None, MutationDetail(**detail))
    assert [reason.code for reason in reasons] == codes


def test_gate_that_cannot_decide_says_how_to_finish():
    (reason,) = gate_reasons(GateConfig(mutation_score=0.8), mutants(killed=1, not_run=999), None)
    assert "999 mutants got no verdict" in reason.message
    assert "raise `mutation.budget`" in reason.message
