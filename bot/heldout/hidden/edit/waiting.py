"""The amendments that are waiting for their code, as far as the working tree shows."""

from collections.abc import Collection, Iterator, Sequence

from heldout.config.hidden import HiddenConfig
from heldout.hidden.amendments import replacements, waiting_amendments
from heldout.hidden.cases.catalog import Catalog, read_catalog
from heldout.hidden.grading import Grading, Terms, grade
from heldout.hidden.results import Waiting
from heldout.hidden.run.case_runner import CaseRunner
from heldout.hidden.run.prepared import prepare_earlier
from heldout.hidden.sealed.contents import CaseSet
from heldout.project.project import Project


def waiting_on(project: Project, cases: CaseSet, policy: HiddenConfig) -> tuple[Waiting, ...]:
    """Run the amended files, as a check would with `project` for its base."""

    def graded(catalog: Catalog, unscored: Collection[str], repeats: int) -> Grading:
        runner = CaseRunner(project, prepare_earlier(catalog, policy, project, cases.seed), None)
        terms = Terms(unscored=unscored, repeats=repeats)
        return grade(lambda repeat: runner.baseline, lambda repeat: runner.baseline, terms)

    amended = {case.partition("::")[0] for each in replacements(cases) for case, _ in each.new}
    return waiting_amendments(cases, policy, graded(read_catalog(cases.active).only(amended), (), 0), graded)


def describe_waiting(cases: CaseSet, waiting: Sequence[Waiting]) -> Iterator[str]:
    yield from ("", "Waiting for code that this working tree lacks" if waiting else "No amendment is waiting here.")
    for each in waiting:
        for number in each.revisions:
            earlier = reversed(cases.history[: number + 1])
            reason = next((revision.reason for revision in earlier if revision.reason), "")
            yield f"  Amendment {number}, of {cases.history[number].time:%Y-%m-%d}: {' '.join(reason.split())}"
        yield from (f"    waiting   {case.result.id}" for case in each.new)
        yield from (f"    in force  {case.result.id}" for case in each.old)
        yield f"    To take it back: heldout hidden withdraw {' '.join(map(str, each.revisions))}"
