"""How fast the mutation engine is, as ratios to other runs on the same machine. Run it with nothing else going on.

python benchmarks/speed.py [--rounds N] [BENCHMARK[:PROJECT] ...]
"""

import argparse
import compileall
import os
import platform
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import contenders
from contenders import Run
from corpus import build

import heldout

SMALL_MODULE = "h11/_util.py"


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
    return contenders.heldout(built, "mutate", module or built.module, "--exhaustive", *more)


def mutmut(name: str, rounds: int) -> str:
    ours, theirs = medians(rounds, lambda: _module(name), lambda: contenders.mutmut(name))
    return f"{_rate('heldout', ours)}, {_rate('mutmut', theirs)}: {ours.rate / theirs.rate:.1f} times the rate"


def cosmic_ray(name: str, rounds: int) -> str:
    ours, theirs = medians(
        rounds, lambda: _module(name, SMALL_MODULE), lambda: contenders.cosmic_ray(name, SMALL_MODULE)
    )
    return f"{_rate('heldout', ours)}, {_rate('cosmic-ray', theirs)}: {ours.rate / theirs.rate:.0f} times the rate"


def pull_request(name: str, rounds: int) -> str:
    built = build(name)
    ours, suite = medians(
        rounds, lambda: contenders.heldout(built, "check", "--base", "main"), lambda: contenders.plain_suite(name)
    )
    return (
        f"{ours.mutants} mutants in {ours.seconds:.1f} s, {ours.seconds / suite.seconds:.1f} plain runs of "
        f"{suite.seconds:.2f} s; three runs and 2 s make {3 * suite.seconds + 2:.1f} s"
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
    "pull-request": (pull_request, ("h11", "cachetools", "humanize", "click")),
    "repeat": (repeat, ("cachetools",)),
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
