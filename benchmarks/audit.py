"""How fast `hidden audit` judges mutants, beside an earlier commit of heldout. Run it on a quiet machine.

python benchmarks/audit.py [--against COMMIT] [--budget SECONDS] [PROJECT ...]

The public tests' verdicts are cached first. This heldout then judges every mutant, and the earlier one as many as its
budget allows. Each one's start, which is an audit with no time for any mutant, is measured apart and subtracted.
"""

import argparse
import ctypes
import os
import platform
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from corpus import Built, build, clean

TOP = Path(__file__).resolve().parents[1]
NO_LIMIT, NO_TIME = 100_000, 1e-9
H11_FILES = ("connection", "events", "headers", "io", "receivebuffer", "state", "util")
_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}


def cachetools_cases(built: Built, folder: Path) -> None:
    """A small model-written set of pytest, data and oracle cases."""
    shutil.copytree(Path(__file__).with_name("audit_cases"), folder, ignore=shutil.ignore_patterns("__pycache__"))


def h11_cases(built: Built, folder: Path) -> None:
    """The project's own tests, as a large set."""
    folder.mkdir()
    for name in H11_FILES:
        text = (built.repo / built.tests / f"test_{name}.py").read_text()
        text = text.replace("from .helpers", "from h11.tests.helpers").replace("from ..", "from h11.")
        (folder / f"test_{name}.py").write_text(text)


SETS = {"cachetools": cachetools_cases, "h11": h11_cases}


def cpu_clock() -> tuple[Callable[[], float], str]:
    """A clock of the CPU time that this process's descendants use. `wait` would miss those that die with a sandbox."""
    # A software counter of the task clock, which children inherit.
    attributes = ctypes.create_string_buffer(struct.pack("IIQ24xQ", 1, 64, 1, 0b1100010), 64)
    number = _PERF_EVENT_OPEN.get(platform.machine())
    counter = ctypes.CDLL(None).syscall(number, attributes, 0, -1, -1, 0) if number else -1
    if counter >= 0:
        return lambda: struct.unpack("Q", os.read(counter, 8))[0] / 1e9, "heldout's processes"

    def busy() -> float:
        return sum(map(int, Path("/proc/stat").read_text().split()[1:4])) / os.sysconf("SC_CLK_TCK")

    return busy, "the whole machine, as the kernel gives no counter"


@dataclass(frozen=True)
class Run:
    wall: float
    cpu: float
    caught: dict[str, bool]  # by mutant: whether a hidden case caught it


@dataclass(frozen=True)
class Heldout:
    source: Path
    built: Built
    scratch: Path
    cpu: Callable[[], float]

    def run(self, *words: object) -> str:
        env = {name: value for name, value in os.environ.items() if name not in ("CI", "HELDOUT_KEY")}
        env |= {"PYTHONPATH": str(self.source), "XDG_CACHE_HOME": str(self.scratch / "cache")}
        env |= {"HELDOUT_KEY_FILE": str(self.scratch / "key")} if "init" not in words else {}
        command = [sys.executable, "-Pm", "heldout", "hidden", *map(str, words)]
        done = subprocess.run(command, cwd=self.built.repo, env=env, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stdout[-2000:] + done.stderr[-2000:])
        return done.stdout

    def audit(self, budget: float) -> Run:
        wall, cpu = time.perf_counter(), self.cpu()
        out = self.run("audit", "--python", self.built.python, "--jobs", 2, "--budget", budget)
        found = re.findall(r"(?m)^  (\w+)  \S+\.py:\d+  (.*)", out)
        return Run(time.perf_counter() - wall, self.cpu() - cpu, {id: "`  by " in rest for id, rest in found})

    def measure(self, budget: float) -> tuple[Run, Run]:
        """The start alone, and the audit without it."""
        self.scratch.mkdir()
        clean(self.built)
        shutil.rmtree(self.built.repo / ".heldout", ignore_errors=True)
        self.run("init", "--key-file", self.scratch / "key")
        # An audit with no case that passes only fills the cache.
        cases = self.scratch / "cases"
        cases.mkdir()
        (cases / "none.yml").write_text("cases: [{name: fails, call: 'builtins:int', expect: 1}]")
        self.run("seal", cases)
        self.audit(NO_LIMIT)
        shutil.rmtree(cases)
        SETS[self.built.name](self.built, cases)
        self.run("seal", cases, "--reason", "The set to measure")
        start, whole = self.audit(NO_TIME), self.audit(budget)
        shutil.rmtree(self.built.repo / ".heldout")
        return start, Run(whole.wall - start.wall, whole.cpu - start.cpu, whole.caught)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("projects", nargs="*", metavar="PROJECT", help=", ".join(SETS))
    parser.add_argument("--against", default="d9ead64", metavar="COMMIT")
    parser.add_argument("--budget", type=float, default=45, metavar="SECONDS", help="for the earlier commit")
    arguments = parser.parse_args()
    cpu, whose = cpu_clock()
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores. CPU time is that of {whose}.")
    for name in arguments.projects or SETS:
        with tempfile.TemporaryDirectory() as folder:
            scratch, built, runs = Path(folder), build(name), []
            archive = subprocess.check_output(["git", "-C", TOP, "archive", arguments.against, "bot", "templates"])
            subprocess.run(["tar", "-xC", scratch], input=archive, check=True)
            for title, top, budget in ((arguments.against, scratch, arguments.budget), ("now", TOP, NO_LIMIT)):
                subprocess.run([sys.executable, "-m", "compileall", "-q", top / "bot"], check=True)
                start, run = Heldout(top / "bot", built, scratch / f"side{len(runs)}", cpu).measure(budget)
                print(
                    f"{name}, {title}: {len(run.caught):,} mutants in {run.wall:.1f} s and {run.cpu:.1f} s of CPU, "
                    f"after {start.wall:.1f} s and {start.cpu:.1f} s to start",
                    flush=True,
                )
                runs.append(run)
        old, new = runs
        more, both = len(new.caught) / len(old.caught), old.caught.keys() & new.caught.keys()
        differing = sorted(id for id in both if old.caught[id] != new.caught[id])
        print(
            f"{name}: {more * old.wall / new.wall:.1f} times the rate, {more * old.cpu / new.cpu:.1f} by CPU time; "
            f"{len(differing)} of {len(both)} verdicts differ",
            *differing,
            flush=True,
        )


if __name__ == "__main__":
    main()
