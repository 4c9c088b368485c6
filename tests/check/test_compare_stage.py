"""When the comparison runs, on what, and what becomes of its result. A stand-in takes the engine's place."""

import json
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from heldout.check.versions import Versions
from heldout.cli import heldout
from heldout.cli._local import last_report
from heldout.config import Config, parse_config
from heldout.errors import MeasureError, UsageError
from heldout.model.change import Absent
from heldout.model.comparison import Compared, Comparison
from heldout.model.reasons import Verdict
from heldout.model.report import COMPARISON_OFF, Signal
from heldout.mutation.options import MutationOptions
from heldout.project.install import InstallFailed
from heldout.sandbox.isolation import Isolation
from support.reports import comparison, difference
from support.shop import CODE, RIGHT, checked

CHANGE = {CODE: RIGHT.replace("n + n", "2 * n")}
FOUND = Compared((difference(),), comparison())
OFF = {".heldout.yml": "compare: {enabled: false}\n"}


def sources(project):
    return {path: (project.root / path).read_text() for path, _ in project.files() if path.startswith("src/")}


@pytest.fixture
def pull(pull):
    return partial(pull, compares=True)


@pytest.fixture(autouse=True)
def engine(monkeypatch):
    """Notes what the engine is given, and raises its `error` if it has one."""
    noted = SimpleNamespace(calls=[], error=None)

    def compare(base, merged, change, config, options, progress, *, paths, seed, tests_at):
        sides = {"files": [sources(base), sources(merged)], "isolations": {base.isolation, merged.isolation}}
        noted.calls.append(SimpleNamespace(**sides, config=config, options=options, paths=paths, seed=seed))
        if noted.error:
            raise noted.error
        return FOUND

    monkeypatch.setattr("heldout.behaviour.compare.engine.compare", compare)
    return noted


@pytest.fixture
def made(monkeypatch):
    """The `names` of the versions that get made. `alter` may change one, or raise."""
    noted, make = SimpleNamespace(names=[], alter=lambda name, project: project), Versions._make

    def noting(versions, commit, name):
        noted.names.append(name)
        return noted.alter(name, make(versions, commit, name))

    monkeypatch.setattr(Versions, "_make", noting)
    return noted


def moved_on(checkout, files):
    checkout.git("checkout", "-q", "main")
    checkout.commit(files)
    checkout.git("checkout", "-q", "pr")
    return checkout


def why_not_run(outcome):
    report = outcome.report
    assert (report.verdict, report.differences, report.comparison) == (Verdict.PASSED, None, None)
    return report.not_run[Signal.COMPARE]


def test_the_tip_of_the_base_is_compared_with_the_merge_in_the_sandbox_and_the_verdict_stands(pull, engine):
    later = {"src/later.py": "LATER = 1\n"}
    report = checked(moved_on(pull(CHANGE, cases=None), later), isolation=Isolation.MOUNTS).report
    [call] = engine.calls
    assert (call.files, call.isolations) == ([{CODE: RIGHT, **later}, CHANGE | later], {Isolation.SANDBOX})
    assert (report.verdict, report.differences, report.comparison) == (Verdict.PASSED, *vars(FOUND).values())
    assert Signal.COMPARE not in report.not_run


def test_a_pass_does_not_wait_for_it(pull, engine):
    compared = []
    outcome = checked(pull(CHANGE), publish=lambda so_far: compared.append((so_far.is_decided, len(engine.calls))))
    assert (outcome.report.verdict, compared[-1], len(engine.calls)) == (Verdict.PASSED, (True, 0), 1)


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (MeasureError("No pytest.\nIts output."), "No pytest."),
        (UsageError("Wrong."), "Wrong."),
        (KeyError("private"), "heldout failed unexpectedly (KeyError)"),
    ],
)
def test_whatever_it_raises_only_says_why_it_did_not_run(pull, engine, error, said):
    engine.error = error
    why = why_not_run(checked(pull(CHANGE, cases=None)))
    assert why.startswith(said) and "output" not in why and "private" not in why


def test_a_conflict_leaves_it_not_run(pull):
    checkout = moved_on(pull(CHANGE, cases=None), {CODE: RIGHT.replace("n + n", "n * 2")})
    assert "conflicts with its base" in why_not_run(checked(checkout))


def test_a_base_that_cannot_be_installed_leaves_it_not_run(pull, engine, made):
    def fail(name, project):
        if name == "the base":
            raise InstallFailed("The install command ended with exit code 1.\nIts output.")
        return project

    made.alter = fail
    why = why_not_run(checked(pull(CHANGE, cases=None)))
    assert (why, engine.calls) == ("The base could not be installed. The install command ended with exit code 1.", [])


def test_a_file_that_only_the_merge_lacks_does_not_change_the_verdict(pull, made):
    absent = (Absent("lib", "It could not be fetched."),)
    made.alter = lambda name, project: replace(project, absent=absent) if name == "the merge" else project
    report = checked(moved_on(pull(CHANGE | {".gitmodules": ""}, cases=None), {"README.md": "Later."})).report
    assert (report.verdict, report.absent) == (Verdict.PASSED, absent)


def test_without_a_sandbox_it_does_not_run_and_makes_no_version(pull, made, monkeypatch):
    monkeypatch.setattr("heldout.check.comparing.sandbox_problem", lambda: "bubblewrap is not installed")
    why = why_not_run(checked(pull(CHANGE, cases=None), isolation=Isolation.NONE))
    assert (why, made.names) == ("No sandbox: bubblewrap is not installed.", ["the head"])


def test_a_change_with_no_product_code_is_empty_and_makes_no_version(pull, engine, made):
    change = {"README.md": "Notes.", "docs/conf.py": "a = 1\n", "tests/test_more.py": "def test_more(): ...\n"}
    report = checked(pull(change, cases=None)).report
    assert (report.differences, report.comparison, made.names, engine.calls) == ((), Comparison(), ["the head"], [])


def test_the_base_can_switch_it_off(pull, made):
    assert why_not_run(checked(pull(CHANGE, cases=None, base=OFF))) == COMPARISON_OFF
    assert made.names == ["the head"]


@pytest.mark.parametrize(("config", "budget"), [("compare: {budget: 7}\n", 7), ("broken: [\n", 60)])
def test_a_change_cannot_switch_it_off(pull, engine, config, budget):
    checked(pull(CHANGE | OFF, cases=None, base={".heldout.yml": config}))
    assert [call.config.compare.budget for call in engine.calls] == [budget]


def test_its_settings_are_not_among_the_rules():
    assert parse_config(OFF[".heldout.yml"].encode()).rules == Config().rules


def test_only_the_first_shard_compares_and_no_merge_group_does(pull, engine):
    checkout = pull(CHANGE, cases=None)
    assert "first shard" in why_not_run(checked(checkout, options=MutationOptions(shard=(2, 2))))
    assert "queued" in why_not_run(checked(checkout, queued=True))
    assert engine.calls == []
    assert checked(checkout, options=MutationOptions(shard=(1, 2))).report.differences


@pytest.fixture
def command(pull, monkeypatch):
    """Runs `heldout compare` in this process, on uncommitted work, where the base has the stage off."""
    checkout = pull({}, cases=None, base=OFF)
    checkout.write(CHANGE)
    monkeypatch.chdir(checkout.path)
    for name, value in checkout.env.items():
        monkeypatch.setenv(name, value)
    return lambda *words: CliRunner().invoke(heldout, ["compare", "--base", "main", *words], standalone_mode=False)


def test_the_command_compares_uncommitted_work_with_its_options_and_exits_with_0(command, engine, tmp_path):
    files = {name: tmp_path / name for name in ("json", "markdown", "html", "sarif", "stryker")}
    outputs = [f"--{name}={file}" for name, file in files.items()]
    ignored = ("--exhaustive", "--no-cache", "--shard=2/2")
    ran = command("./src/shop/", "--seed=4", "--budget=9", "--jobs=1", *ignored, *outputs, "--", "-k", "two")
    [call] = engine.calls
    assert (ran.return_value, call.files, call.isolations) == (0, [{CODE: RIGHT}, CHANGE], {Isolation.SANDBOX})
    assert (call.paths, call.seed, call.config.compare.budget) == (["src/shop"], 4, 9)
    assert (call.options.jobs, call.options.pytest_args) == (1, ("-k", "two"))
    assert json.loads(files["json"].read_text())["differences"][0]["head"] == "raises KeyError"
    for text in (ran.output, files["markdown"].read_text()):
        assert ("refund(500, 'JPY')" in text, "passed" in text) == (True, False)
    assert not last_report().exists()


def test_the_command_leaves_the_sandbox_only_when_told_to(command, engine):
    assert "without a sandbox" in command("--no-sandbox").output
    assert Isolation.SANDBOX not in engine.calls[0].isolations


def test_the_command_says_so_if_its_paths_hold_no_change(command, engine):
    assert ("Nothing was compared" in command("tests").output, engine.calls) == (True, [])
    assert isinstance(command("missing.py").exception, UsageError)


def test_a_command_that_cannot_run_exits_with_3_and_a_reason(pull):
    checkout = moved_on(pull(CHANGE, cases=None), {CODE: RIGHT.replace("n + n", "n * 2")})
    ran = checkout.heldout("compare", "--base", "main", report=True)
    assert (ran.code, ran.reasons, ran.report["differences"]) == (3, ["not_measured"], None)
    assert "conflicts" in ran.report["not_run"]["compare"] and "conflicts" in ran.err
