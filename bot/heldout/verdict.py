"""The verdict: a pure function of measurements and policy."""

import math
from collections.abc import Iterable
from fractions import Fraction

from heldout.config.gate import GateConfig
from heldout.model.hidden import HiddenSummary
from heldout.model.mutants import Mutant, MutantStatus, mutation_score
from heldout.model.reasons import Reason, ReasonCode, Verdict
from heldout.model.score import Score
from heldout.model.text import plural

GAP_WARNING = Fraction(1, 5)
_NOT_MEASURED = frozenset({ReasonCode.HIDDEN_NOT_RUN, ReasonCode.NOT_MEASURED})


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
    if summary.broken:
        cases, fail = plural(summary.broken, "hidden case"), "fails" if summary.broken == 1 else "fail"
        if summary.base is None:
            message = f"{cases} {fail} here. The base could not be run, so every failure counts as a regression."
        else:
            message = f"{cases} {'passes' if summary.broken == 1 else 'pass'} on the base and {fail} here."
        reasons.append(Reason(ReasonCode.HIDDEN_REGRESSION, message))
    if summary.unfixed:
        cases, fail = plural(summary.unfixed, "hidden case"), "fails" if summary.unfixed == 1 else "fail"
        message = f"{cases} tied to an issue that this change claims to close still {fail}."
        reasons.append(Reason(ReasonCode.HIDDEN_UNFIXED, message))
    return tuple(reasons)


def gate_reasons(gate: GateConfig, mutants: Iterable[Mutant], gap: Fraction | None) -> tuple[Reason, ...]:
    """What the optional gates refuse. A limit is taken as the decimal that was typed, so 0.7 is seven tenths."""
    reasons = []
    if gate.gap is not None and gap is not None and gap > Fraction(str(gate.gap)):
        shown = math.ceil(gap * 1000) / 1000  # rounded away from the limit
        message = f"The public score is {shown:g} above the hidden score, and `gate.gap` allows {gate.gap:g}."
        reasons.append(Reason(ReasonCode.GAP, message))
    if gate.mutation_score:
        reasons += _mutation_gate(gate.mutation_score, tuple(mutants))
    return tuple(reasons)


def _mutation_gate(limit: float, mutants: tuple[Mutant, ...]) -> list[Reason]:
    score = mutation_score(mutants)
    wanted = f"`gate.mutation_score` asks for {limit * 100:g}%"
    if score.rate is None:
        if any(mutant.status in (MutantStatus.NOT_RUN, MutantStatus.ERROR) for mutant in mutants):
            return [Reason(ReasonCode.NOT_MEASURED, f"No mutant got a verdict, and {wanted}.")]
        return []
    if score.rate >= Fraction(str(limit)):
        return []
    caught = f"{score.passed:,} of {plural(score.total, 'mutant')} ({math.floor(score.rate * 1000) / 10:g}%)"
    return [Reason(ReasonCode.MUTATION_SCORE, f"The tests catch {caught}, and {wanted}.")]
