"""What a check does first, what it does side by side, and what it does only once."""

import logging
import sys

import pytest

from heldout.model.reasons import Verdict
from heldout.model.report import Signal
from heldout.mutation.options import MutationOptions
from heldout.project.install import Installer, InstallFailed
from support.sets import seal
from support.shop import CODE, RIGHT, TUNED, WITH_UV, checked, codes, data_cases

NO_COMPARISON = {".heldout.yml": "compare: {enabled: false}\n"}
INSTALL = {"install": "uv pip install pytest", "python": sys.executable, "env": WITH_UV, "head": "HEAD"}


@pytest.fixture
def stages(caplog):
    caplog.set_level(logging.DEBUG, "heldout")
    return lambda: [line.removesuffix(": started") for line in caplog.messages if line.endswith(": started")]


@pytest.fixture
def installed(monkeypatch):
    """The commits of each call."""
    calls, install = [], Installer.install_together
    monkeypatch.setattr(Installer, "install_together", lambda *given: calls.append(given[2]) or install(*given))
    return calls


def test_a_refusal_is_told_before_any_public_test_runs_and_the_end_adds_the_rest(pull, stages):
    told = []
    outcome = checked(pull({CODE: TUNED}, base=NO_COMPARISON), on_judged=lambda so_far: told.append((so_far, stages())))
    ((early, begun),) = told
    assert "Public tests" not in begun
    assert (early.evaluated, early.report.reasons, early.report.mutants) == (True, outcome.report.reasons, ())
    assert Signal.MUTANTS in early.report.not_run and Signal.MUTANTS not in outcome.report.not_run
    assert outcome.report.mutants and outcome.report.hidden_detail.base_gap == 0


def test_an_evaluation_that_refuses_nothing_is_told_early_too(pull):
    told = []
    outcome = checked(pull({CODE: RIGHT.replace("n + n", "2 * n")}, base=NO_COMPARISON), on_judged=told.append)
    assert (outcome.report.verdict, [each.evaluated for each in told]) == (Verdict.PASSED, [True])


def test_the_guards_refusal_does_not_wait_for_the_cases(pull):
    checkout, told = pull({CODE: TUNED}, base=NO_COMPARISON), []
    seal(checkout, data_cases((2, 4)), reason="They were wrong.")
    checked(checkout, on_judged=told.append)
    assert [(each.evaluated, codes(each)) for each in told] == [
        (False, ["hidden_edit"]),
        (True, ["hidden_edit", "hidden_regression"]),
    ]


def test_with_a_server_that_both_share_no_public_test_runs_after_a_hidden_case(pull, stages):
    config = "compare: {enabled: false}\nenvironment: {ports: [8123], hidden_ports: [8123]}\n"
    told = []
    outcome = checked(pull({CODE: TUNED}, base={".heldout.yml": config}), on_judged=told.append)
    assert (codes(outcome), told) == (["hidden_regression"], [])
    assert "Public tests" not in stages()[stages().index("Hidden cases") :]


def test_documentation_costs_one_run_of_the_public_tests_beside_the_hidden_cases(pull, stages, installed):
    report = checked(pull({"README.md": "Notes."}), **INSTALL, options=MutationOptions(jobs=2, no_cache=True)).report
    assert (report.verdict, report.public.passed, report.hidden.passed) == (Verdict.PASSED, 1, 3)
    assert (report.hidden_detail.base.passed, report.hidden_detail.base_gap) == (3, 0)
    assert (list(map(len, installed)), stages().count("Public tests")) == ([2], 1)
    assert stages().index("Mutation") < stages().index("Hidden cases") < stages().index("Growing tests")


def test_code_that_the_install_makes_from_documentation_is_each_commits_own(pull):
    base = {CODE: "from ._rate import RATE\n\ndef double(n):\n    return n * RATE\n", "docs/rate.txt": "RATE = 2\n"}
    install = {**INSTALL, "install": "uv pip install pytest; cp docs/rate.txt src/shop/_rate.py"}
    assert codes(checked(pull({"docs/rate.txt": "RATE = 3\n"}, base=base), **install)) == ["hidden_regression"]


def test_an_install_that_fails_beside_another_is_tried_again_alone(pull, monkeypatch):
    install = Installer.install_together

    def crowded(installer, repo, commits, stack):
        made = install(installer, repo, commits[:1], stack)
        return made + [InstallFailed("No memory was left.")] * (len(commits) - 1)

    monkeypatch.setattr(Installer, "install_together", crowded)
    report = checked(pull({CODE: TUNED}, base=NO_COMPARISON), **INSTALL).report
    assert (report.hidden_detail.base.passed, report.hidden_detail.broken) == (3, 2)
