"""One figure out of 100, for people who want one. No gate reads it."""

from fractions import Fraction

from heldout.config.verifier import Weights
from heldout.model.mutants import mutation_score
from heldout.model.report import Report
from heldout.model.verifier import CardRow, Part, Scorecard


def scorecard(report: Report, weights: Weights) -> Scorecard:
    """Weigh the parts. Only the opinion's share is ever given to the others: a missing measurement leaves no total."""
    parts = {
        Part.HIDDEN: (weights.hidden, report.hidden.rate if report.hidden else None),
        Part.PUBLIC: (weights.public, report.public.rate if report.public else None),
        Part.MUTANTS: (weights.mutants, mutation_score(report.mutants).rate),
    }
    if report.opinion:
        parts[Part.OPINION] = (weights.opinion, Fraction(report.opinion.score))
    scale = Fraction(100, sum(weight for weight, _ in parts.values()))
    shares = {part: (weight * scale, rate) for part, (weight, rate) in parts.items() if weight}
    points = {part: share * rate for part, (share, rate) in shares.items() if rate is not None}
    return Scorecard(
        rows=tuple(
            CardRow(part, float(share), float(points[part]) if part in points else None)
            for part, (share, _) in shares.items()
        ),
        total=float(sum(points.values())) if points.keys() == shares.keys() else None,
        rescaled=scale != 1,
    )
