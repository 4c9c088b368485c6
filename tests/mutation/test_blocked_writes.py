"""A mutant's status when it tries to write outside its copy, and what a suite that must do so is told."""

import textwrap

import pytest

from heldout.errors import MeasureError
from heldout.model.change import Change, Commits, FileChange
from heldout.model.score import Score
from heldout.mutation.generate.scope import Scope
from heldout.sandbox.isolation import Isolation
from support import needs

WRITES = {
    "deletes": "shutil.rmtree(OUT)",
    "renames": "os.rename(FILE, FILE + '.old')",
    "truncates": "os.truncate(FILE, 0)",
    "chmods": "os.chmod(FILE, 0)",
    "follows_a_link": "open('link/kept', 'w')",
    "swallows": "shutil.rmtree(OUT, ignore_errors=True)",
    "silences_a_program": "subprocess.run(['rm', '-r', OUT], stderr=subprocess.DEVNULL)",
    "opens_a_database": "sqlite3.connect(OUT + '/db').execute('create table t (c)')",
}


@pytest.fixture
def outside(tmp_path):
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "kept").write_text("kept")
    return folder


@pytest.fixture
def mutate(sample, checkout, outside):
    """Mutates the lines of lib.py that are marked."""
    start = f"import os, shutil, sqlite3, subprocess, sys\nOUT = {str(outside)!r}\nFILE = OUT + '/kept'\n"

    def run(code, tests, isolation, **options):
        code = start + textwrap.dedent(code)
        checkout.write({"lib.py": code, "test_lib.py": tests})
        lines = frozenset(number for number, line in enumerate(code.splitlines(), 1) if line.endswith("# here"))
        change = Change(Commits("", "", ""), (FileChange("lib.py", "lib.py", lines),))
        return sample.mutate(Scope(change=change), isolation=needs.isolation(isolation), **options)

    return run


def state(folder):
    return {file.name: (file.read_bytes(), file.stat().st_mode) for file in folder.iterdir()}


def statuses(result, function):
    return {mutant.status.value for mutant in result.mutants if mutant.function == function} - {"ignored"}


@pytest.mark.parametrize("isolation", [each for each in Isolation if each.confines_writes], ids=lambda each: each.value)
def test_a_mutants_write_outside_its_copy_is_blocked_and_is_no_kill(mutate, checkout, outside, isolation):
    (checkout.path / "link").symlink_to(outside)
    before = state(outside)
    code = "".join(
        f"def {name}(dry):\n    if not dry:  # here\n        {write}\n        return 1\n"
        for name, write in WRITES.items()
    )
    tests = "import lib\n" + "".join(f"def test_{name}():\n    assert not lib.{name}(True)\n" for name in WRITES)
    result = mutate(code, tests, isolation)
    assert state(outside) == before
    assert {name: statuses(result, name) for name in WRITES} == {name: {"error", "survived"} for name in WRITES}
    assert all(str(outside) in mutant.reason for mutant in result.mutants if mutant.status == "error")


def test_writes_that_the_suite_gets_over_change_no_kill_but_make_none(mutate):
    code = """
        def remember():
            try:
                open(f"{OUT}/{os.urandom(4).hex()}", "w")
            except OSError:  # here
                pass

        def double(n):
            remember()
            subprocess.run(["cp", __file__, OUT])
            return n * 2  # here

        def load(opener):
            try:
                return opener()
            except OSError:  # here
                return None

        def copy(dry):
            if not dry:  # here
                return subprocess.run(["cp", __file__, OUT + "/../x"], capture_output=True)
    """
    tests = """
        import lib

        def test_double():
            assert lib.double(3) == 6

        def test_wrong():
            assert lib.double(3) == 7

        def test_load():
            def refuse():
                raise OSError(30, "Read-only file system", lib.FILE)
            assert lib.load(refuse) is None

        def test_copy():
            assert not lib.copy(True)
    """
    result = mutate(code, tests, Isolation.LANDLOCK)
    assert (result.public, result.detail.differing_tests) == (Score(3, 4), ())
    assert {name: statuses(result, name) for name in ("remember", "double", "load", "copy")} == {
        "remember": {"error"},
        "double": {"killed"},
        "load": {"killed"},
        "copy": {"error", "survived"},
    }


def test_a_test_that_must_write_elsewhere_is_told_the_path_and_the_way_out(mutate, checkout, outside):
    code = """
        def save(n):
            text = str(n + 1)  # here
            try:
                open(FILE, "w").write(text)
            except OSError:
                raise RuntimeError("not saved") from None
            return n * 2  # here
    """
    checkout.write({"test_import.py": f"open('{outside}/log', 'w')"})
    result = mutate(code, "import lib\ndef test_save(): lib.save(1)\ndef test_nothing(): pass", Isolation.READ_ONLY)
    said = {test.name: test.how for test in result.detail.differing_tests}
    assert f"{outside}/kept" in said["test_lib.py::test_save"]
    assert f"{outside}/log" in said["test_import.py"]
    assert all("--no-sandbox" in how for how in said.values())
    assert (result.detail.failing_tests, statuses(result, "save")) == (("test_import.py",), {"error"})


def test_a_suite_that_cannot_start_without_a_write_is_told_too(mutate, checkout, outside):
    checkout.write({"conftest.py": f"open('{outside}/log', 'w')"})
    with pytest.raises(MeasureError, match=rf"blocked a write to {outside}/log\..*--no-sandbox"):
        mutate("X = 1  # here", "def test(): pass", Isolation.LANDLOCK)


def test_confined_and_unconfined_runs_share_no_cached_result(mutate):
    tests = "import lib\ndef test_x(): assert open(lib.FILE, 'a') and lib.X == 1"
    runs = [mutate("X = 1  # here", tests, each, no_cache=False) for each in (Isolation.NONE, Isolation.LANDLOCK)]
    assert [run.public.passed for run in runs] == [1, 0]
