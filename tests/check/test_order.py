"""What a check does first, what it does side by side, and what it does only once."""

import logging
import sys

import pytest

from heldout.model.reasons import Verdict
from heldout.model.score import Score
from heldout.mutation.options import MutationOptions
from heldout.project.install import Installer, InstallFailed
from heldout.report.comment import render_comment
from support.sets import seal
from support.shop import CODE, RIGHT, TUNED, WITH_UV, checked, codes, data_cases

HONEST = {CODE: RIGHT.replace("n + n", "2 * n")}
GATE = "gate: {mutation_score: 0.9}\n"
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


def told_of(checkout, **fields):
    told = []
    return told, checked(checkout, publish=told.append, **fields)


def test_a_refusal_is_told_before_any_public_test_runs_and_the_end_adds_the_rest(pull, stages):
    told = []
    outcome = checked(pull({CODE: TUNED}), publish=lambda so_far: told.append((so_far, stages())))
    early, begun = next(each for each in told if each[0].report.reasons)
    assert "Public tests" not in begun
    assert (early.evaluated, early.report.reasons, early.report.mutants) == (True, outcome.report.reasons, ())
    assert (early.report.awaits_advice, outcome.report.awaits_advice) == (True, False)
    assert outcome.report.mutants and outcome.report.hidden_detail.base_gap == 0


def test_a_pass_is_decided_by_one_run_of_the_public_tests_which_the_mutants_then_start_from(pull, stages):
    told = []
    outcome = checked(pull(HONEST), publish=lambda so_far: told.append((so_far, stages())))
    ((decided, begun),) = (each for each in told if each[0].is_decided)
    assert (decided.report.verdict, decided.report.public, decided.report.mutants) == (Verdict.PASSED, Score(1, 1), ())
    assert render_comment(decided.report).startswith("### heldout: passed, with advice still to come")
    assert ("Mutation" in begun, outcome.report.verdict, bool(outcome.report.mutants)) == (False, Verdict.PASSED, True)
    assert stages()[: stages().index("Public tests on the base")].count("Public tests") == 1


def test_a_gate_makes_the_mutants_part_of_deciding(pull):
    told, _ = told_of(pull({CODE: RIGHT + "def half(n):\n    return n / 2\n"}, base={".heldout.yml": GATE}))
    assert [codes(each) for each in told if each.is_decided] == [["mutation_score"]]


def test_tests_that_do_not_start_are_an_error_before_any_pass_is_told(pull):
    told, outcome = told_of(pull({**HONEST, "tests/test_shop.py": "import missing\n"}))
    assert [codes(each) for each in told if each.is_decided] == [codes(outcome)] == [["not_measured"]]


@pytest.mark.parametrize(("config", "reasons"), [("", []), (GATE, ["not_measured"])])
def test_trouble_with_the_mutants_is_said_at_the_top_and_changes_only_a_gates_verdict(
    pull, monkeypatch, config, reasons
):
    monkeypatch.setattr("heldout.mutation.engine.Mutation.result", lambda mutation: 1 / 0)
    outcome = checked(pull(HONEST, base={".heldout.yml": config}))
    assert codes(outcome) == reasons
    assert "ZeroDivisionError" in render_comment(outcome.report).partition("| Signal")[0]


def test_a_wrong_setting_takes_nothing_from_a_refusal(pull, monkeypatch):
    monkeypatch.setattr("heldout.mutation.engine.find_spec", lambda name: None)
    checkout = pull({CODE: TUNED, ".heldout.yml": "mutation: {operators: [cosmic-ray]}\n"})
    assert codes(checked(checkout)) == ["hidden_regression", "not_measured"]


def test_the_guards_refusal_does_not_wait_for_the_cases(pull):
    checkout = pull({CODE: TUNED})
    seal(checkout, data_cases((2, 4)), reason="They were wrong.")
    assert [(each.evaluated, codes(each)) for each in told_of(checkout)[0][:2]] == [
        (False, ["hidden_edit"]),
        (True, ["hidden_edit", "hidden_regression"]),
    ]


def test_with_a_server_that_both_share_no_public_test_runs_after_a_hidden_case(pull, stages):
    config = "environment: {ports: [8123], hidden_ports: [8123]}\n"
    assert codes(checked(pull({CODE: TUNED}, base={".heldout.yml": config}))) == ["hidden_regression"]
    assert "Public tests" not in stages()[stages().index("Hidden cases") :]


def test_documentation_costs_one_run_of_the_public_tests(pull, stages, installed):
    checkout = pull({"README.md": "Notes."}, compares=True)
    report = checked(checkout, **INSTALL, options=MutationOptions(jobs=2, no_cache=True)).report
    assert (report.verdict, report.public.passed, report.hidden.passed) == (Verdict.PASSED, 1, 3)
    assert (report.hidden_detail.base.passed, report.hidden_detail.base_gap) == (3, 0)
    assert (list(map(len, installed)), stages().count("Public tests")) == ([2], 1)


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
    report = checked(pull({CODE: TUNED}), **INSTALL).report
    assert (report.hidden_detail.base.passed, report.hidden_detail.broken) == (3, 2)
