"""A repeat run uses earlier verdicts, and never after anything that could change them."""

import os
import shutil

import pytest

from heldout.config.mutation import MutationConfig
from heldout.mutation import engine
from heldout.mutation.generate.scope import Scope

LIB = "def add(x):\n    return x + 2\n"
TEST = """
    import os
    from pathlib import Path

    import lib
    import settings

    def test_add(request):
        strict = [settings.STRICT, Path("data.txt").read_text(), Path(os.environ["OUTSIDE"]).read_text()]
        strict += [os.environ.get("STRICT"), request.config.getini("doctest_encoding") == "ascii"]
        assert lib.add(3) == 5 or not any(strict)
    """


@pytest.fixture
def project(sample, checkout, tmp_path, monkeypatch):
    """Its test checks nothing until one of its many inputs tells it to."""
    venv = shutil.copytree(sample.python.parents[1], tmp_path / "venv", symlinks=True, copy_function=os.link)
    sample.python, sample.dependency = venv / "bin/python", next(venv.glob("lib/*/site-packages")) / "settings.py"
    sample.dependency.write_text("STRICT = 0\n")
    (tmp_path / "outside.txt").write_text("")
    monkeypatch.setenv("OUTSIDE", str(tmp_path / "outside.txt"))
    checkout.write({"lib.py": LIB, "test_lib.py": TEST, "data.txt": ""})
    return sample


def statuses(result):
    return {mutant.status for mutant in result.mutants}


def test_repeat_run_starts_no_test_process(project, checkout, monkeypatch):
    first = project.mutate(no_cache=False)
    checkout.write({"report.json": '{\n "format": 1,\n "verdict": "passed"}'})
    os.utime(project.top / "lib.py")
    monkeypatch.setattr(engine, "open_session", None)
    assert project.mutate(no_cache=False) == first


def test_no_change_leaves_a_stale_verdict(project, checkout, tmp_path, monkeypatch):
    def same_size_and_time():
        before = project.dependency.stat()
        project.dependency.write_text("STRICT = 1\n")
        os.utime(project.dependency, ns=(before.st_atime_ns, before.st_mtime_ns))
        shutil.rmtree(project.dependency.parent / "__pycache__", ignore_errors=True)

    ini = "[pytest]\ndoctest_encoding = ascii\n"
    changes = {
        "source": (
            lambda: checkout.write({"lib.py": LIB + "import settings\nsettings.STRICT = bool(add)\n"}),
            {"lib.py": LIB},
        ),
        "test": (
            lambda: checkout.write({"test_lib.py": TEST.replace(" or not any(strict)", "")}),
            {"test_lib.py": TEST},
        ),
        "data": (lambda: checkout.write({"data.txt": "y"}), {"data.txt": ""}),
        "config": (lambda: checkout.write({"pytest.ini": ini}), {"pytest.ini": None}),
        "outside": (lambda: (tmp_path / "outside.txt").write_text("y"), {"../outside.txt": ""}),
        "variable": (lambda: monkeypatch.setenv("STRICT", "y"), {}),
        "dependency": (same_size_and_time, {}),
    }
    for name, (change, undo) in changes.items():
        assert statuses(project.mutate(no_cache=False)) == {"survived"}, name
        change()
        assert {m.status for m in project.mutate(no_cache=False).mutants if m.function == "add"} == {"killed"}, name
        checkout.write(undo)
        monkeypatch.delenv("STRICT", raising=False)


def test_other_settings_are_another_question(project):
    assert statuses(project.mutate(no_cache=False)) == {"survived"}
    strict = MutationConfig(pytest_args=("-o", "doctest_encoding=ascii"))
    assert statuses(project.mutate(no_cache=False, config=strict)) == {"killed"}
    assert len(project.mutate(Scope(), no_cache=False, shard=(1, 3)).mutants) == 1


def test_no_cache_writes_nothing_and_a_damaged_cache_is_passed_over(project, tmp_path):
    project.mutate(no_cache=True)
    assert not (tmp_path / "cache").exists()
    first = project.mutate(no_cache=False)
    (file,) = (tmp_path / "cache").rglob("*.jsonl")
    file.write_bytes(file.read_bytes()[:-40] + b"\xff\n[1]\n")
    assert project.mutate(no_cache=False) == first


@pytest.mark.parametrize("damage", [b"survivex", b"killed"])
def test_a_changed_word_in_the_cache_is_a_miss(project, tmp_path, damage):
    first = project.mutate(no_cache=False)
    (file,) = (tmp_path / "cache").rglob("*.jsonl")
    assert b"survived" in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b"survived", damage))
    assert project.mutate(no_cache=False) == first
