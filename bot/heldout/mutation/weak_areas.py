"""Changed functions, weakest first."""

from collections.abc import Iterable

from heldout.model.mutants import FunctionCoverage, Mutant, MutantStatus, WeakArea, Weakness


def weak_areas(functions: Iterable[FunctionCoverage], mutants: Iterable[Mutant]) -> tuple[WeakArea, ...]:
    by_function: dict[tuple[str, str], list[Mutant]] = {}
    for mutant in mutants:
        by_function.setdefault((mutant.path, mutant.function), []).append(mutant)
    areas = (_area(function, by_function.get((function.path, function.function), [])) for function in functions)
    return tuple(sorted((area for area in areas if area), key=lambda area: (-_weight(area), area.path, area.line)))


def _area(function: FunctionCoverage, mutants: list[Mutant]) -> WeakArea | None:
    survivors = sum(mutant.status is MutantStatus.SURVIVED for mutant in mutants)
    caught = [mutant for mutant in mutants if mutant.status.caught]
    lines, branches = function.uncovered_lines, function.uncovered_branches
    if any(mutant.start.line in lines for mutant in caught):
        lines, branches = (), ()  # it runs where no tracer can follow, so its coverage is unknown
    if not (survivors or lines or branches):
        return None
    if lines and not function.entered:
        weakness = Weakness.NOT_RUN
    elif survivors and not caught:
        weakness = Weakness.UNCHECKED
    else:
        weakness = Weakness.PARTLY_RUN if lines or branches else Weakness.PARTLY_CHECKED
    return WeakArea(function.path, function.function, function.line, weakness, survivors, len(caught), lines, branches)


def _weight(area: WeakArea) -> int:
    """A line that never runs hides more than one mutant does."""
    return 2 * len(area.uncovered_lines) + len(area.uncovered_branches) + area.survivors
