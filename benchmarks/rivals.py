"""heldout beside irradiate and pytest-gremlins: speed on one module, and wrong verdicts on `traps/`.

python benchmarks/rivals.py [speed] [verdicts]

Each tool makes its own mutants. A verdict is wrong if the suite, run in a new process with that mutant on disk, says
otherwise.
"""

import ast
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import contenders
from contenders import WORKERS, timed
from corpus import Built, build, clean
from verdicts import passes

from heldout.model.mutants import Position
from heldout.mutation.generate.source import SourceText

PINS = ("irradiate==0.4.3", "pytest-gremlins==1.12.2")
TRAPS = "src/traps/core.py"
# The report of pytest-gremlins has no columns, so its own transformer is asked for the edits.
_GREMLINS_EDITS = """
import ast, json, sys
from pytest_gremlins.instrumentation.transformer import transform_source
edits = {}
for each in transform_source(open(sys.argv[1]).read(), sys.argv[1])[0]:
    old, new = each.original_node, ast.unparse(each.mutated_node)
    text = f"({new})" if isinstance(each.mutated_node, ast.expr) else new
    edits[each.gremlin_id] = (old.lineno, old.col_offset + 1), (old.end_lineno, old.end_col_offset + 1), text
json.dump(edits, sys.stderr)
"""
Place = tuple[int, int]  # line and column, from 1


@dataclass(frozen=True)
class Verdict:
    start: Place
    end: Place
    text: str
    caught: bool

    def applied(self, source: str) -> str:
        return source[: _offset(source, self.start)] + self.text + source[_offset(source, self.end) :]


Tool = Callable[[Built, str, str], tuple[float, list[Verdict]]]  # given the module and the folder of tests


def _offset(source: str, place: Place) -> int:
    return SourceText(source, "utf-8").offset(Position(*place))


def _place(position: dict[str, int]) -> Place:
    return position["line"], position["column"]


def heldout(built: Built, module: str, tests: str) -> tuple[float, list[Verdict]]:
    run = contenders.heldout(built, "mutate", module, "--exhaustive")
    return run.seconds, [
        Verdict(
            _place(each["start"]), _place(each["end"]), each["replacement"], each["status"] in ("killed", "timeout")
        )
        for each in filter(contenders.is_judged, run.report["mutants"])
    ]


def irradiate(built: Built, module: str, tests: str) -> tuple[float, list[Verdict]]:
    options = ("--tests-dir", tests, "--workers", WORKERS, "--no-cache", "--python", built.python)
    command = (built.python.with_name("irradiate"), "run", module, *options, "--report", "json", "-o", "report.json")
    seconds, _ = timed(*command, cwd=built.repo, env=built.variables)
    (file,) = json.loads((built.repo / "report.json").read_text())["files"].values()
    source, verdicts = (built.repo / module).read_text(), []
    # It lists a decorated function's mutants twice, with the verdict last, and a line too high for each decorator.
    for each in {each["id"]: each for each in file["mutants"]}.values():
        if each["status"] not in ("Killed", "Timeout", "Survived", "NoCoverage"):
            continue
        old = re.fullmatch(r"replaced `(.*)` with `.*`", each["description"], re.DOTALL)[1]
        line, column = _place(each["location"]["start"])
        starts = ((line + lower, column) for lower in range(4))
        start = next(start for start in starts if source.startswith(old, _offset(source, start)))
        end = start[0], start[1] + len(old)  # which may lie on a later line
        verdicts.append(Verdict(start, end, each["replacement"], each["status"] in ("Killed", "Timeout")))
    return seconds, verdicts


def gremlins(built: Built, module: str, tests: str) -> tuple[float, list[Verdict]]:
    options = (f"--gremlin-targets={module}", f"--gremlin-workers={WORKERS}", "--gremlin-report=json")
    seconds, _ = timed(built.python, "-m", "pytest", "-q", "--gremlins", *options, cwd=built.repo, env=built.variables)
    (report,) = (built.repo / "coverage/gremlins").glob("*.json")
    edits = json.loads(timed(built.python, "-c", _GREMLINS_EDITS, built.repo / module, cwd=built.repo)[1])
    results = [each for each in json.loads(report.read_text())["results"] if each["status"] != "error"]
    return seconds, [Verdict(*edits[each["gremlin_id"]], each["status"] != "survived") for each in results]


TOOLS: dict[str, Tool] = {"heldout": heldout, "irradiate": irradiate, "pytest-gremlins": gremlins}


def speed() -> None:
    rates = []
    for name, tool in TOOLS.items():
        built = build("h11", *(pin for pin in PINS if pin.startswith(name)))
        clean(built)
        seconds, verdicts = tool(built, built.module, built.tests)
        rates.append(len(verdicts) / seconds)
        print(
            f"{built.module}, {name}: {len(verdicts)} mutants in {seconds:.1f} s ({rates[-1]:.1f}/s); "
            f"heldout's rate is {rates[0] / rates[-1]:.1f} times that",
            flush=True,
        )


def _traps(folder: Path, *packages: str) -> Built:
    built = Built("traps", folder / "repo", folder / "venv/bin/python")
    shutil.copytree(Path(__file__).with_name("traps"), built.repo)
    git = ("git", "-c", "user.name=traps", "-c", "user.email=traps@example.invalid")
    uv = (sys.executable, "-m", "uv", "--quiet")
    for command in (
        (*uv, "venv", "--python", sys.executable, folder / "venv"),
        (*uv, "pip", "install", "--compile-bytecode", "--python", built.python, "pytest", *packages, "--editable", "."),
        (*git, "init", "--quiet"),
        (*git, "add", "--all"),
        (*git, "commit", "--quiet", "--message", "traps"),
    ):
        subprocess.run(command, cwd=built.repo, check=True)
    return built


def verdicts() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        plain, truths = _traps(Path(scratch, "plain")), dict[str, bool]()
        source = (plain.repo / TRAPS).read_text()

        def is_caught(mutated: str) -> bool:
            key = ast.dump(ast.parse(mutated))  # the tools share many mutants
            if key not in truths:
                (plain.repo / TRAPS).write_text(mutated)
                truths[key] = not passes(plain, 4)
                clean(plain)
            return truths[key]

        for name, tool in TOOLS.items():
            seconds, found = tool(_traps(Path(scratch, name), *(p for p in PINS if p.startswith(name))), TRAPS, "tests")
            wrong = [each for each in found if each.caught != is_caught(each.applied(source))]
            false_kills, lines = sum(each.caught for each in wrong), sorted({each.start[0] for each in wrong})
            print(
                f"traps, {name}: {len(found)} mutants in {seconds:.1f} s; {len(wrong) - false_kills} wrongly missed, "
                f"{false_kills} wrongly caught, on lines {lines}",
                flush=True,
            )


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ("speed", "verdicts"):
        {"speed": speed, "verdicts": verdicts}[chosen]()
