"""Changed functions, weakest first."""

from collections.abc import Iterable, Iterator

from heldout.model.mutants import OTHER_PLATFORM, FunctionCoverage, Mutant, MutantStatus, WeakArea, Weakness

_ENOUGH_TO_TELL = 2  # survivors, before it is said that tests check nothing


def weak_areas(functions: Iterable[FunctionCoverage], mutants: Iterable[Mutant]) -> tuple[WeakArea, ...]:
    by_function: dict[tuple[str, str], list[Mutant]] = {}
    for mutant in mutants:
        by_function.setdefault((mutant.path, mutant.function), []).append(mutant)
    areas = (area for each in functions for area in _areas(each, by_function.get((each.path, each.function), [])))
    return tuple(sorted(areas, key=lambda area: (-_weight(area), area.path, area.line)))


def _areas(function: FunctionCoverage, mutants: list[Mutant]) -> Iterator[WeakArea]:
    """What a test could mend in a function, and apart from that its lines for another platform."""
    survivors = sum(mutant.status is MutantStatus.SURVIVED for mutant in mutants)
    caught = [mutant for mutant in mutants if mutant.status.caught]
    place = (function.path, function.function, function.line)
    lines, branches = function.uncovered_lines, function.uncovered_branches
    if any(mutant.start.line in lines for mutant in caught):
        lines, branches = (), ()  # it runs where no tracer can follow, so its coverage is unknown
    elsewhere = {mutant.start.line for mutant in mutants if mutant.reason == OTHER_PLATFORM}
    here = {mutant.start.line for mutant in mutants if mutant.status is not MutantStatus.IGNORED}
    branches = tuple(branch for branch in branches if branch[0] not in elsewhere - here)
    # An import has no mutant, but the condition above it has.
    if lines and not (elsewhere - here).isdisjoint([*lines, *(line - 1 for line in lines if line not in here)]):
        foreign = tuple(line for line in lines if line not in here)
        weakness = Weakness.PARTLY_RUN if function.entered else Weakness.NOT_RUN
        yield WeakArea(*place, weakness, 0, 0, foreign, (), other_platform=True)
        lines = tuple(line for line in lines if line in here)
    if not (survivors or lines or branches):
        return
    if lines and not function.entered:
        weakness = Weakness.NOT_RUN
    elif survivors >= _ENOUGH_TO_TELL and not caught:
        weakness = Weakness.UNCHECKED
    else:
        weakness = Weakness.PARTLY_RUN if lines or branches else Weakness.PARTLY_CHECKED
    unrun = tuple(each for each in function.unrun if any(each.first <= line <= each.last for line in lines))
    yield WeakArea(*place, weakness, survivors, len(caught), lines, branches, unrun=unrun)


def _weight(area: WeakArea) -> int:
    """A line that never runs hides more than one mutant does."""
    return 0 if area.other_platform else 2 * len(area.uncovered_lines) + len(area.uncovered_branches) + area.survivors
