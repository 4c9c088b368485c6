"""The verdict: a pure function of measurements and policy."""

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

from heldout.config.gate import GateConfig
from heldout.model.hidden import Delivery, Doubt, FailureKind, HiddenSummary, WaitingAmendment
from heldout.model.mutants import Mutant, MutantStatus, MutationDetail, SetAside, mutation_score
from heldout.model.public_tests import BrokenTest
from heldout.model.reasons import Reason, ReasonCode, Verdict
from heldout.model.score import Score
from heldout.model.text import plural

GAP_WARNING = Fraction(1, 5)
_NOT_MEASURED = frozenset({ReasonCode.HIDDEN_NOT_RUN, ReasonCode.NOT_MEASURED})
_RENAME = (
    "A name that hidden cases use is gone. If it moved or was renamed on purpose, a maintainer first merges the "
    "amendment that `heldout hidden rename OLD NEW` prepares."
)
_DOUBTS = {
    Doubt.NOT_REACHED: (
        "{} never reached the code, here or on the base: a fixture, an import or a service failed, or caused a skip. "
        "Hidden cases get the base's `environment`, and of its ports only `hidden_ports`."
    ),
    Doubt.UNEXPLAINED: (
        "{} failed here and on the base in a way that a broken environment could explain: a timeout, an exit code, a "
        "library's error, or a missing file, variable or server."
    ),
    Doubt.REGRESSION_CASE: "{} with `regression: true` failed on the base too, where such a case has to pass.",
    Doubt.NONE_PASSES: "{} failed here and on the base, and no case passes at all, so the environment may be broken.",
    Doubt.SHARED_SERVER: (
        "{} failed in a way that one run's leftovers in the server of `hidden_ports` could explain. With "
        "`environment.setup`, each run has servers of its own."
    ),
}
_FOR_THE_MAINTAINERS = (
    "That is for the maintainers to mend, not the author. `heldout check --reveal` or `heldout hidden explain` shows "
    "the cause. Supply what is missing, or tie a case that is meant to fail to an open issue."
)
_TO_FINISH = " To finish, raise `mutation.budget` on the base, split the change, or run it in shards."


def decide(reasons: Iterable[Reason]) -> Verdict:
    """A refusal stands whatever else could not be measured, and what was not measured is never a pass."""
    codes = {reason.code for reason in reasons}
    if codes - _NOT_MEASURED:
        return Verdict.REFUSED
    return Verdict.ERROR if codes else Verdict.PASSED


def gap_between(public: Score | None, hidden: Score | None) -> Fraction | None:
    if public is None or hidden is None or public.rate is None or hidden.rate is None:
        return None
    return public.rate - hidden.rate


def warns(gap: Fraction | None) -> bool:
    return gap is not None and gap > GAP_WARNING


def hidden_reasons(summary: HiddenSummary) -> tuple[Reason, ...]:
    reasons = []
    if regressions := list(_regressions(summary)):
        reasons.append(Reason(ReasonCode.HIDDEN_REGRESSION, " ".join(regressions)))
    if summary.unfixed:
        cases, fail = plural(summary.unfixed, "hidden case"), "fails" if summary.unfixed == 1 else "fail"
        message = f"{cases} tied to an issue that this change claims to close still {fail}."
        reasons.append(Reason(ReasonCode.HIDDEN_UNFIXED, message))
    if summary.unmeasured:
        doubts = (_DOUBTS[doubt].format(plural(count, "hidden case")) for doubt, count in summary.doubts.items())
        reasons.append(Reason(ReasonCode.HIDDEN_NOT_RUN, " ".join([*doubts, _FOR_THE_MAINTAINERS])))
    return tuple(reasons)


def _regressions(summary: HiddenSummary) -> Iterator[str]:
    undelivered = [each for each in summary.amendments if each.delivery is Delivery.NEITHER]
    begun = sum(each.begun for each in summary.amendments)
    broken = summary.broken - begun - sum(each.old.total - each.old.passed for each in undelivered)
    if broken:
        yield _regression(summary, broken)
    yield from map(_neither, undelivered)
    if begun:
        yield (
            "An amendment is waiting for its code. This change brings a name that it waits for, but fails "
            f"{plural(begun, 'case')} of that name. Keeping the old name beside it does not make up for that."
        )
    if summary.disarmed:
        yield (
            f"With the base's fixtures, `pythonpath` and `environment`, {summary.disarmed:,} of those would pass. "
            "But this change alters them, and from its merge on, the cases would fail and protect nothing."
        )
    elif broken and FailureKind.NAME_NOT_FOUND in summary.kinds:
        yield _RENAME


def fixtures_reason(summary: HiddenSummary) -> Reason:
    message = (
        f"{plural(summary.own_fixtures, 'hidden case')} could be set up only with this change's own fixtures, "
        "`pythonpath` or `environment`, and none breaks with those. Since they can hide a fault, a maintainer must "
        "read them and approve this commit. A sole maintainer (`hidden.approvals: 0`) runs `heldout hidden approve`."
    )
    return Reason(ReasonCode.FIXTURES_UNAPPROVED, message)


def _regression(summary: HiddenSummary, broken: int) -> str:
    cases, fail = plural(broken, "hidden case"), "fails" if broken == 1 else "fail"
    if summary.base is None:
        return f"{cases} {fail} here. The base could not be run, so every failure counts as a regression."
    if summary.without_base:
        return f"{cases} {fail} here. The base does not excuse that: {summary.without_base:,} could not be run there."
    return f"{cases} {'passes' if broken == 1 else 'pass'} on the base and {fail} here."


def _neither(amendment: WaitingAmendment) -> str:
    old, new = amendment.old, amendment.new
    return (
        f"An amendment is waiting for its code, and this change neither keeps the old behaviour ({old.passed:,} of "
        f"{plural(old.total, 'case')} pass) nor delivers all of the new ({new.passed:,} of {new.total:,})."
    )


def broken_tests_reason(broken: Sequence[BrokenTest]) -> Reason:
    message = (
        f"This change breaks {plural(len(broken), 'test')} of the base, and `gate.broken_tests` is set. Mend the code, "
        "or if the new behaviour is intended, have a maintainer approve this commit. A sole maintainer "
        "(`hidden.approvals: 0`) runs `heldout hidden approve`."
    )
    return Reason(ReasonCode.BROKEN_TESTS, message)


def gate_reasons(
    gate: GateConfig,
    mutants: Iterable[Mutant],
    gap: Fraction | None,
    detail: MutationDetail | None = None,
    *,
    approved: bool = False,
) -> tuple[Reason, ...]:
    """What the optional gates refuse. A limit is taken as the decimal that was typed, so 0.7 is seven tenths."""
    reasons, detail = [], detail or MutationDetail()
    if gate.gap is not None and gap is not None and gap > Fraction(str(gate.gap)):
        shown = math.ceil(gap * 1000) / 1000  # rounded away from the limit
        message = f"The public score is {shown:g} above the hidden score, and `gate.gap` allows {gate.gap:g}."
        reasons.append(Reason(ReasonCode.GAP, message))
    if gate.mutation_score and detail.has_unmade:
        message = "The mutation score was not measured: the budget was spent before all mutants were made."
        reasons.append(Reason(ReasonCode.NOT_MEASURED, message + _TO_FINISH))
    elif gate.mutation_score and not detail.shard:  # one shard's score is not the score
        set_aside = () if approved else detail.set_aside
        reasons += _mutation_gate(gate.mutation_score, tuple(mutants), set_aside, detail.uncompared)
    return tuple(reasons)


def _mutation_gate(
    limit: float, mutants: tuple[Mutant, ...], set_aside: tuple[SetAside, ...], uncompared: int
) -> list[Reason]:
    """Pass only if the score holds with every unjudged mutant missed, and refuse only if it fails with all caught."""
    score, aside = mutation_score(mutants), sum(each.mutants for each in set_aside)
    not_run = sum(mutant.status is MutantStatus.NOT_RUN for mutant in mutants)
    undecided = sum(mutant.status is MutantStatus.ERROR for mutant in mutants)
    total, needed = score.total + aside + not_run + undecided, Fraction(str(limit))
    if score.passed >= needed * (total + uncompared):
        return []
    wanted = f"`gate.mutation_score` asks for {limit * 100:g}%"
    if (at_best := score.passed + not_run + undecided) < needed * total:
        share = f"{at_best:,} of {plural(total, 'mutant')} ({1000 * at_best // total / 10:g}%)"
        message = f"The tests catch {'at most ' if at_best > score.passed else ''}{share}, and {wanted}."
        return [Reason(ReasonCode.MUTATION_SCORE, message + _set_aside_note(set_aside))]
    unjudged = not_run + undecided + uncompared
    message = (
        f"The mutation score was not measured: {plural(unjudged, 'mutant')} got no verdict beside the "
        f"{score.passed:,} caught, and {wanted}."
    )
    if not_run or uncompared:
        message += _TO_FINISH
    if undecided:
        message += " To finish, mend what each `error` mutant gives as its reason, such as a flaky test."
    return [Reason(ReasonCode.NOT_MEASURED, message + _set_aside_note(set_aside))]


def _set_aside_note(set_aside: tuple[SetAside, ...]) -> str:
    if not set_aside:
        return ""
    first, count = set_aside[0], sum(each.mutants for each in set_aside)
    others = f", and in {plural(len(set_aside) - 1, 'other file')}" if set_aside[1:] else ""
    return (
        f" This change sets aside {plural(count, 'mutant')}, in `{first.path}` ({first.how}){others}. "
        "Those count as missed until a maintainer approves this commit."
    )
