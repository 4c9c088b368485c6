"""Changed functions, weakest first."""

from collections.abc import Iterable

from heldout.model.mutants import OTHER_PLATFORM, FunctionCoverage, Mutant, MutantStatus, WeakArea, Weakness

_ENOUGH_TO_TELL = 2  # survivors, before it is said that tests check nothing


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
    elsewhere = {mutant.start.line for mutant in mutants if mutant.reason == OTHER_PLATFORM}
    here = {mutant.start.line for mutant in mutants if mutant.status is not MutantStatus.IGNORED}
    branches = tuple(branch for branch in branches if branch[0] not in elsewhere - here)
    other_platform = not (survivors or branches) and here.isdisjoint(lines) and not elsewhere.isdisjoint(lines)
    if not (survivors or lines or branches):
        return None
    if lines and not function.entered:
        weakness = Weakness.NOT_RUN
    elif survivors >= _ENOUGH_TO_TELL and not caught:
        weakness = Weakness.UNCHECKED
    else:
        weakness = Weakness.PARTLY_RUN if lines or branches else Weakness.PARTLY_CHECKED
    place = (function.path, function.function, function.line)
    return WeakArea(*place, weakness, survivors, len(caught), lines, branches, other_platform)


def _weight(area: WeakArea) -> int:
    """A line that never runs hides more than one mutant does."""
    return 0 if area.other_platform else 2 * len(area.uncovered_lines) + len(area.uncovered_branches) + area.survivors
