"""From two pass rates to a finding. docs/performance.md gives the rule's error rates, and a test works them out."""

from fractions import Fraction

from heldout.hidden.sealed.contents import CalibrationFinding
from heldout.model.score import Score


def finding(naive: Score, expert: Score) -> CalibrationFinding:
    """Judge a case by its scores. The bands lie at least two runs apart, so no single run changes one to another."""
    careless, careful = Fraction(naive.passed, naive.total), Fraction(expert.passed, expert.total)
    if careful >= Fraction(4, 5) and careless <= Fraction(1, 5):
        return CalibrationFinding.DISCRIMINATES
    if min(careful, careless) > Fraction(1, 2):
        return CalibrationFinding.TELEGRAPHED
    if max(careful, careless) <= Fraction(1, 2):
        return CalibrationFinding.FRONTIER
    return CalibrationFinding.INCONCLUSIVE
