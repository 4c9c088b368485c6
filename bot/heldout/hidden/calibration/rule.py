"""From two pass rates to a finding.

With 10 runs a side, equal pass rates are found to discriminate at most 0.30% of the time, and rates of 10% and 90% are
86% of the time. With 5 runs that is 3.52% and 84%. These are exact binomial sums, which a test works out.
"""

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
