"""`heldout grow` beside a plain miner, on the small functions of grow_cases/: what each kills, and what it accuses.

    python benchmarks/grow_functions.py [--keep FILE]

Half of the survivors are held back from grow. A plain miner keeps every property that holds on the suite's own calls.
Each function then meets 500 later valid inputs. A survivor counts if it differs on one, and is killed if a test fails
on it as written, or a property fails on a later input. A false alarm is such a failure on the correct function, or on
one of two correct rewrites of it. The functions are model-written, by grow's author, so expect less on other code.
"""

import argparse
import ast
import copy
import functools
import inspect
import random
import re
import runpy
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
from corpus import HOME

from heldout.behaviour.grow.destination import Destination
from heldout.behaviour.grow.engine import grow
from heldout.behaviour.grow.grown_file import GrownFile
from heldout.behaviour.grow.pool import explore
from heldout.behaviour.grow.properties import fits, propose
from heldout.behaviour.grow.signature import Signature
from heldout.behaviour.grow.survivors import may_test
from heldout.behaviour.listing import Listing
from heldout.behaviour.reading import Sources
from heldout.behaviour.study import open_study, record_all
from heldout.behaviour.values.domain import hypothesis_home
from heldout.config import Config
from heldout.deadline import NEVER, Deadline
from heldout.model.grow import GrownTest
from heldout.model.mutants import MutantStatus
from heldout.mutation.engine import mutate
from heldout.mutation.generate.scope import Scope
from heldout.mutation.generate.source import mutated_file
from heldout.mutation.options import MutationOptions
from heldout.project.interpreter import inspect_interpreter
from heldout.project.project import Project
from heldout.sandbox.isolation import Isolation

CASES = Path(__file__).with_name("grow_cases")
SOURCE = "functions.py"
LATER = runpy.run_path(str(CASES / "later.py"))
INPUTS = 500  # later ones, for each function and regime
SECONDS = 0.5  # of CPU, after which a mutant counts as hanging


@dataclass(frozen=True)
class Test:
    function: str
    kind: str  # property, pinned or mined
    name: str
    written: str | None  # as grow wrote it, with inputs of its own
    statement: str | None  # what a property says of any input


def build() -> Project:
    """With pytest and no Hypothesis, so that a written test has only its listed inputs."""
    top, environment = HOME / "grow/project", HOME / "grow/venv"
    top.mkdir(parents=True, exist_ok=True)
    shutil.copy(CASES / SOURCE, top / SOURCE)
    shutil.copy(CASES / "weak_suite.py", top / "test_functions.py")
    if not (environment / "bin/pytest").exists():
        uv = (sys.executable, "-m", "uv", "--quiet")
        subprocess.run([*uv, "venv", "--python", sys.executable, environment], check=True)
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", environment, "pytest"], check=True)
    return Project(top, top, "", inspect_interpreter(environment / "bin/python"), Isolation.SANDBOX.required())


def load(content: bytes) -> ModuleType:
    module = ModuleType("functions")
    exec(content, vars(module))
    return module


def attempt(action: Callable[[], Any]) -> Any:
    """What it returns, or the class of what it raises."""
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        return action()
    except (Exception, pytest.fail.Exception) as error:
        return ValueError if isinstance(error, ValueError) else type(error)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def hang(*_: object) -> None:
    raise TimeoutError


def meaning(module: ModuleType, function: str, arguments: tuple[Any, ...]) -> Any:
    meant = LATER["MEANING"].get(function, lambda arguments, result: result)
    return attempt(lambda: meant(arguments, getattr(module, function)(*copy.deepcopy(arguments))))


def fails_as_written(test: Test, module: ModuleType) -> bool:
    if not test.written:
        return False
    sys.modules["functions"], names = module, {}
    exec(test.written, names)
    run = names[test.name]
    rows = [row for mark in getattr(run, "pytestmark", ()) for row in mark.args[1]] or [()]
    single = len(inspect.signature(run).parameters) == 1
    return any(attempt(functools.partial(run, *([row] if single else row))) is not None for row in rows)


def fails_later(test: Test, module: ModuleType, inputs: list[dict[str, Any]]) -> bool:
    code = compile(test.statement or "", test.name, "exec")
    names = {**vars(module), "pytest": pytest, "copy": copy}
    return any(attempt(functools.partial(exec, code, names | copy.deepcopy(each))) is not None for each in inputs)


def from_grown(test: GrownTest) -> Test:
    function = next(name for name in LATER["WITHIN"] if test.name.startswith(f"test_{name}_"))
    node = ast.parse(test.source).body[0]
    when = re.search(r", when `(.*)`", ast.get_docstring(node))
    statement = ast.unparse(ast.If(ast.parse(when[1] if when else "True", mode="eval").body, node.body, []))
    return Test(
        function, test.claim, test.name, "\n".join([*test.imports, test.source]), statement if node.args.args else None
    )


def mine(project: Project, real: ModuleType) -> list[Test]:
    """Every property of grow's vocabulary that holds on the suite's own calls."""
    mined = []
    sources = Sources(project)
    recording = record_all(sources, [SOURCE], (), Deadline.after(600), 0.1)
    with hypothesis_home(), open_study(sources, recording, [SOURCE], may_test, random.Random(0), NEVER) as study:
        subjects = [subject for subject in study.recording.subjects if subject.calls]
        for subject in subjects:
            pool = explore(Signature(subject, Listing()), study, 3, 0)
            seen = [subject.defaults | dict(sample.call.arguments) for sample in pool.recorded if fits(pool, sample)]
            proposed = [Test(subject.title, "mined", each.name, None, each.check) for each in propose(pool, subjects)]
            mined += [test for test in proposed if not fails_later(test, real, seen)]
    return mined


def share(hits: int, total: int) -> str:
    return f"{hits}/{total} ({hits / total:.2f})" if total else "-"


def measure(regime: str, tests: list[Test], real: ModuleType, mutants: dict[str, list[tuple[str, ModuleType]]]) -> None:
    later = {name: [draw(random.Random(f"{name}{n}")) for n in range(INPUTS)] for name, draw in LATER[regime].items()}
    meant = {name: [meaning(real, name, each) for each in inputs] for name, inputs in later.items()}
    # A property speaks of the calls that return.
    returning = {
        name: [
            dict(inspect.signature(getattr(real, name)).bind(*each).arguments)
            for each, result in zip(inputs, meant[name], strict=True)
            if result is not ValueError
        ]
        for name, inputs in later.items()
    }

    def differs(name: str, module: ModuleType) -> bool:
        return any(meaning(module, name, each) != result for each, result in zip(later[name], meant[name], strict=True))

    @functools.cache
    def fires(test: Test, module: ModuleType, fresh: bool) -> bool:
        return fails_as_written(test, module) or (fresh and fails_later(test, module, returning[test.function]))

    versions = {"original": real, **{file.stem: load(file.read_bytes()) for file in sorted(CASES.glob("rewrite_*.py"))}}
    correct = [(name, module) for name in later for module in versions.values()]
    assert not any(differs(*each) for each in correct), "a rewrite is not correct"
    wrong = {half: [each for each in group if differs(*each)] for half, group in mutants.items()}
    rows = {
        "grow": (("property", "pinned"), True),
        "- properties": (("property",), True),
        "- pinned examples": (("pinned",), True),
        "grow, written inputs only": (("property", "pinned"), False),
        "plain miner": (("mined",), True),
    }
    print(f"\nLater inputs: {regime}\n\n| | Tests | Kills, shown | Kills, held back | Kills, all | False fires | Net |")
    print("|---" * 7 + "|")
    for label, (kinds, fresh) in rows.items():
        own = [test for test in tests if test.kind in kinds]
        hits = [
            sum(any(fires(test, module, fresh) for test in own if test.function == name) for name, module in group)
            for group in (*wrong.values(), correct)
        ]
        killed, killable = hits[0] + hits[1], sum(map(len, wrong.values()))
        cells = [*map(share, hits, map(len, wrong.values())), share(killed, killable), share(hits[2], len(correct))]
        print(f"| {label} | {len(own)} | {' | '.join(cells)} | {killed / killable - hits[2] / len(correct):.2f} |")
    for test in (test for test in tests if test.kind != "mined"):
        if accused := [name for name, module in versions.items() if fires(test, module, True)]:
            print(f"False fire: {test.name} on {', '.join(accused)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="FILE", help="write the grown tests to this file")
    keep = parser.parse_args().keep
    signal.signal(signal.SIGPROF, hang)
    project, content, options = build(), (CASES / SOURCE).read_bytes(), MutationOptions(jobs=1)
    config = Config()
    config = replace(config, grow=replace(config.grow, budget=3600))  # so that the machine's speed has no say
    result = mutate(project, Scope((SOURCE,)), config.mutation, options)
    survivors = [mutant for mutant in result.mutants if mutant.status is MutantStatus.SURVIVED]
    halves = {"shown": survivors[0::2], "held back": survivors[1::2]}
    growth = grow(project, halves["shown"], config, replace(options, no_cache=True), Destination())
    if keep:
        keep.write_bytes(GrownFile().extended(growth.tests))
    real = load(content)
    tests = [*map(from_grown, growth.tests), *mine(project, real)]
    print(f"{len(LATER['WITHIN'])} functions, {len(result.mutants)} mutants, {len(survivors)} survivors.")
    mutants = {half: [(m.function, load(mutated_file(content, m))) for m in group] for half, group in halves.items()}
    for regime in ("WITHIN", "ACROSS"):
        measure(regime, tests, real, mutants)


if __name__ == "__main__":
    main()
