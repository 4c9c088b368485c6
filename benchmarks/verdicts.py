"""Hold heldout's verdicts to the truth: each mutant written to disk, and the whole suite run in a new process.

python benchmarks/verdicts.py PROJECT [--pull-request] [--sample N] [--report FILE]
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from itertools import chain, zip_longest
from pathlib import Path

from corpus import PROJECTS, Built, build, clean, mutate

from heldout.model.mutants import Mutant
from heldout.mutation.generate.source import mutated_file
from heldout.report.json_report import read_report


def passes(built: Built, seconds: float) -> bool:
    command = [built.python, "-B", "-m", "pytest", "-xq", "-p", "no:cacheprovider", *built.pytest_args]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd=built.repo, env=built.variables, stdout=quiet, stderr=quiet, start_new_session=True
    ) as suite:
        try:
            return suite.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            os.killpg(suite.pid, signal.SIGKILL)
            return False


def judged(built: Built, scope: list[str], report: Path | None) -> list[Mutant]:
    """Missed and caught mutants in turn, so that a sample holds as many of the rarer kind as it can."""
    with tempfile.NamedTemporaryFile() as file:
        mutants = list((read_report(report) if report else mutate(built, scope, Path(file.name))).mutants)
    random.Random(0).shuffle(mutants)
    kinds = [m for m in mutants if m.status.missed], [m for m in mutants if m.status.caught]
    return [mutant for mutant in chain(*zip_longest(*kinds)) if mutant]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("project", choices=PROJECTS)
    parser.add_argument("--pull-request", action="store_true", help="the changed lines, instead of the module")
    parser.add_argument("--sample", type=int)
    parser.add_argument("--report", type=Path, help="check this report from findings.py, instead of making one")
    arguments = parser.parse_args()
    built = build(arguments.project)
    clean(built)
    scope = ["--base", "main"] if arguments.pull_request else [built.module, "--exhaustive"]
    mutants = judged(built, scope, arguments.report)
    started = time.monotonic()
    if not passes(built, 600):
        raise SystemExit("The suite fails with no mutant.")
    limit, wrong, sample = 2 + 4 * (time.monotonic() - started), 0, mutants[: arguments.sample]
    for mutant in sample:
        file = built.repo / mutant.path
        file.write_bytes(mutated_file(file.read_bytes(), mutant))
        if passes(built, limit) != mutant.status.missed:
            wrong += 1
            print(f"{mutant.path}:{mutant.start.line} is not {mutant.status}: {json.dumps(mutant.after.strip())}")
        clean(built)
    print(f"{wrong} wrong of {len(sample)}")
    return int(bool(wrong or not sample))


if __name__ == "__main__":
    sys.exit(main())
