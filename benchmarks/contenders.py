"""One timed run of each tool: a whole process, from a clean checkout, with two workers."""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from corpus import PROJECTS, Built, build, clean

WORKERS = "2"
# Prints the peak memory of heldout's own process, which its workers' would otherwise hide.
_HELDOUT = """
import atexit, resource, sys
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, file=sys.stderr))
from heldout.cli import main
main()
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    mutants: int = 0  # those that got a verdict
    megabytes: float = 0

    @property
    def rate(self) -> float:
        return self.mutants / self.seconds


def _timed(*words: str | Path, cwd: Path, env: Mapping[str, str] | None = None) -> tuple[float, str]:
    variables = {name: value for name, value in os.environ.items() if name not in ("CI", "PYTHONDONTWRITEBYTECODE")}
    started = time.perf_counter()
    done = subprocess.run(words, cwd=cwd, env=variables | dict(env or {}), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{words[0]} failed in {cwd}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return time.perf_counter() - started, done.stderr


def plain_suite(name: str) -> Run:
    built = build(name)
    clean(built)
    return Run(_timed(built.python, "-m", "pytest", "-q", "-p", "no:cacheprovider", cwd=built.repo)[0])


def heldout(built: Built, *arguments: str, cache: Path | None = None) -> Run:
    clean(built)
    with tempfile.NamedTemporaryFile() as report:
        options = ["--python", str(built.python), "--jobs", WORKERS, "--json", report.name]
        options += [] if cache else ["--no-cache"]
        env = {"XDG_CACHE_HOME": str(cache)} if cache else {}
        seconds, errors = _timed(sys.executable, "-P", "-c", _HELDOUT, *arguments, *options, cwd=built.repo, env=env)
        statuses = [mutant["status"] for mutant in json.loads(Path(report.name).read_text())["mutants"]]
    judged = sum(status in ("killed", "timeout", "survived", "no_coverage") for status in statuses)
    return Run(seconds, judged, int(errors.split()[-1]) / 1024)


def mutmut(name: str) -> Run:
    built = build(name, f"mutmut=={version('mutmut')}")
    clean(built)
    with (built.repo / "pyproject.toml").open("a") as config:
        config.write(
            f'\n[tool.mutmut]\nsource_paths = ["{built.package}"]\nonly_mutate = ["{built.module}"]\n'
            f'pytest_add_cli_args_test_selection = ["{built.tests}"]\n'
            f'process_isolation = "{PROJECTS[name].get("mutmut_isolation", "fork")}"\n'
        )
    seconds, _ = _timed(built.python.with_name("mutmut"), "run", "--max-children", WORKERS, cwd=built.repo)
    codes = json.loads((built.repo / "mutants" / f"{built.module}.meta").read_text())["exit_code_by_key"]
    return Run(seconds, sum(code is not None for code in codes.values()))


def cosmic_ray(name: str, module: str) -> Run:
    """With its local distributor, which has one worker: it edits the checkout in place."""
    built = build(name, f"cosmic-ray=={version('cosmic-ray')}")
    clean(built)
    (built.repo / "cosmic.toml").write_text(
        f'[cosmic-ray]\nmodule-path = "{module}"\ntimeout = 10.0\nexcluded-modules = []\n'
        f'test-command = "{built.python} -m pytest -xq -p no:cacheprovider"\n[cosmic-ray.distributor]\nname = "local"\n'
    )
    program = built.python.with_name("cosmic-ray")
    seconds = sum(_timed(program, step, "cosmic.toml", "cosmic.sqlite", cwd=built.repo)[0] for step in ("init", "exec"))
    with closing(sqlite3.connect(built.repo / "cosmic.sqlite")) as session:
        return Run(seconds, session.execute("select count(*) from work_results").fetchone()[0])
