import pytest

from heldout.behaviour.grow import engine
from heldout.behaviour.grow.destination import Destination
from heldout.config import Config
from heldout.config.grow import GrowConfig
from heldout.errors import MeasureError
from heldout.mutation.options import MutationOptions, no_progress
from support.growing import survivor, write_project
from support.needs import program
from support.rendering import Page
from support.sets import seal

CODE = "def fee(cents):\n    return 0 if cents > 5000 else 499\n"
TESTS = "from shop import fee\n\ndef test_fee():\n    assert fee(100) == 499\n    assert fee(9000) == 0\n"
PROJECT = {"src/shop/__init__.py": CODE, "tests/test_shop.py": TESTS, ".heldout.yml": "grow: {examples: 150}\n"}
QUICK = Config(grow=GrowConfig(examples=150))
ONE_JOB = MutationOptions(jobs=1, no_cache=True)


def test_grown_tests_leave_no_survivor_and_nothing_else_behind(checkout, sandbox):
    checkout.commit(PROJECT)
    ran = checkout.heldout("grow", "--out", "tests/test_grown.py", "--jobs", 1, report=True)
    assert (ran.code, checkout.git("status", "--porcelain", "--ignored")) == (0, "?? tests/test_grown.py")
    assert "Killed 2 of 2 survivors with 0 property tests and 2 pinned examples" in ran.out
    written = (checkout.path / "tests/test_grown.py").read_text()
    assert '    """Pins today\'s behaviour."""\n    assert fee(5000) == 499\n' in written
    assert all(test["source"] in written for test in ran.report["grown"]["tests"])

    again = checkout.heldout("grow", "--out", "tests/test_grown.py", "--jobs", 1)
    assert (again.code, (checkout.path / "tests/test_grown.py").read_text()) == (0, written)
    assert "No mutant survived" in again.out


def test_tests_for_the_reserve_are_shown_nowhere_and_can_be_sealed(checkout, sandbox):
    checkout.commit(PROJECT)
    seal(checkout, {"test_first.py": TESTS})
    assert checkout.heldout("hidden", "open", "cases").code == 0
    ran = checkout.heldout("grow", "--out", "cases/reserve/test_grown.py", "--jobs", 1, report=True)
    assert "fee(5000)" in (checkout.path / "cases/reserve/test_grown.py").read_text()
    assert (ran.code, ran.report["grown"]) == (0, None)
    assert not any(word in ran.text for word in ("5000", "test_fee", "shop"))
    assert checkout.heldout("hidden", "seal", "cases").code == 0


def test_the_comment_folds_a_test_under_its_survivor(checkout, sandbox):
    checkout.commit({".heldout.yml": "grow: {enabled: true, examples: 150}\ncompare: {enabled: false}\n"})
    checkout.branch()
    checkout.commit({"src/shop/__init__.py": CODE, "tests/test_shop.py": TESTS})
    ran = checkout.heldout("check", "--base", "main", "--jobs", 1, "--markdown", checkout.path.parent / "comment.md")
    page = Page((checkout.path.parent / "comment.md").read_text())
    assert (ran.code, "kill 2 of 2 survivors" in ran.out) == (0, True)
    assert page.text.index("cents >= 5000") < page.text.index("pinning today's") < page.text.index("fee(5000) == 499")
    assert "Grown tests kill 2 of 2 survivors." in page.text


@pytest.mark.parametrize(
    ("words", "env", "complaint"),
    [
        (["--out", "tests/test_shop.py"], {}, "heldout did not grow it"),
        (["--out", "grown.txt"], {}, "pytest could not import grown.txt"),
        (["--out", "tests/test_x.py", "--reserve"], {}, "where it could be committed"),
        (["--out", "../test_x.py", "--reserve"], {"CI": "true"}, "not grown in CI"),
        (["--out", "test_x.py", "--no-sandbox"], {"CI": "true"}, "refused in CI"),
    ],
)
def test_a_bad_destination_is_refused_before_any_work(checkout, words, env, complaint):
    checkout.commit(PROJECT)
    ran = checkout.heldout("grow", *words, env=env)
    assert (ran.code, checkout.git("status", "--porcelain")) == (2, "")
    assert complaint in ran.err


@pytest.mark.parametrize(
    ("version", "packages", "decorator"),
    [
        ("3.10", ("pytest",), '@pytest.mark.parametrize(\n    "a, b",'),
        ("3.13", ("pytest", "hypothesis"), "@given(a=st.integers(1, 50), b=st.integers(2, 30))"),
    ],
)
def test_a_property_uses_hypothesis_only_where_the_project_has_it(
    tmp_path, make_environment, sandbox, version, packages, decorator
):
    files = {
        "shop.py": "def gaps(a, b):\n    yield abs(a - b)\n",
        "test_shop.py": "from shop import gaps\n\ndef test_gaps():\n    assert [*gaps(1, 3), *gaps(5, 2)]\n",
    }
    python = make_environment(*packages, python=program(f"python{version}")) / "bin/python"
    project = write_project(tmp_path, files, python)
    mutant = survivor(project, "abs(a - b)", "a - b")
    (test,) = engine.grow(project, [mutant], QUICK, ONE_JOB, Destination()).tests
    assert decorator in test.source
    assert test.source.endswith("    assert list(gaps(b, a)) == list(gaps(a, b))\n")
    assert test.needs_hypothesis == ("Needs Hypothesis." in test.source) == ("hypothesis" in packages)


def test_a_failure_to_grow_is_a_reason_in_the_report_and_no_error(tmp_path, project_python, monkeypatch):
    def broken(*_):
        raise MeasureError("No sandbox.")

    project = write_project(tmp_path, {"shop.py": CODE}, project_python)
    monkeypatch.setattr(engine, "record_all", broken)
    growth = engine.grow_for_comment(project, [survivor(project, ">", ">=")], QUICK, ONE_JOB, no_progress)
    assert (growth.tests, growth.commonest_reason()) == ((), ("No sandbox.", 1))
