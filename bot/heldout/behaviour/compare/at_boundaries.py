"""The half of a comparison that stays inside the base's tests."""

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from heldout.behaviour.boundary.asking import Asking
from heldout.behaviour.boundary.blame import Blame
from heldout.behaviour.boundary.heirs import calls_on_heirs
from heldout.behaviour.boundary.mismatches import How, Mismatch
from heldout.behaviour.boundary.search import BoundarySearch
from heldout.behaviour.boundary.showing import Confirming
from heldout.behaviour.boundary.traces import Observed
from heldout.behaviour.boundary.varying import variations_of
from heldout.behaviour.compare.changes import BASE, HEAD, Changed
from heldout.behaviour.compare.new_tests import Files, words_added
from heldout.behaviour.compare.runs import SuiteRuns
from heldout.behaviour.subjects import Place
from heldout.deadline import BudgetSpent, Deadline
from heldout.log import log, stage
from heldout.model.comparison import Difference
from heldout.project.layout import is_test_code
from heldout.project.project import Project
from heldout.project.written_tests import WrittenTests

_NOISE, _VARYING = 0.2, 0.45  # shares of the time that is left; confirming has the rest
_WRONG_USAGE = Observed(exit=2).outcome
_TEMPLATE = re.compile(r".*\.(html?|jinja2?|j2|mako|tmpl|po)|(.*/)?templates/.*")


@dataclass(frozen=True)
class AtBoundaries:
    differences: Sequence[Difference] = ()
    inputs: Counter[Changed] = field(default_factory=Counter)
    calls: int = 0  # that were made on both commits
    lines_run: frozenset[Place] = frozenset()  # on the merge
    unsettled: frozenset[Changed] = frozenset()
    beyond_results: frozenset[Changed] = frozenset()  # compared through a request, a command, a query or a mock


def compare_at_boundaries(runs: SuiteRuns, is_replayed: Callable[[Changed], bool], deadline: Deadline) -> AtBoundaries:
    sides = [each.sources for each in runs.watching]
    base, head = (side.project for side in sides)
    blame = Blame(runs.changed)
    search = BoundarySearch(runs.suites, runs.changed, blame, _template_edits(base, head, runs.files), runs.workers)
    # Outside the sandbox, a server may be someone's real database.
    connected = {test for side in runs.traces for test, trace in side.items() if trace.may_be_connected}
    with runs, contextlib.suppress(BudgetSpent):
        with stage("Comparing what crosses the boundaries"):
            search.compare(runs.traces, deadline.share(_NOISE))
        if head.isolation.confines_writes:
            with stage("Varying the calls within their tests"):
                variations = variations_of(list(search.cases), runs.changed, blame, sides, is_replayed)
                variations = chain(calls_on_heirs(runs.traces[BASE].values()), variations)
                search.vary((each for each in variations if each.trace.test not in connected), deadline.share(_VARYING))
    of_tests = [pair for pair in runs.files if is_test_code(pair[HEAD] or "")]
    findings = search.findings(Asking(runs.askers(), words_added(base, head, of_tests)))
    varied = sum(case.is_varied for case in search.cases)
    log.debug("%d calls of the tests, %d variations, %d findings", len(search.cases) - varied, varied, len(findings))
    confirming = Confirming(WrittenTests(sides[BASE].project.root), runs.open_suite, runs.workers, deadline)
    with stage("Repeating those differences in new processes"):
        differences = _one_for_each_lost_option(confirming.differences(findings))
    inputs = search.inputs()
    return AtBoundaries(
        differences,
        inputs,
        search.calls,
        search.lines_run,
        frozenset(confirming.unsettled),
        frozenset(search.inputs(beyond_results=True)),
    )


def _one_for_each_lost_option(differences: Sequence[Difference]) -> list[Difference]:
    """An option that a command no longer takes turns down every call with it, whatever code those went on to run."""
    options = {
        number: set(re.findall(r"(?<= )--?[a-zA-Z][\w-]*", each.call))
        for number, each in enumerate(differences)
        if each.head == _WRONG_USAGE
    }
    told: dict[int, set[str]] = {}
    for number in sorted(options, key=lambda each: len(options[each])):
        if not any(known and known <= options[number] for known in told.values()):
            told[number] = options[number]
    return [each for number, each in enumerate(differences) if number in told or number not in options]


def _template_edits(base: Project, head: Project, files: Files) -> Callable[[Mismatch], bool]:
    """Where a template is edited, the diff shows what a page gains. So only what else it loses is a difference."""
    edited = [
        pair
        for pair in files
        if _TEMPLATE.fullmatch(pair[HEAD] or pair[BASE] or "") and not is_test_code(pair[HEAD] or "")
    ]
    dropped = words_added(head, base, [(new, old) for old, new in edited])

    def is_in_the_diff(mismatch: Mismatch) -> bool:
        if not edited or mismatch.how is not How.TEXT:
            return False
        before, after = (set(re.findall(r"\w+", text)) for text in (mismatch.before, mismatch.after))
        return before <= after or not (before - after).isdisjoint(dropped)

    return is_in_the_diff
