"""How fast the mutation engine is, as ratios to other runs on the same machine. Run it with nothing else going on.

python benchmarks/speed.py [--rounds N] [BENCHMARK[:PROJECT] ...]
"""

import argparse
import compileall
import json
import os
import platform
import statistics
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import contenders
from contenders import Run
from corpus import PROJECTS, build

import heldout

SMALL_MODULE = "h11/_util.py"
MUTMUTS_OPERATORS = {".heldout.yml": "mutation: {operators: [mutmut]}\n"}
# They run much of humanize's change, and check little of it.
END_TO_END = {
    "tests/test_end_to_end.py": """\
import time

import humanize
import pytest


@pytest.mark.parametrize("number", range(1, 301))
def test_page(number):
    time.sleep(1)
    assert humanize.intword(number**4) and humanize.naturaldelta(number**3)
"""
}


def medians(rounds: int, *measures: Callable[[], Run]) -> list[Run]:
    """The contenders take turns, so that a slow spell of the machine falls on all of them."""
    table = [[measure() for measure in measures] for _ in range(rounds)]
    return [
        next(run for run in column if run.seconds == statistics.median_high(each.seconds for each in column))
        for column in zip(*table, strict=True)
    ]


def _rate(tool: str, run: Run) -> str:
    return f"{tool} {run.mutants} mutants in {run.seconds:.1f} s ({run.rate:.1f}/s)"


def _module(name: str, module: str | None = None, *more: str) -> Run:
    built = build(name)
    return contenders.heldout(built, "mutate", module or built.module, "--exhaustive", *more, files=MUTMUTS_OPERATORS)


def mutmut(name: str, rounds: int) -> str:
    ours, theirs = medians(rounds, lambda: _module(name), lambda: contenders.mutmut(name))
    return f"{_rate('heldout', ours)}, {_rate('mutmut', theirs)}: {ours.rate / theirs.rate:.1f} times the rate"


def cosmic_ray(name: str, rounds: int) -> str:
    ours, theirs = medians(
        rounds, lambda: _module(name, SMALL_MODULE), lambda: contenders.cosmic_ray(name, SMALL_MODULE)
    )
    return f"{_rate('heldout', ours)}, {_rate('cosmic-ray', theirs)}: {ours.rate / theirs.rate:.0f} times the rate"


def pull_request(name: str, rounds: int) -> str:
    """A plain run comes before and after each of heldout's, and the two are averaged."""
    built = build(name)
    plain = partial(contenders.plain_suite, built)
    plain("--collect-only")  # so that neither is the first to read the environment from the disk
    before, ours, after = medians(rounds, plain, lambda: contenders.heldout(built, "mutate", "--base", "main"), plain)
    suite, not_run = (before.seconds + after.seconds) / 2, sum(m["status"] == "not_run" for m in ours.report["mutants"])
    # The base's suspect tests, if there are any, run first.
    baseline = ours.stages("Public tests")[len(ours.stages("Suspect tests on the base"))]
    return (
        f"plain {suite:.1f} s; no mutant {baseline:.1f} s, {(baseline - 1) / suite:.1f} plain runs after 1 s; "
        f"{ours.mutants} mutants {ours.seconds:.1f} s, {(ours.seconds - 2) / suite:.1f} after 2 s; "
        f"{not_run} not run, {ours.report['mutation_detail']['uncompared']} uncompared"
    )


def long_suite(name: str, rounds: int) -> str:
    """The pull request with five minutes of end-to-end tests before its own, and a budget of 100 s."""
    built = build(name)
    quick = contenders.heldout(built, "mutate", "--base", "main").report["mutants"]
    slow = contenders.heldout(built, "mutate", "--base", "main", "--budget", "100", files=END_TO_END)
    judged = {each["id"]: each["status"] for each in slow.report["mutants"] if contenders.is_judged(each)}
    reached = [each for each in quick if contenders.is_judged(each) and each["status"] != "no_coverage"]
    lines = {(each["path"], each["start"]["line"]) for each in reached}
    with_verdict = {(each["path"], each["start"]["line"]) for each in reached if each["id"] in judged}
    left = Counter(each["status"] for each in reached if each["id"] not in judged)
    return (
        f"{len(with_verdict)} of the {len(lines)} lines that quick tests reach have a verdict, and "
        f"{sum(each['id'] in judged for each in reached)} of their {len(reached)} mutants, in {slow.seconds:.0f} s; "
        f"the rest, without the slow tests: {dict(left)}"
    )


def long_literal(name: str, rounds: int) -> str:
    built = build(name)

    def table(items: int) -> Run:
        files = {f"{built.package}/table.py": f"TABLE = {list(range(items))}\n"}
        return contenders.heldout(built, "mutate", *files, files=files)

    small, large = medians(rounds, lambda: table(4_000), lambda: table(16_000))
    making, sizes = (
        [run.stages("Making mutants")[0] for run in (small, large)],
        [len(json.dumps(run.report)) / 1e6 for run in (small, large)],
    )
    return (
        f"4,000 items: {small.seconds:.1f} s, {small.megabytes:.0f} MB, a report of {sizes[0]:.1f} MB; four times as "
        f"many take {making[1] / making[0]:.1f} times as long to make, with {sizes[1] / sizes[0]:.1f} times the report"
    )


def repeat(name: str, rounds: int) -> str:
    built = build(name)
    with tempfile.TemporaryDirectory() as cache:

        def run() -> Run:
            return contenders.heldout(built, "mutate", built.module, "--exhaustive", cache=Path(cache))

        cold, (warm,) = run(), medians(rounds, run)
    return f"cold {cold.seconds:.1f} s, repeated {warm.seconds:.2f} s: {warm.seconds / cold.seconds:.3f} of it"


def scaling(name: str, rounds: int) -> str:
    package = build(name).package
    tenth, whole = medians(rounds, lambda: _module(name, package, "--shard", "1/10"), lambda: _module(name, package))
    return (
        f"{tenth.mutants} mutants in {tenth.seconds:.1f} s, {whole.mutants} in {whole.seconds:.1f} s: "
        f"{whole.seconds / tenth.seconds:.1f} times as long, with {whole.megabytes:.0f} MB in heldout's own process"
    )


BENCHMARKS = {
    "mutmut": (mutmut, ("h11", "cachetools", "humanize")),
    "cosmic-ray": (cosmic_ray, ("h11",)),
    "pull-request": (pull_request, tuple(PROJECTS)),
    "long-suite": (long_suite, ("humanize",)),
    "long-literal": (long_literal, ("h11",)),
    "repeat": (repeat, ("h11",)),
    "scaling": (scaling, ("h11",)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("chosen", nargs="*", metavar="BENCHMARK[:PROJECT]", help=", ".join(BENCHMARKS))
    parser.add_argument("--rounds", type=int, default=1, help="report the median of this many")
    arguments = parser.parse_args()
    # As an install from a wheel would have, and as the peers' have.
    compileall.compile_dir(Path(heldout.__file__).parent, quiet=1)
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.system()} {platform.machine()}")
    for choice in arguments.chosen or BENCHMARKS:
        title, _, project = choice.partition(":")
        if title not in BENCHMARKS:
            parser.error(f"there is no benchmark called {title}")
        benchmark, projects = BENCHMARKS[title]
        for name in [project] if project else projects:
            print(f"{title}:{name}  {benchmark(name, arguments.rounds)}", flush=True)


if __name__ == "__main__":
    main()
