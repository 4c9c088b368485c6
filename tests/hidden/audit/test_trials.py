"""Only what reaches a mutant is run, in a sandbox that is kept, and yet every verdict is that of a whole new run."""

from dataclasses import replace

import pytest

from heldout.config import parse_config
from heldout.deadline import NEVER
from heldout.git.repo import Repo
from heldout.hidden.audit.trials import Trials
from heldout.hidden.run.case_runner import CaseRunner
from heldout.mutation.engine import make_mutants
from heldout.mutation.generate.scope import Scope
from heldout.mutation.options import MutationOptions
from heldout.project import copy
from heldout.project.checkouts import checked_out
from heldout.project.environment import Environment
from heldout.sandbox.isolation import Isolation
from support.sets import as_bytes, with_steps


@pytest.fixture
def trials(checkout, project_python, sandbox):
    """Gives `Trials` in one thread, and the mutants of m.py."""
    made = []

    def trials(code, cases, config="", isolation=Isolation.SANDBOX):
        checkout.commit({"m.py": code})
        config = parse_config(config.encode())
        project = checked_out(Repo.discover(checkout.path), str(project_python), isolation)
        project = replace(project, environment=Environment(config.environment))
        runner = CaseRunner.of(project, as_bytes(cases), "00", config.hidden, jobs=1)
        assert all(result.passed for result in runner.baseline)
        mutants = make_mutants(project, Scope(("m.py",)), config.mutation, MutationOptions())
        made.append(Trials(runner, {result.id for result in runner.baseline}, {"m.py"}))
        return made[-1], mutants

    yield trials
    for each in made:
        each.close()


def caught(trials, mutants, *wanted):
    """Whether each mutant is caught, tried in this order. One is named by the line that it gives."""
    chosen = [next(each for each in mutants if each.mutant.after.strip() == line) for line in wanted]
    failures = trials.judge(chosen, {id for file in trials.files for id in file.cases}, NEVER)
    return [bool(failures[each.mutant.id]) for each in chosen]


def test_case_of_each_kind_reaches_only_what_it_runs(trials):
    names = ("stepped", "oracled", "commanded", "tested", "unused")
    cases = with_steps(steps="call: m:stepped, args: [1], as: r\ncall: m:stepped, args: [!ref r], expect: 1")
    cases["cases.yml"] += """\
- {name: oracle, call: 'm:oracled', oracle: 'ref:negate', examples: 3}
- {name: command, command: [python, -c, 'import m; m.commanded(1)']}
- {name: unseen, command: [python, -I, -c, pass]}
"""
    cases["ref.py"] = "def negate(n: int): return -n"
    cases["test_a.py"] = """
        import asyncio, m
        def test_one(): m.tested(1)
        async def task(): return asyncio.current_task()
        def test_other(): assert asyncio.run(task())
    """
    made, mutants = trials("".join(f"def {name}(n):\n    return -n\n" for name in names), cases)
    reached = {
        each.mutant.function: {id.partition("::")[2] for file in made.files for id in file.reaching(each)} - {"unseen"}
        for each in mutants
    }
    assert reached == dict(zip(names, ({"steps"}, {"oracle"}, {"command"}, {"test_one"}, set()), strict=True))
    assert all(any("cases.yml::unseen" in file.reaching(each) for file in made.files) for each in mutants)
    assert all(file.on_standby for file in made.files)


@pytest.mark.parametrize(
    ("litter", "is_clean"),
    [
        ("open('/tmp/x', 'w')", "not os.path.exists('/tmp/x')"),
        ("open('m.py', 'a').write('#x')", "not open('m.py').read().endswith('#x')"),
        ("os.system('setsid sleep 9 &')", "not any('sleep' in open(f).read() for f in glob.glob('/proc/*/comm'))"),
    ],
    ids=["new file", "edited file", "process"],
)
def test_what_one_mutant_leaves_does_not_fail_the_next(trials, litter, is_clean):
    code = f"""
        import glob, os
        def f(n):
            clean = {is_clean}
            if n < 0:
                {litter}
            m = -n
            return clean
    """
    made, mutants = trials(code, {"a.yml": "cases: [{name: a, call: 'm:f', args: [0], expect: true}]"})
    assert caught(made, mutants, "m = +n", "if n <= 0:", "m = None") == [False] * 3
    assert made.files[0].on_standby


@pytest.mark.parametrize("isolation", [Isolation.SANDBOX, Isolation.NONE])
def test_case_that_only_meets_what_an_earlier_one_made_still_catches(trials, isolation, monkeypatch):
    monkeypatch.setattr("heldout.hidden.audit.file_runner._QUICKER_THAN_A_START", 0)
    code = """
        import functools, pathlib
        @functools.cache
        def rate():
            return 7
        def save():
            pathlib.Path("saved").write_text(str(5))
    """
    cases = with_steps(
        saves="call: m:save, expect: null",
        reads="call: pathlib:Path, args: [saved], as: p\ncall: p.read_text, expect: '5'",
    )
    cases["test_a.py"] = "import m\ndef test_first(): m.rate()\ndef test_second(): assert m.rate() == 7"
    made, mutants = trials(code, cases, isolation=isolation)
    assert caught(made, mutants, "return 8", 'pathlib.Path("saved").write_text(str(6))') == [True, True]


def test_endless_loop_is_caught_and_a_renamed_parameter_is_not(trials, monkeypatch):
    monkeypatch.setattr("heldout.hidden.audit.file_runner._SHORTEST_TIMEOUT", 0.5)
    code = "SIZE = 3\ndef drain(n):\n    while n:\n        n -= 1\n"
    test = "import m, pytest\n@pytest.mark.parametrize('n', [m.SIZE])\ndef test_it(n): m.drain(n)"
    assert caught(*trials(code, {"test_a.py": test}), "n += 1", "SIZE = 4") == [True, False]


def test_servers_are_reused_and_their_data_neither_hides_a_mutant_nor_blames_one(trials, monkeypatch):
    setups, run_setup = [], copy.run_setup
    monkeypatch.setattr(copy, "run_setup", lambda *given: setups.append(1) or run_setup(*given))
    code = """
        import os
        def f(n):
            a = -n
            b = -n
            c = -n
            if n < 0:
                open("db/spoiled", "w")
            if n == 0:
                open("db/row", "w")
            return os.listdir("db")
    """
    cases = {"a.yml": "cases: [{name: a, call: 'm:f', args: [0], expect: [row]}]"}
    made, mutants = trials(code, cases, "environment: {setup: mkdir db}")
    assert made.files
    setups.clear()
    assert caught(made, mutants, "a = +n", "b = +n", "c = +n") == [False] * 3
    assert len(setups) == 1
    assert caught(made, mutants, "if n != 0:", "if n <= 0:", "a = None") == [True, True, False]


def test_mutant_whose_write_is_blocked_gets_no_verdict(trials):
    code = "def f(dry):\n    if not dry:\n        open('.git/HEAD', 'a')\n"
    made, mutants = trials(code, {"test_a.py": "import m\ndef test_it(): m.f(True)"})
    wet = [each for each in mutants if each.mutant.after.strip() == "if dry:"]
    assert (len(wet), made.judge(wet, made.files[0].cases, NEVER)) == (1, {})
