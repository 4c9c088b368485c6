"""Suites that end differently under the project's own pytest, or that fail as a whole."""

import textwrap

import pytest

from heldout.model.mutants import CAUGHT_BY_PYTEST, UNCONFIRMED
from heldout.model.reasons import Verdict
from heldout.model.report import Report
from heldout.model.score import Score
from heldout.report.caveats import caveats
from heldout.sandbox.isolation import Isolation

FEE = "def fee(n):\n    return n * 2\n"
RUNS_IT = "import lib\n\ndef test_runs():\n    lib.fee(3)\n"


@pytest.fixture
def mutate(sample):
    def run(lib, tests, conftest="", **options):
        for name, text in (("lib.py", lib), ("test_lib.py", tests), ("conftest.py", conftest)):
            (sample.top / name).write_text(textwrap.dedent(text))
        return sample.mutate(**options)

    return run


def verdicts(result):
    return {(mutant.status.value, mutant.reason) for mutant in result.mutants}


def said(result):
    return caveats(Report(verdict=Verdict.PASSED, mutants=result.mutants, mutation_detail=result.detail))


def test_a_run_that_fails_as_a_whole_kills(mutate):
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


def test_a_mutant_that_leaves_too_little_covered_is_caught_as_the_project_would_catch_it(
    mutate, sample, make_environment
):
    sample.python = make_environment("pytest", "pytest-cov") / "bin/python"
    lib = "def fee(n):\n    if n > 2:\n        n += 1\n    return n\n"
    result = mutate(lib, RUNS_IT, pytest_args=("--cov=lib", "--cov-fail-under=100"))
    statuses = {mutant.replacement: (mutant.status.value, mutant.reason) for mutant in result.mutants}
    assert (statuses["3"], statuses[">="]) == (("killed", CAUGHT_BY_PYTEST), ("survived", None))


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


def test_a_survivor_is_called_unconfirmed_where_the_projects_pytest_is_needed_and_does_not_finish(mutate):
    tests = """
        import os, sys, lib, pytest

        IS_WATCHED = any(name.startswith("_heldout") for name in sys.modules)

        @pytest.mark.skipif(IS_WATCHED, reason="watched")
        def test_only_there():
            pass

        def test_runs():
            lib.fee(3)
            IS_WATCHED or os._exit(2)
    """
    result = mutate(FEE, tests)
    assert verdicts(result) == {("survived", UNCONFIRMED)}
    assert said(result) == ["The project's own pytest does not finish, so it did not confirm 3 survivors."]
