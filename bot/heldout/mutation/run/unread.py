"""Constants that nothing reads. Each of their mutants would otherwise cost a run of the whole suite."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from heldout.mutation.generate.candidate import Candidate
from heldout.mutation.generate.source import SourceText
from heldout.mutation.run.baseline import Baseline
from heldout.mutation.run.trials import Edit
from heldout.worker.mutation.observe.tracing import attribute_line


@dataclass(frozen=True)
class Unread:
    """The trace saw no read of these, but code can get at globals in ways that it cannot see.

    So the suite must also pass with `spoiler`, which takes the values of all of them away at once.
    """

    mutants: frozenset[str]
    spoiler: Edit


def _is_unread(candidate: Candidate, baseline: Baseline) -> bool:
    target, constant = candidate.edit.target, candidate.constant
    if constant is None or target in baseline.shaping or baseline.by_file.get(target):
        return False
    reads = [*constant.mentions, attribute_line(constant.name), attribute_line("__dict__")]
    only_bound = baseline.ran_at_import(target, candidate.lines) and not baseline.ran_at_import(target, reads)
    return only_bound and not baseline.running(target, [*reads, *candidate.lines])


def find_unread(root: Path, candidates: Iterable[Candidate], baseline: Baseline) -> dict[int, Unread]:
    """The mutants of constants that nothing seems to read, by target."""
    by_target: dict[int, list[Candidate]] = {}
    answers: dict[object, bool] = {}
    for candidate in candidates:
        statement = candidate.edit.target, candidate.lines, candidate.constant
        if statement not in answers:
            answers[statement] = _is_unread(candidate, baseline)
        if answers[statement]:
            by_target.setdefault(candidate.edit.target, []).append(candidate)
    return {target: _together(root, group) for target, group in by_target.items() if len(group) > 1}


def _together(root: Path, group: list[Candidate]) -> Unread:
    text = SourceText.decode((root / group[0].mutant.path).read_bytes()).text
    values = sorted({(each.constant.start, each.constant.end) for each in group if each.constant})
    between = [text[end:start] for (_, end), (start, _) in pairwise(values)]
    spoiler = replace(group[0].edit, start=values[0][0], end=values[-1][1], text="...".join(["", *between, ""]))
    return Unread(frozenset(each.mutant.id for each in group), spoiler)
