"""`heldout grow` on real projects: how many survivors it kills, and whether its tests hold under other seeds.

python benchmarks/grow_corpus.py [PROJECT ...] [--seeds N] [--keep FOLDER]
"""

import argparse
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from corpus import HOME, build

from heldout.behaviour.grow.destination import Destination
from heldout.behaviour.grow.engine import grow
from heldout.behaviour.grow.verify import RUNS
from heldout.behaviour.suite import try_tests
from heldout.config import Config
from heldout.model.grow import Claim
from heldout.model.reasons import Verdict
from heldout.model.report import Report
from heldout.mutation.engine import mutate
from heldout.mutation.generate.scope import Scope
from heldout.mutation.options import MutationOptions
from heldout.project.interpreter import inspect_interpreter
from heldout.project.project import Project
from heldout.report.json_report import read_report, render_json
from heldout.sandbox.isolation import Isolation

SEEDS = range(RUNS, RUNS + 20)  # for Hypothesis and for string hashing; grow itself used the ones below


def measure(name: str, seed: int, keep: Path | None) -> None:
    built, config, options = build(name), Config(), MutationOptions(jobs=2)
    config = replace(config, mutation=replace(config.mutation, budget=7200))  # so that every mutant is judged
    project = Project(built.repo, built.repo, "", inspect_interpreter(built.python), Isolation.SANDBOX.required())
    report = HOME / f"grow-{name}.json"  # the releases are pinned, so their mutants need running only once
    if not report.exists():
        result = mutate(project, Scope((built.package,)), config.mutation, options)
        report.write_text(render_json(Report(verdict=Verdict.PASSED, mutants=result.mutants)))
    mutants = read_report(report).mutants
    path = f"{built.tests}/test_grown.py"
    destination = Destination(path=path)
    start = time.monotonic()
    growth = grow(project, mutants, config, replace(options, no_cache=True), destination, seed=seed)
    seconds = time.monotonic() - start

    content, names = destination.grown.extended(growth.tests), [test.name for test in growth.tests]
    if keep:
        (keep / f"test_{name}.py").write_bytes(content)
    runs = [try_tests(project, {path: content}, path, names, (), 600, seed=each) for each in SEEDS if names]
    failing = sorted({test for run in runs for test in names if test not in run.passed})
    kills = {claim: [len(test.kills) for test in growth.tests if test.claim is claim] for claim in Claim}
    killed = sum(map(sum, kills.values()))
    survivors = killed + len(growth.abstentions)
    print(
        f"{name}, seed {seed}: {killed} of {survivors} survivors killed ({killed / survivors:.0%}) in {seconds:.0f} s"
    )
    for claim, counts in kills.items():
        print(f"  {claim}: {sum(counts)} killed by {len(counts)} tests")
    print(f"  tests that fail on the real code under {len(SEEDS)} other seeds: {len(failing)} {' '.join(failing)}")
    for reason, count in Counter(each.reason.rpartition("` ")[2] for each in growth.abstentions).most_common():
        print(f"  no test for {count}: {reason}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", default=["humanize", "h11", "cachetools"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="write the grown tests to this folder")
    arguments = parser.parse_args()
    for seed in range(arguments.seeds):
        for name in arguments.projects:
            measure(name, seed, arguments.keep)


if __name__ == "__main__":
    main()
