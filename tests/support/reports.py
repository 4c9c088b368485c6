"""Reports made up for the renderers."""

from dataclasses import replace

from heldout.model.change import Commits
from heldout.model.comparison import ChangedFunction, Comparison, Difference, NewTests, Shift
from heldout.model.guard import GuardResult, RuleChange
from heldout.model.hidden import FailingCategory, FailureKind, HiddenSummary
from heldout.model.mutants import Mutant, MutantStatus, MutationDetail, Position, WeakArea, Weakness
from heldout.model.reasons import Reason, ReasonCode, Verdict
from heldout.model.report import Report
from heldout.model.score import Score


def survivor(line=12, **changes):
    made = Mutant(
        id=f"{line:08x}",
        path="src/shop/refund.py",
        function="refund",
        operator="comparison",
        start=Position(line, 15),
        end=Position(line, 16),
        original=">",
        replacement=">=",
        status=MutantStatus.SURVIVED,
        before="    if amount > price:",
        after="    if amount >= price:",
    )
    return replace(made, **changes)


def weak_area(**changes):
    return replace(WeakArea("src/shop/refund.py", "refund", 10, Weakness.PARTLY_RUN, 1, 3, (14,), ()), **changes)


def difference(**changes):
    start = "from shop.refund import refund\n\n\ndef test_refund():\n"
    made = Difference(
        path="src/shop/refund.py",
        function="refund",
        line=12,
        call="from shop.refund import refund\nrefund(500, 'JPY')",
        base="500",
        head="raises KeyError",
        kind=Shift.RAISES,
        explained=False,
        test_of_base=f"{start}    assert refund(500, 'JPY') == 500\n",
        test_of_head=f"import pytest\n{start}    with pytest.raises(KeyError):\n        refund(500, 'JPY')\n",
    )
    return replace(made, **changes)


def comparison(**changes):
    functions = (
        ChangedFunction("src/shop/refund.py", "refund", 412, unreached=(14, 15)),
        ChangedFunction("src/shop/ledger.py", "Ledger.save", 0, "does I/O"),
        ChangedFunction("src/shop/ledger.py", "Ledger.load", 0, "does I/O"),
    )
    return replace(Comparison(functions=functions, inputs=412, new_tests=NewTests(3, 2)), **changes)


def passed_report(**changes):
    made = Report(
        verdict=Verdict.PASSED,
        public=Score(40, 40),
        hidden=Score(10, 10),
        gap=0.0,
        mutants=(survivor(status=MutantStatus.KILLED),),
        mutation_detail=MutationDetail(),
        hidden_detail=HiddenSummary(Score(10, 10), Score(9, 10), 1, 9, 0, 0, base_gap=0.1),
        guard=GuardResult(RuleChange.UNTOUCHED, "The rules are untouched."),
        commits=Commits("b" * 40, "b" * 40, "a" * 40),
    )
    return replace(made, **changes)


def refused_report(**changes):
    failing = (
        FailingCategory("rounding", 2, ('See "Rounding" in docs/money.md.',), 2),
        FailingCategory(None, 1, (), 1),
    )
    kinds = {FailureKind.WRONG_ANSWER: 2, FailureKind.RAISED: 1}
    made = passed_report(
        verdict=Verdict.REFUSED,
        reasons=(Reason(ReasonCode.HIDDEN_REGRESSION, "3 hidden cases pass on the base and fail here."),),
        hidden=Score(7, 10),
        gap=0.3,
        gap_warning=True,
        mutants=(survivor(11, status=MutantStatus.KILLED), survivor(), survivor(14, status=MutantStatus.NO_COVERAGE)),
        weak_areas=(weak_area(),),
        hidden_detail=HiddenSummary(
            Score(7, 10), Score(10, 10), 0, 7, 3, 0, failing=failing, base_gap=0.0, kinds=kinds
        ),
    )
    return replace(made, **changes)
