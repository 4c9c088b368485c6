"""One timed run of each tool: a whole process, from a clean checkout, with two workers."""

import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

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
    report: dict[str, Any] = field(default_factory=dict)
    log: str = ""

    @property
    def rate(self) -> float:
        return self.mutants / self.seconds

    def stages(self, name: str) -> list[float]:
        """The seconds that `--verbose` gave for each stage of this name, in the order in which they ended."""
        return [float(seconds) for seconds in re.findall(rf" s  {name}: took ([\d.]+) s", self.log)]


def timed(*words: str | Path, cwd: Path, env: Mapping[str, str] | None = None) -> tuple[float, str]:
    """The seconds that a command takes, and its standard error."""
    variables = {name: value for name, value in (env or os.environ).items() if name != "PYTHONDONTWRITEBYTECODE"}
    started = time.perf_counter()
    done = subprocess.run(words, cwd=cwd, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{words[0]} failed in {cwd}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return time.perf_counter() - started, done.stderr


def plain_suite(built: Built, *more: str) -> Run:
    clean(built)
    command = (built.python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *built.pytest_args, *more)
    return Run(timed(*command, cwd=built.repo, env=built.variables)[0])


def heldout(built: Built, *arguments: str, cache: Path | None = None, files: Mapping[str, str] | None = None) -> Run:
    """In the sandbox. `files` are written into the checkout first."""
    clean(built)
    for path, text in (files or {}).items():
        (built.repo / path).write_text(text)
    with tempfile.NamedTemporaryFile() as file:
        options = ["--verbose", "--python", str(built.python), "--jobs", WORKERS, "--json", file.name]
        options += [] if cache else ["--no-cache"]
        env = {**os.environ, "CI": "true", **({"XDG_CACHE_HOME": str(cache)} if cache else {})}
        command = (sys.executable, "-P", "-c", _HELDOUT, *arguments, *options, "--", *built.pytest_args)
        seconds, log = timed(*command, cwd=built.repo, env=env)
        report = json.loads(Path(file.name).read_text())
    clean(built)
    return Run(seconds, sum(map(is_judged, report["mutants"])), int(log.split()[-1]) / 1024, report, log)


def is_judged(mutant: Mapping[str, Any]) -> bool:
    return mutant["status"] in ("killed", "timeout", "survived", "no_coverage")


def mutmut(name: str) -> Run:
    built = build(name, f"mutmut=={version('mutmut')}")
    clean(built)
    with (built.repo / "pyproject.toml").open("a") as config:
        config.write(
            f'\n[tool.mutmut]\nsource_paths = ["{built.package}"]\nonly_mutate = ["{built.module}"]\n'
            f'pytest_add_cli_args_test_selection = ["{built.tests}"]\n'
            f'process_isolation = "{PROJECTS[name].get("mutmut_isolation", "fork")}"\n'
        )
    seconds, _ = timed(built.python.with_name("mutmut"), "run", "--max-children", WORKERS, cwd=built.repo)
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
    seconds = sum(timed(program, step, "cosmic.toml", "cosmic.sqlite", cwd=built.repo)[0] for step in ("init", "exec"))
    with closing(sqlite3.connect(built.repo / "cosmic.sqlite")) as session:
        return Run(seconds, session.execute("select count(*) from work_results").fetchone()[0])
