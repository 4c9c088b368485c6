"""What a survivor does to the requests, commands and writes of the tests that run it, and that do not check those."""

import contextlib
import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from heldout.behaviour.boundary.cases import WatchedCall
from heldout.behaviour.boundary.session import WatchedSuite, Watching
from heldout.behaviour.boundary.traces import Boundary, Crossing, Trace
from heldout.behaviour.boundary.wording import Wording
from heldout.behaviour.reading import Sources
from heldout.deadline import BudgetSpent, Deadline
from heldout.model.mutants import Mutant, telling_survivors
from heldout.model.text import shorten
from heldout.mutation.generate.source import mutated_file
from heldout.project.copy import reusing_servers
from heldout.project.project import Project

_MOST_TRIED, _LONGEST = 8, 200
_SIGNS = re.compile(rb"(?i)client|\binvoke\(|session|sqlite")


def with_effects(
    project: Project, mutants: Sequence[Mutant], pytest_args: Sequence[str], jobs: int | None, deadline: Deadline
) -> tuple[Mutant, ...]:
    """The most telling survivors get their `effect`, as far as there is time."""
    tried = [each for each in telling_survivors(mutants) if _may_cross(project, each)][:_MOST_TRIED]
    if not tried:
        return tuple(mutants)
    effects: dict[Mutant, str | None] = {}
    with contextlib.suppress(BudgetSpent), reusing_servers(project) as project:
        watching = Watching(Sources(project, (), deadline), (), (), False, {}, pytest_args, deadline)

        def run(tests: Iterable[str], files: Mapping[str, bytes], hash_seed: int = 0) -> Sequence[Trace]:
            cases = [{"test": test, "variations": None} for test in dict.fromkeys(tests)]
            only = sorted({str(case["test"]).partition("::")[0] for case in cases})
            with WatchedSuite(watching, files, only=only, hash_seed=hash_seed) as suite:
                return suite.ask({"do": "cases", "cases": cases}, deadline).traces

        def effect(mutant: Mutant) -> None:
            content = mutated_file((project.root / mutant.path).read_bytes(), mutant)
            if cases := _cases([[each for each in some if each.test in mutant.tests] for some in usual]):
                effects[mutant] = _effect(cases, run(mutant.tests, {mutant.path: content}))

        with ThreadPoolExecutor(min(2, project.workers(jobs))) as threads:
            tests = [test for each in tried for test in each.tests]
            usual = list(threads.map(lambda seed: run(tests[:: -1 if seed else 1], {}, seed), range(2)))
            list(threads.map(effect, tried))
    return tuple(replace(each, effect=effects[each]) if each in effects else each for each in mutants)


def _may_cross(project: Project, mutant: Mutant) -> bool:
    """Going by its tests' text, which saves a library some runs."""
    files = (project.root / test.partition("::")[0] for test in mutant.tests)
    return any(file.is_file() and _SIGNS.search(file.read_bytes()) for file in files)


def _by_site(traces: Iterable[Trace]) -> dict[tuple[str, str], tuple[Trace, Crossing]]:
    return {(trace.test, each.site): (trace, each) for trace in traces for each in trace.crossings}


def _cases(runs: Sequence[Sequence[Trace]]) -> dict[tuple[str, str], WatchedCall]:
    first, second = map(_by_site, runs)
    return {
        site: WatchedCall(trace, crossing, runs=([crossing, second[site][1]], []))
        for site, (trace, crossing) in first.items()
        if site in second and (crossing.kind is not Boundary.CALL or crossing.queries)
    }


def _effect(cases: Mapping[tuple[str, str], WatchedCall], traces: Iterable[Trace]) -> str | None:
    met = [(cases[site], crossing) for site, (_, crossing) in _by_site(traces).items() if site in cases]
    for case, crossing in met:
        case.runs[1].append(crossing)
        if mismatch := next((each for each in case.steady_mismatches if not each.looks_random), None):
            before, after = (wording := Wording(case)).answers(mismatch)
            return shorten(f"{wording.call}: was {before}, now {after}", _LONGEST)
    return "" if met else None
