"""Situations in which a shortcut could give a wrong verdict. See tests/projects/README.md."""

import subprocess
import sys
from pathlib import Path

import pytest

from heldout.config.mutation import MutationConfig
from heldout.model.mutants import CAUGHT_BY_PYTEST
from heldout.model.score import Score
from heldout.mutation.run.uncovered import function_coverage
from heldout.sandbox.isolation import Isolation
from support.needs import program
from support.processes import running_with

PLAIN = [
    "child_processes", "constants", "constants_read_unseen", "defaults", "doctests", "generators_and_async",
    "hostile_environment", "import_time", "lazy_import", "leaks_only_when_mutated", "namespace_package",
    "order_dependent", "package_named_src", "parameters_from_the_code", "run_as_script", "shared_state",
    "reads_explanations", "threads_after_import", "threads_at_fork", "unittest_classes", "warnings_as_errors",
    "seeded_by_shared_fixture", "skips_when_alone", "skips_without_rewriting", "source_through_caches",
]  # fmt: skip
# A marked condition here does harm only one way round, so forcing it the other way survives.
UNFORCED = MutationConfig(operators=("mutmut",))
PLUGINS = {
    "asyncio_plugin": ["pytest-asyncio"],
    "busy_addopts": ["pytest-xdist", "pytest-cov", "pytest-randomly", "pytest-random-order"],
    "no_cover_marker": ["pytest-cov"],
    "django_plugin": ["django", "pytest-django"],
}


def files_of(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", [*PLAIN, *PLUGINS])
def test_every_verdict_is_right(sample, name, make_environment):
    sample.python = make_environment("pytest", *PLUGINS.get(name, ())) / "bin/python"
    result = sample.copy(name).mutate_marked(config=UNFORCED if name == "warnings_as_errors" else None)
    assert result.public.passed == result.public.total
    assert result.detail.flaky_tests == result.detail.differing_tests == ()
    assert CAUGHT_BY_PYTEST not in {mutant.reason for mutant in result.mutants}  # or a trial was wrong


def test_ids_that_differ_between_workers_still_name_the_same_tests(sample):
    assert sample.copy("odd_test_ids").mutate_marked(jobs=2).public == Score(6, 6)


def test_project_in_a_subfolder_sees_its_repository(sample):
    result = sample.copy("in_subfolder").mutate_marked(folder="services/shop")
    assert result.public == Score(3, 3)
    assert {mutant.path for mutant in result.mutants} == {"src/shop/lib.py"}


@pytest.mark.parametrize(
    "isolation", [Isolation.SANDBOX, Isolation.MOUNTS, Isolation.NONE], ids=lambda each: each.value
)
def test_workers_that_write_to_one_file_do_not_disturb_each_other(sample, isolation, tmp_path, monkeypatch, request):
    if isolation is not Isolation.NONE:
        request.getfixturevalue("sandbox")
    monkeypatch.setenv("SHARED_FILE", str(tmp_path / "shared.txt"))
    before = files_of(sample.copy("one_file").top)
    sample.mutate_marked(jobs=2, isolation=isolation)
    assert files_of(sample.top) == before


@pytest.mark.parametrize("editable", [[], ["--editable"]], ids=["copy", "editable"])
def test_the_tree_is_what_runs_however_it_is_installed(sample, editable, tmp_path):
    uv, venv = [sys.executable, "-m", "uv", "-q"], sample.copy("installed").top / ".venv"
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    subprocess.run(
        [*uv, "pip", "install", "--compile-bytecode", "--python", venv, "pytest", *editable, sample.top], check=True
    )
    sample.python = venv / "bin/python"
    sample.mutate_marked()
    sample.mutate_marked(isolation=Isolation.NONE)


def test_tests_that_import_another_copy_give_no_verdict(sample, checkout):
    sample.copy("installed")
    checkout.write(
        {"tests/conftest.py": "import sys\nsys.path.insert(0, 'build/lib')\n", "build/lib/shop/__init__.py": ""}
    )
    checkout.write({"build/lib/shop/lib.py": (sample.top / "src/shop/lib.py").read_bytes()})
    result = sample.mutate()
    assert {(mutant.status, mutant.reason) for mutant in result.mutants} == {
        ("error", "the tests import another copy of this file: build/lib/shop/lib.py")
    }
    assert result.weak_areas == ()


def test_lines_are_still_recorded_once_a_test_is_too_hot_to_trace(sample):
    areas = sample.copy("hot_loop").mutate_marked().weak_areas
    assert [(area.function, area.uncovered_lines, area.uncovered_branches) for area in areas] == [
        ("afterwards", (12,), ())
    ]


def test_a_module_that_was_imported_before_tracing_began_is_not_called_unrun(catalogue, tmp_path):
    file = catalogue("import os\nclass K:\n    n = 1\ndef f(a):\n    if a:\n        return 1\n    return 2\n")
    functions = function_coverage(tmp_path, file, {(-4, 5), (5, 7), (7, -4)})
    assert {each.function: each.uncovered_lines for each in functions} == {"<module>": (), "K": (), "f": (6,)}


def test_lines_for_another_platform_are_named_apart_from_what_a_test_could_mend(sample, checkout):
    code = "import sys\nMARK = '/'\nif sys.platform == 'win32':\n    import msvcrt\n    MARK = '|'\n"
    checkout.write({"lib.py": code, "test_lib.py": "def test():\n    import lib\n"})
    areas = sample.mutate().weak_areas
    assert [(area.survivors, area.uncovered_lines, area.other_platform) for area in areas] == [
        (2, (), False),
        (0, (4, 5), True),
    ]


def test_flaky_test_kills_nothing_and_is_named(sample):
    # With forty more mutants, the test goes unnoticed in fewer than one run in ten million.
    code = sample.copy("flaky").top / "lib.py"
    code.write_text(code.read_text().replace("x * 3 + 2", "x" + " + 1" * 20))
    result = sample.mutate_marked()
    assert result.detail.flaky_tests == ("test_lib.py::test_fails_a_third_of_the_time",)


def test_failing_tests_lower_the_score_and_judge_nothing(sample):
    result = sample.copy("already_failing").mutate_marked()
    assert result.public == Score(1, 4)
    assert result.detail.failing_tests == (
        "test_broken.py",
        "test_lib.py::test_fails",
        "test_lib.py::test_ends_the_process",
    )


def test_runaway_mutants_are_contained_and_a_slow_one_survives(sample, tmp_path, monkeypatch):
    monkeypatch.setenv("RUNAWAY_MARK", str(tmp_path))
    result = sample.copy("runaway").mutate_marked(jobs=4, isolation=Isolation.NONE, config=UNFORCED)
    statuses = {mutant.function: mutant.status for mutant in result.mutants}
    assert [statuses[name] for name in ("spins", "counts", "sleeps", "spawns", "never_exits")] == ["timeout"] * 5
    assert running_with(f"RUNAWAY_MARK={tmp_path}") == []


@pytest.mark.parametrize("version", ["3.10", "3.12", "3.14"])
def test_other_pythons_give_the_same_verdicts(sample, version, make_environment):
    sample.python = make_environment("pytest", python=program(f"python{version}")) / "bin/python"
    for name in ("import_time", "shared_state"):
        for file in Path(__file__).parents[1].glob(f"projects/{name}/*.py"):
            text = file.read_text().replace("lib", name)
            (sample.top / file.name.replace("lib", name)).write_text(text.replace(f"path{name}", "pathlib"))
    sample.mutate_marked()


def test_syntax_newer_than_heldouts_python_is_mutated(sample, checkout, make_environment):
    sample.python = make_environment("pytest", python=program("python3.13")) / "bin/python"
    code = """
        type Number = int


        class Box[T]:
            def checked[U](self, x: U) -> str:
                return f"{"n"}{x + 2}"  # caught

            def never(self, x):
                return x + 2  # unrun
        """
    checkout.write({"lib.py": code, "test_lib.py": "import lib\ndef test(): assert lib.Box().checked(3) == 'n5'\n"})
    assert [(area.function, area.uncovered_lines) for area in sample.mutate_marked().weak_areas] == [
        ("Box.never", (9,))
    ]


def test_what_is_new_in_python_3_14_gives_true_verdicts(sample, checkout, make_environment):
    """Annotations that are evaluated late, template strings, bare lists of exceptions, and pools that do not fork."""
    sample.python = make_environment("pytest", python=program("python3.14")) / "bin/python"
    code = """
        from dataclasses import dataclass

        @dataclass
        class Box:
            inner: Later | None = None
            size: int = 3  # caught

        def label(x: Later) -> Undefined:
            try:
                return t"{x + 2}".values  # caught
            except TypeError, ValueError:
                return x + 2  # unrun

        def in_pool(x):
            return x + 2  # caught

        def unchecked(x: Later):
            return x + 2  # survives

        class Later: ...
        """
    tests = """
        import multiprocessing, lib

        def test_box(): assert lib.Box().size == 3
        def test_label(): assert lib.label(3) == (5,)
        def test_unchecked(): lib.unchecked(3)
        def test_pool():
            with multiprocessing.Pool(1) as pool:
                assert pool.map(lib.in_pool, [3]) == [5]
        """
    checkout.write({"lib.py": code, "test_lib.py": tests})
    sample.mutate_marked()


def test_an_annotated_function_is_swapped_into_live_code_on_python_3_14(checkout, make_environment):
    python = make_environment("pytest", python=program("python3.14")) / "bin/python"
    test = "from lib import add\n\ndef test_it(): assert add(3) == 5"
    checkout.commit({"lib.py": "def add(x: int) -> int:\n    return x + 2\n", "test_lib.py": test})
    ran = checkout.heldout("--verbose", "mutate", "--python", python, report=True)
    assert {mutant["status"] for mutant in ran.report["mutants"]} == {"killed"}
    assert ("Running mutants" in ran.err, "it has to start before" in ran.err) == (True, False)


def test_oldest_supported_pytest_works(sample, make_environment):
    sample.python = make_environment("pytest==7.0.1") / "bin/python"
    sample.copy("import_time").mutate_marked()


SOURCE = 'def label(x):\n    return ("é€ü" and x + 2)\n\n\nLIMIT = (len("ü") +\n    4)\n'


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + SOURCE.encode(),
        SOURCE.replace("\n", "\r\n").encode(),
        SOURCE.rstrip().encode(),
        SOURCE.replace("    return", "\treturn").encode(),
        ("# coding: latin-1\n" + SOURCE.replace("€", "ß")).encode("latin-1"),
    ],
    ids=["bom", "crlf", "no final newline", "tabs", "latin-1"],
)
def test_a_source_as_people_save_it_gives_the_clean_files_result(sample, checkout, content):
    test = "import lib\ndef test(): assert (lib.label(3), lib.LIMIT) == (5, 5)\n"
    checkout.write({"lib.py": content, "test_lib.py": test})
    mutants = {(mutant.original, mutant.replacement): mutant for mutant in sample.mutate().mutants}
    assert [mutants[key].status for key in [("2", "3"), ("and", "or"), ("4", "5")]] == ["killed"] * 3
    assert mutants["2", "3"].start.column == (24 if b"\t" in content else 27)
    assert {
        mutant.status for mutant in mutants.values() if mutant.operator == "string" and mutant.function == "label"
    } == {"survived"}
