"""From graded cases, which are private, to the counts that may be published."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from heldout.hidden.results import CaseResult, Graded, Kind, Standing, Waiting
from heldout.model.hidden import Delivery, Doubt, FailingCategory, FailureKind, HiddenSummary, WaitingAmendment
from heldout.model.score import Score


def summarise(
    cases: Sequence[Graded],
    waiting: Sequence[Waiting],
    base_problem: str | None,
    without_base: Collection[str],
    foreseen: Collection[str],
) -> HiddenSummary:
    count = Counter(case.standing for case in cases)
    scored = [case for case in cases if case.standing.is_scored]
    oracle = [case for case in scored if case.result.kind is Kind.ORACLE]
    broken_without_base = sum(case.standing is Standing.BROKEN and case.result.id in without_base for case in scored)
    passed_before = count[Standing.KEPT] + count[Standing.BROKEN] - broken_without_base
    failing = [case for case in scored if not case.result.passed]
    to_mend = _to_mend(failing, waiting)
    delivered = [case for each in waiting if each.delivery is Delivery.DELIVERED for case in each.new]
    kinds = Counter(case.result.failure_kind for case in to_mend if case.standing.refuses)
    doubts = Counter(case.doubt for case in cases)
    return HiddenSummary(
        head=_score(scored),
        base=None if base_problem else Score(passed_before, len(scored)),
        fixed=count[Standing.FIXED],
        kept=count[Standing.KEPT],
        broken=count[Standing.BROKEN],
        still_failing=count[Standing.STILL_FAILING] + count[Standing.UNFIXED],
        unsteady=count[Standing.UNSTEADY],
        unfixed=count[Standing.UNFIXED],
        frontier=count[Standing.FRONTIER],
        failing=_categories(to_mend),
        oracle=_score(oracle) if oracle else None,
        base_problem=base_problem,
        unmeasured=count[Standing.UNMEASURED],
        without_base=broken_without_base,
        own_fixtures=len({case.result.id for case in (*scored, *delivered) if _rests_on_own_fixtures(case.result)}),
        kinds={kind: kinds[kind] for kind in FailureKind if kinds[kind]},
        unreached=sum(not case.result.failure_kind.reached_the_code for case in failing),
        amendments=tuple(map(_published, waiting)),
        doubts={doubt: doubts[doubt] for doubt in Doubt if doubts[doubt]},
        disarmed=sum(case.standing is Standing.BROKEN and case.result.disarmed for case in cases),
        foreseen=sum(case.standing is Standing.STILL_FAILING and _is_foreseen(case.result, foreseen) for case in cases),
    )


def _is_foreseen(result: CaseResult, labelled: Collection[str]) -> bool:
    return result.id in labelled or result.unwritten


def _published(amendment: Waiting) -> WaitingAmendment:
    begun = len(amendment.begun) if amendment.delivery is Delivery.WRONG else 0
    return WaitingAmendment(amendment.delivery, _passing(amendment.old), _passing(amendment.new), begun)


def _rests_on_own_fixtures(result: CaseResult) -> bool:
    return result.own_fixtures and (result.passed or result.failure_kind.reached_the_code)


def _to_mend(failing: list[Graded], waiting: Sequence[Waiting]) -> list[Graded]:
    """The failures to tell the author of. One who set out to deliver an amendment is told of its new cases."""
    attempted = list(filter(_is_attempted, waiting))
    new = [case.result for each in attempted for case in each.new if not case.result.passed]
    replaced = {case.result.id for each in attempted for case in (*each.old, *each.new)}
    others = [case for case in failing if case.result.id not in replaced]
    return [*others, *(Graded(Standing.BROKEN, result) for result in new)]


def _is_attempted(amendment: Waiting) -> bool:
    """Whether a change that falls short passes some of the new cases, or has left the old names for the new."""

    def lacks_names(cases: Iterable[Graded]) -> bool:
        return all(not case.result.failure_kind.reached_the_code for case in cases if not case.result.passed)

    if amendment.delivery is not Delivery.NEITHER:
        return False
    renamed = lacks_names(amendment.old) and not lacks_names(amendment.new)
    return renamed or any(case.result.passed for case in amendment.new)


def _passing(cases: Sequence[Graded]) -> Score:
    return Score(sum(case.result.passed for case in cases), len(cases))


def _score(cases: list[Graded]) -> Score:
    return Score(sum(case.standing.passes for case in cases), len(cases))


def _categories(failures: Iterable[Graded]) -> tuple[FailingCategory, ...]:
    """Count failures by category. Those that refuse come first; beyond that, the order tells nothing of the files."""
    by_category = defaultdict(list)
    for failure in failures:
        by_category[failure.result.label.category].append(failure)

    def hints(cases: list[Graded]) -> tuple[str, ...]:
        ranked = sorted((not case.standing.refuses, case.result.label.hint) for case in cases if case.result.label.hint)
        return tuple(dict.fromkeys(hint for _, hint in ranked))

    categories = [
        FailingCategory(category, len(cases), hints(cases), sum(case.standing.refuses for case in cases))
        for category, cases in by_category.items()
    ]
    return tuple(sorted(categories, key=lambda found: (-found.refusing, -found.count, found.category or "")))
