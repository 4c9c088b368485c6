"""Verdicts that the shortcuts get wrong, and a second look puts right."""

import textwrap

import pytest

from heldout.model.mutants import CAUGHT_BY_PYTEST, SPARED_IN_ORDER, UNCONFIRMED
from heldout.model.reasons import Verdict
from heldout.model.report import Report
from heldout.model.score import Score
from heldout.report.caveats import caveats
from heldout.sandbox.isolation import Isolation

FEE = "def fee(n):\n    return n * 2\n"
RUNS_IT = "import lib\n\ndef test_runs():\n    lib.fee(3)\n"


@pytest.fixture
def mutate(sample, monkeypatch):
    def run(lib, tests, conftest="", **options):
        for name, text in (("lib.py", lib), ("test_lib.py", tests), ("conftest.py", conftest)):
            (sample.top / name).write_text(textwrap.dedent(text))
        monkeypatch.delenv("PYTEST_CURRENT_TEST")  # or the project's first test would be seen to change state
        return sample.mutate(**options)

    return run


def verdicts(result):
    return {(mutant.status.value, mutant.reason) for mutant in result.mutants}


def said(result):
    return caveats(Report(verdict=Verdict.PASSED, mutants=result.mutants, mutation_detail=result.detail))


@pytest.mark.parametrize(
    ("name", "default"), [('"debugging"', ""), ("NAME", 'NAME = "debugging"\n')], ids=["in_a_function", "at_import"]
)
def test_what_an_earlier_test_left_in_a_library_spares_a_mutant(mutate, name, default):
    lib = f"import json\n{default}def is_loud():\n    return hasattr(json, {name}) or hasattr(json, '_tracing')\n"
    tests = """
        import json, lib

        def test_leaves_a_name_behind():
            json._tracing = True

        def test_debugging_is_loud(monkeypatch):
            monkeypatch.setattr(json, "debugging", True, raising=False)
            assert lib.is_loud()
    """
    result = mutate(lib, tests)
    statuses = {mutant.replacement: (mutant.status.value, mutant.reason) for mutant in result.mutants}
    assert statuses['"XXdebuggingXX"'] == ("survived", None if default else SPARED_IN_ORDER)
    assert statuses["'XX_tracingXX'"] == ("survived", None)
    assert any("when run alone" in line for line in said(result))


def test_state_that_no_digest_sees_is_caught_by_the_projects_pytest_and_the_report_says_so(mutate):
    tests = """
        import os, lib

        def test_computes():
            os.umask(0o22 if lib.fee(3) == 6 else 0o27)

        def test_checks():
            assert os.umask(0o22) == 0o22
    """
    result = mutate(FEE, tests)
    assert verdicts(result) == {("killed", CAUGHT_BY_PYTEST)}
    assert {mutant.killer for mutant in result.mutants} == {"test_lib.py::test_checks"}
    assert said(result) == ["The project's own pytest caught 3 mutants that heldout's shortcuts missed."]


def test_a_run_that_fails_as_a_whole_kills_though_the_survivor_that_is_shown_passes(mutate):
    conftest = """
        import lib

        def pytest_sessionfinish(session):
            if lib.fee(3) == 9:
                session.exitstatus = 1
    """
    result = mutate(FEE, RUNS_IT, conftest)
    assert [mutant.replacement for mutant in result.mutants if mutant.status.caught] == ["3"]


def test_a_run_that_fails_as_a_whole_with_no_mutant_kills_nothing(mutate):
    result = mutate(FEE, RUNS_IT, "def pytest_sessionfinish(session):\n    session.exitstatus = 1\n")
    assert verdicts(result) == {("survived", None)}
    assert said(result) == ["`pytest` fails as a whole, though no test does."]


def test_survivors_that_fail_only_together_survive(mutate):
    lib = "def total(n):\n    n = abs(n)\n    return abs(n)\n".replace("abs(n)", "n if n > 0 else -n")
    result = mutate(lib, "import lib\n\ndef test_total():\n    assert lib.total(-1) == 1\n")
    assert CAUGHT_BY_PYTEST not in {mutant.reason for mutant in result.mutants}
    assert {mutant.start.line for mutant in result.mutants if mutant.status.missed} == {2, 3}


@pytest.mark.parametrize(("ending", "word"), [("fail", "fails"), ("skip", "is skipped")])
def test_a_test_that_minds_heldout_still_judges_and_lowers_no_score(mutate, ending, word):
    tests = f"""
        import sys, lib, pytest

        def test_nothing():
            pass

        def test_fee():
            if any(name.startswith("_heldout") for name in sys.modules):
                pytest.{ending}("watched")
            assert lib.fee(3) == 6
    """
    result = mutate(FEE, tests) if ending == "skip" else mutate(FEE, tests.replace("if any", "if lib.fee(1) and any"))
    assert (result.public, result.detail.failing_tests) == (Score(2, 2), ())
    assert verdicts(result) == {("killed", CAUGHT_BY_PYTEST)}
    assert said(result)[0].startswith(f"`test_lib.py::test_fee` {word} only under heldout")


def test_a_test_that_the_sandbox_stops_lowers_no_score(mutate, sandbox):
    tests = """
        import lib

        def test_nothing():
            pass

        def test_fee():
            fee = lib.fee(3)
            open("/usr/fee.txt", "w").write(str(fee))
    """
    result = mutate(FEE, tests, isolation=Isolation.SANDBOX)
    assert (result.public, result.detail.failing_tests) == (Score(1, 1), ())
    assert verdicts(result) == {("error", "the tests that run this fail in heldout's sandbox")}
    assert "fails in heldout's sandbox" in said(result)[0]


def test_a_survivor_is_called_unconfirmed_where_the_projects_pytest_does_not_finish(mutate):
    conftest = """
        import os, sys

        def pytest_runtest_setup():
            if not any(name.startswith("_heldout") for name in sys.modules):
                os._exit(2)
    """
    result = mutate(FEE, RUNS_IT, conftest)
    assert verdicts(result) == {("survived", UNCONFIRMED), ("survived", None)}  # only the one that is shown
    assert said(result) == ["The project's own pytest does not finish, so it did not confirm 1 survivor."]
