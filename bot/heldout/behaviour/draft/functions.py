"""Drafting for a project's functions and classes, to the files and what is to be said of them."""

from collections.abc import Collection
from dataclasses import dataclass, field

from heldout.behaviour.draft.engine import Drafted
from heldout.behaviour.draft.trial import passing_files
from heldout.behaviour.draft.writing import render
from heldout.config.hidden import HiddenConfig
from heldout.model.text import plural
from heldout.project.project import Project


@dataclass(frozen=True)
class FunctionDraft:
    remark: str
    files: dict[str, str] = field(default_factory=dict)
    cases: int = 0


def finished(
    project: Project, drafted: Drafted, policy: HiddenConfig, taken: Collection[str], jobs: int | None
) -> FunctionDraft:
    files = passing_files(project, list(drafted.catches), policy, taken, jobs)
    if not files:
        return FunctionDraft(
            f"No function got a case, for {plural(drafted.mutants, 'mutant')}. That takes a public call in the tests "
            "that reaches one, can be made again alone, and does no I/O."
        )
    cases = [case for named in files.values() for case in named.values()]
    caught = len(frozenset().union(*(drafted.catches[case] for case in cases)))
    score = f"Those for functions catch {caught:,} of {plural(drafted.mutants - drafted.untried, 'mutant')}."
    if drafted.untried:
        late = f"Time ran out before they were tried on {plural(drafted.untried, 'mutant')}; --budget gives more."
        score = f"{score} {late}" if drafted.untried < drafted.mutants else late
    return FunctionDraft(score, {name: render(named) for name, named in files.items()}, len(cases))
