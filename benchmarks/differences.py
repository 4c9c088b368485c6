"""`heldout compare` at its default budget: what it shows, and how long it takes beside one plain run of the tests.

python benchmarks/differences.py [tuning | refactor | held-out | corpus | NAME ...] [--seeds N] [--keep FOLDER]

Each call that needs no test is pasted into a new Python on both commits, to see that it gives what the report says.
"""

import argparse
import statistics
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

from contenders import plain_suite
from corpus import PROJECTS, REGRESSIONS, Built, build, clean, heldout

from heldout.model.comparison import Difference
from heldout.report.json_report import read_report

PASTE = """
import ast, sys
*steps, last = ast.parse(sys.argv[1]).body
names = {}
exec(compile(ast.Module(steps, []), "<call>", "exec"), names)
try:
    print(repr(eval(ast.unparse(last), names)) if isinstance(last, ast.Expr) else exec(ast.unparse(last), names))
except Exception as error:
    print("raises", type(error).__name__)
"""


def chosen(words: list[str]) -> list[str]:
    groups = {name: item["group"] for name, item in REGRESSIONS.items()} | dict.fromkeys(PROJECTS, "corpus")
    return [name for name, group in groups.items() if not words or {name, group} & {*words}]


def is_as_reported(built: Built, difference: Difference) -> bool:
    """Whether the call gives two results, and raises exactly where the report says so."""
    printed = []
    for branch in ("main", "pr"):
        subprocess.run(["git", "switch", "--quiet", branch], cwd=built.repo, check=True)
        clean(built)
        command = ["timeout", "20", built.python, "-B", "-c", PASTE, difference.call]
        ran = subprocess.run(command, cwd=built.repo, env=built.variables, capture_output=True, text=True, check=False)
        printed.append(ran.stdout.strip() or "does not return" * (ran.returncode == 124))
    pairs = zip(printed, (difference.base, difference.head), strict=True)
    agree = all(got == said for got, said in pairs if "raises " in (got[:7], said[:7]))
    return agree and all(printed) and printed[0] != printed[1]


def measure(built: Built, seed: int, folder: Path) -> tuple[int, float]:
    """How many differences no test asks for, and the seconds."""
    clean(built)
    start, file = time.monotonic(), folder.resolve() / f"{built.name}-{seed}.json"
    ran = heldout(built, "compare", "--base", "main", "--seed", str(seed), "--json", file)
    seconds, report = time.monotonic() - start, read_report(file)
    if report.differences is None or report.comparison is None:
        print(f"{built.name}, seed {seed}: not run. {ran.stdout}{ran.stderr}", flush=True)
        return 0, seconds
    functions, unexplained = report.comparison.functions, sum(not each.explained for each in report.differences)
    unexplained += report.comparison.more
    explained, compared = sum(each.explained for each in report.differences), sum(each.inputs > 0 for each in functions)
    print(
        f"{built.name}, seed {seed}: {unexplained} unexplained, {explained} explained; "
        f"{report.comparison.inputs:,} inputs to {compared} of {len(functions)} functions; {seconds:.1f} s"
    )
    for each in (each for each in report.differences if not each.explained):
        remark = "" if each.test or is_as_reported(built, each) else "  NOT AS REPORTED"
        print(
            textwrap.indent(f"# {each.function}{remark}\n{each.call}  # {each.base} -> {each.head}", "    "), flush=True
        )
    return unexplained, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder for the JSON reports")
    arguments = parser.parse_args()
    projects = [build(name) for name in chosen(arguments.names)]
    plain = {built.name: plain_suite(built).seconds for built in projects if built.name in PROJECTS}
    for seed in range(arguments.seeds):
        with tempfile.TemporaryDirectory() as scratch:
            results = {built.name: measure(built, seed, arguments.keep or Path(scratch)) for built in projects}
        counts, seconds = zip(*results.values(), strict=True)
        print(f"# seed {seed}: {sum(map(bool, counts))} of {len(counts)} show a difference that no test asks for.")
        print(
            f"# Medians: {statistics.median(counts)} such differences, {statistics.median(seconds):.1f} s.", flush=True
        )
        if plain:
            print(f"# Median plain runs: {statistics.median(results[name][1] / plain[name] for name in plain):.1f}.")


if __name__ == "__main__":
    main()
