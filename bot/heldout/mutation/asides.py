"""Survivors that the run, or the diff, shows to be of little interest. `generate/noise.py` goes by the code alone."""

import ast
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from heldout.model.mutants import FunctionCoverage, Impact, Mutant, MutantStatus
from heldout.project.definitions import definitions
from heldout.project.syntax_trees import parsed

_UNENTERED = "a handler that no test enters"
_UNTOUCHED = "an argument that the change did not touch"
_ONLY_THE_CASE = "only the case of its letters"
_UNUSED_NUMBER = "a number that makes no difference to its function"


def by_impact(mutant: Mutant) -> Mutant:
    if mutant.impact is Impact.OUTWARD:
        return replace(mutant, aside=None)  # what makes a difference in the tests is no mere defence
    if mutant.impact is Impact.INWARD and mutant.original.isdigit():  # of other such edits, nearly half are real gaps
        return replace(mutant, aside=mutant.aside or _UNUSED_NUMBER)
    return mutant


def with_asides(
    mutants: Iterable[Mutant], functions: Iterable[FunctionCoverage], root: Path, earlier: Callable[[str], bytes | None]
) -> list[Mutant]:
    """`earlier` reads a file as it was before the change."""
    unrun = {(each.path, line) for each in functions for line in each.uncovered_lines}
    now = functools.cache(lambda path: parsed((root / path).read_bytes()))
    before = functools.cache(lambda path: parsed(earlier(path) or b""))

    def why(mutant: Mutant) -> str | None:
        if mutant.status is not MutantStatus.SURVIVED or mutant.newly_missed:  # a rule's doubt is then beside the point
            return None
        if mutant.operator == "string" and mutant.original.lower() == mutant.replacement.lower():
            return _ONLY_THE_CASE  # if the text itself is unchecked, the mutant that garbles it survives too
        handlers = (each for each in ast.walk(now(mutant.path)) if isinstance(each, ast.ExceptHandler))
        if any(each.lineno == mutant.start.line and (mutant.path, each.body[0].lineno) in unrun for each in handlers):
            return _UNENTERED
        return mutant.aside or (_UNTOUCHED if _is_untouched(mutant, before(mutant.path), now(mutant.path)) else None)

    return [each if (reason := why(each)) == each.aside else replace(each, aside=reason) for each in mutants]


def _is_untouched(mutant: Mutant, before: ast.Module, now: ast.Module) -> bool:
    """Whether it lies in an argument that its function gave to the same callee before, and as often."""
    old, new = (definitions(tree).get(mutant.function, tree) for tree in (before, now))
    if type(old) is not type(new):
        return False
    had, has = (Counter(key for key, _ in _arguments(each)) for each in (old, new))
    skipped = mutant.original[
        : -len(mutant.original.lstrip(", \t\r\n")) or None
    ]  # the comma before one that is dropped
    line, text = (
        mutant.start.line + skipped.count("\n"),
        (mutant.before.partition("\n")[0][: mutant.start.column - 1] + skipped),
    )
    place = line, len(text.rpartition("\n")[2].encode(errors="replace"))
    around = (
        key
        for key, node in _arguments(new)
        if (node.lineno, node.col_offset) <= place < (node.end_lineno or 0, node.end_col_offset or 0)
    )
    return any(has[key] <= had[key] for key in around)


def _arguments(holder: ast.AST) -> Iterator[tuple[str, ast.expr | ast.keyword]]:
    for call in (each for each in ast.walk(holder) if isinstance(each, ast.Call)):
        given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        yield from ((f"{ast.unparse(call.func)}({ast.unparse(each)})", each) for each in given)
