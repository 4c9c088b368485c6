import sys
from dataclasses import replace
from pathlib import Path

import pytest

from heldout.hidden.results import CannotStart, Label, Outcome
from heldout.hidden.run.all_files import run_cases
from heldout.project.interpreter import inspect_interpreter
from heldout.sandbox.isolation import Isolation
from support.needs import program

SHOP = {"src/shop/__init__.py": "def double(n):\n    return 2 * n\n"}
DOUBLES = {"test_a.py": "from shop import double\n\ndef test_double():\n    assert double(2) == 4\n"}


def outcomes(results):
    return {name: result.outcome for name, result in results.items()}


def test_only_a_reported_pass_is_a_pass(run):
    cases = """
        import os, unittest
        import pytest

        @pytest.fixture
        def fails_afterwards():
            yield
            raise RuntimeError

        def test_passes(): pass
        def test_fails(): assert 1 == 2
        def test_skips(): pytest.skip()
        @pytest.mark.xfail
        def test_expected_to_fail(): assert False
        @pytest.mark.xfail
        def test_passes_unexpectedly(): pass
        def test_teardown_fails(fails_afterwards): pass
        def test_crashes(): os._exit(0)
        def test_ends_the_session(): pytest.exit("done", returncode=0)
        def test_hangs():
            while True: pass
        async def test_is_never_awaited(): pass

        class Old(unittest.TestCase):
            def test_fails(self): self.assertEqual(1, 2)
            def test_fails_in_part(self):
                for number in (0, 1):
                    with self.subTest(number):
                        self.assertTrue(number)
            def test_comes_last(self): pass
    """
    found = outcomes(run(SHOP, {"test_a.py": cases}, timeout=3))
    assert found.pop("test_is_never_awaited") is not Outcome.PASSED
    assert found == {
        "test_passes": Outcome.PASSED,
        "test_fails": Outcome.FAILED,
        "test_skips": Outcome.SKIPPED,
        "test_expected_to_fail": Outcome.SKIPPED,
        "test_passes_unexpectedly": Outcome.SKIPPED,
        "test_teardown_fails": Outcome.FAILED,
        "test_crashes": Outcome.CRASHED,
        "test_ends_the_session": Outcome.CRASHED,
        "test_hangs": Outcome.TIMED_OUT,
        "Old::test_fails": Outcome.FAILED,
        "Old::test_fails_in_part": Outcome.FAILED,
        "Old::test_comes_last": Outcome.PASSED,
    }


@pytest.mark.parametrize(
    ("code", "outcome"),
    [
        ("def halve(n): ...", Outcome.MISSING),
        ("import a_dependency_that_is_gone", Outcome.NOT_STARTED),
        ("def double(:", Outcome.NOT_STARTED),
    ],
)
def test_file_that_cannot_be_imported_fails_each_of_its_cases(run, code, outcome):
    result = run({"src/shop/__init__.py": code}, DOUBLES)["test_double"]
    assert (result.outcome, result.collected) == (outcome, False)


def test_cases_use_their_own_helpers_fixtures_and_data(run):
    cases = {
        "conftest.py": "import pytest\n\n@pytest.fixture\ndef two():\n    return 2\n",
        "helpers.py": "def twice(n):\n    return n + n\n",
        "money/prices.json": "[21]",
        "money/test_a.py": """
            import json, pathlib
            from helpers import twice
            from shop import double

            def test_it(two):
                [price] = json.loads(pathlib.Path(__file__).with_name("prices.json").read_text())
                assert (double(price), double(two)) == (twice(price), 4)
        """,
    }
    assert outcomes(run(SHOP, cases)) == {"test_it": Outcome.PASSED}


@pytest.mark.parametrize(("folder", "helpers"), [("tests", "helpers"), ("src/shop/tests", "shop.tests.helpers")])
def test_fixtures_and_helpers_are_the_bases(run, folder, helpers):
    def with_tests(word):
        return {
            **SHOP,
            **({f"{folder}/__init__.py": ""} if "." in helpers else {}),
            "conftest.py": f"import pytest\n\n@pytest.fixture\ndef outer():\n    return {word!r}\n",
            f"{folder}/conftest.py": f"import pytest\n\n@pytest.fixture\ndef inner():\n    return {word!r}\n",
            f"{folder}/unit/conftest.py": f"import pytest\n\n@pytest.fixture\ndef nested():\n    return {word!r}\n",
            f"{folder}/helpers.py": f"WORD = {word!r}\n",
        }

    case = f"""
        from {helpers} import WORD

        def test_it(outer, inner, nested):
            assert (outer, inner, nested, WORD) == ("base",) * 4
    """
    head = {**with_tests("head"), f"{folder}/helpers/__init__.py": "WORD = 'head'\n"}
    assert run(head, {"unit/test_a.py": case}, base=with_tests("base"))["test_it"].detail == ""


def test_hidden_conftest_that_lacks_a_name_is_no_failure_of_the_projects_import(run):
    [result] = run(SHOP, {**DOUBLES, "conftest.py": "from shop import twice\n"}).values()
    assert (result.outcome, result.missing, result.unwritten) == (Outcome.MISSING, "twice", True)


def test_base_conftest_that_no_longer_imports_fails_only_the_cases_that_need_it(run):
    conftest = "import pytest\nfrom shop import old_name\n\n@pytest.fixture\ndef cart(): ...\n"
    cases = {"test_a.py": DOUBLES["test_a.py"] + "\ndef test_cart(cart): pass\n"}
    results = run(SHOP, cases, base={**SHOP, "tests/conftest.py": conftest})
    assert outcomes(results) == {"test_double": Outcome.PASSED, "test_cart": Outcome.FAILED}
    assert "cannot import name 'old_name'" in results["test_cart"].detail


def test_product_folder_called_testing_stays_the_heads(run):
    case = "from shop.testing import WORD\n\ndef test_it():\n    assert WORD == 'head'\n"
    head, base = ({**SHOP, "src/shop/testing/__init__.py": f"WORD = {word!r}"} for word in ("head", "base"))
    assert run(head, {"test_a.py": case}, base=base)["test_it"].passed


def test_project_found_through_pytests_pythonpath_setting(run):
    code = {"app/code/shop.py": SHOP["src/shop/__init__.py"], "pytest.ini": "[pytest]\npythonpath = app/code\n"}
    assert run(code, DOUBLES)["test_double"].passed


def test_only_the_plugins_that_the_policy_names_are_loaded(version, suite_of):
    project = version(SHOP, inspect_interpreter(Path(sys.executable)))
    cases = {"test_a.py": "def test_it(worker_id):\n    assert worker_id == 'master'\n"}
    [without] = run_cases(project, suite_of(cases, project))
    [named] = run_cases(project, suite_of(cases, project, plugins=("pytest-xdist",)))
    assert (without.outcome, named.outcome) == (Outcome.FAILED, Outcome.PASSED)


def test_plugin_that_is_not_installed_is_an_error(run):
    with pytest.raises(CannotStart, match=r"The plugin `asyncio`, which `hidden\.plugins` names, is not installed"):
        run(SHOP, DOUBLES, plugins=("asyncio",))


def test_environment_without_pytest_is_an_error(version, suite_of, interpreter):
    project = version(SHOP, replace(interpreter, site_packages=()))
    with pytest.raises(CannotStart, match="pytest is not installed in"):
        run_cases(project, suite_of(DOUBLES, project))


def test_a_file_sees_no_other_case_and_nothing_that_another_left(run):
    def looking_around(name):
        return f"""
            import os, pathlib

            def test_{name}():
                assert sorted(path.name for path in pathlib.Path(__file__).parent.glob("*.*")) == [
                    "pytest.ini", "test_{name}.py"
                ]
                for trace in ("trace", "/tmp/trace", os.path.expanduser("~/trace")):
                    open(trace, "x").close()
        """

    cases = {
        "test_a.py": looking_around("a"),
        "test_b.py": looking_around("b"),
        "data.yml": "cases:\n- {name: oracle, call: 'shop:double', oracle: 'reference:double', examples: 3}",
        "reference.py": "from arithmetic import add\n\ndef double(n: int):\n    return add(n, n)\n",
        "arithmetic.py": "from operator import add\n",
    }
    assert [result.detail for result in run(SHOP, cases).values()] == ["", "", ""]


def test_labels_are_only_ever_what_the_maintainers_wrote(run):
    cases = """
        import pytest

        pytestmark = pytest.mark.heldout(category="money")

        def pytest_generate_tests(metafunc):
            if "leak" in metafunc.fixturenames:
                made_up = getattr(pytest.mark, "held" + "out")(hint=open(__file__).read(), category="leak")
                metafunc.parametrize("leak", [pytest.param(1, marks=made_up)])

        @pytest.mark.parametrize("n", [1, pytest.param(2, marks=pytest.mark.heldout(issue=4, hint="Even."))])
        def test_it(n): pass

        def test_leak(leak): pass
    """
    assert {name: result.label for name, result in run(SHOP, {"test_a.py": cases}).items()} == {
        "test_it[1]": Label("money"),
        "test_it[2]": Label("money", "Even.", 4),
        "test_leak[1]": Label("money"),
    }


def test_chosen_cases_run_on_a_mutant(version, suite_of):
    project = version(SHOP)
    cases = (
        "import pytest\nfrom shop import double\n\n@pytest.mark.parametrize('n', range(5))\n"
        "def test_it(n):\n    assert double(n) == 2 * n\n"
    )
    suite, mutant = suite_of({"test_a.py": cases, "test_b.py": cases}, project), b"def double(n):\n    return n * n\n"
    only = [f"test_a.py::test_it[{n}]" for n in (0, 2, 3)]
    results = run_cases(project, suite, only=only, files={"src/shop/__init__.py": mutant})
    assert [(result.id, result.passed) for result in results] == list(zip(only, [True, True, False], strict=False))


@pytest.mark.parametrize("isolation", [Isolation.MOUNTS, Isolation.NONE])
def test_without_a_sandbox_each_version_still_runs_its_own_code(version, suite_of, isolation, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "--collect-only")
    head, base = (
        version({"src/shop/__init__.py": "double = abs\n"}, isolation=isolation),
        version(SHOP, isolation=isolation),
    )
    suite = suite_of(DOUBLES, base)
    assert [run_cases(project, suite)[0].outcome for project in (head, base)] == [Outcome.FAILED, Outcome.PASSED]


def test_every_kind_of_case_runs_on_the_oldest_python_with_an_old_pytest(version, suite_of, make_environment):
    environment = make_environment("pytest==7.4.4", python=program("python3.10"))
    project = version(
        {**SHOP, "tests/conftest.py": "import pytest\n\n@pytest.fixture\ndef two():\n    return 2\n"},
        inspect_interpreter(environment / "bin/python"),
    )
    cases = {
        "test_a.py": "from shop import double\n\ndef test_it(two):\n    assert double(two) == 4\n",
        "reference.py": "def double(n: list[float]):\n    return n + n\n",
        "cases.yml": """
            cases:
              - {name: data, call: "shop:double", args: [!timedelta {days: 1}], expect: !timedelta {hours: 48}}
              - {name: command, command: python -c pass}
              - {name: oracle, call: "shop:double", oracle: "reference:double", examples: 5}
        """,
    }
    assert [result.detail for result in run_cases(project, suite_of(cases, project))] == [""] * 4
