"""Files run in turn in one sandbox, and each finds it as the first did."""

import pytest

from heldout.hidden.run import all_files, workers
from heldout.hidden.run.all_files import run_cases

CODE = {"shop.py": "SEEN = []\n", "data/prices.txt": "1\n"}
FINDS_NOTHING = """
    import glob, os, socket, shop

    def test_finds_nothing():
        assert (shop.SEEN, open("data/prices.txt").read(), os.environ.get("LEFT")) == ([], "1\\n", None)
        assert not any(map(os.path.exists, ("left", "/tmp/left", os.path.expanduser("~/left"))))
        assert [name for name in os.listdir(os.path.dirname(__file__)) if "test_a" in name] == []
        assert not any(b"sleep" in open(path, "rb").read() for path in glob.glob("/proc/[0-9]*/cmdline"))
        socket.create_server(("127.0.0.1", 8123)).close()
"""


@pytest.fixture
def copies(monkeypatch):
    opened, open_copy = [], workers.open_copy
    monkeypatch.setattr(
        workers, "open_copy", lambda *given, **options: opened.append(1) or open_copy(*given, **options)
    )
    return opened


@pytest.mark.parametrize(
    ("leaving", "copied"),
    [
        ("shop.SEEN.append(1); os.environ['LEFT'] = '1'", 1),
        ("[open(path, 'w') for path in ('left', '/tmp/left', os.path.expanduser('~/left'))]", 1),
        ("shop.SEEN.append(socket.create_server(('127.0.0.1', 8123)))", 1),
        ("open('data/prices.txt', 'w').write('2\\n')", 2),
        ("shutil.rmtree('data')", 2),
        ("subprocess.Popen(['sleep', '60'], start_new_session=True)", 2),
    ],
    ids=["memory", "new files", "a port", "an edit", "a removal", "a daemon"],
)
def test_what_one_file_leaves_is_gone_for_the_next(run, copies, leaving, copied):
    first = f"import os, shutil, socket, subprocess, shop\n\ndef test_leaves():\n    {leaving}\n"
    results = run(CODE, {"test_a.py": first, "test_b.py": FINDS_NOTHING})
    assert {name: result.detail for name, result in results.items() if not result.passed} == {}
    assert (len(results), len(copies)) == (2, copied)


def test_a_later_file_cannot_read_an_earlier_one_from_memory(run):
    looks = """
        import os, re, pytest

        def test_looks():
            with open("/proc/self/maps") as maps, open("/proc/self/mem", "rb", 0) as memory:
                for start, end in re.findall(r"(?m)^(\\w+)-(\\w+) rw", maps.read()):
                    memory.seek(int(start, 16))
                    assert not re.search(rb"zq7[c]anary", memory.read(int(end, 16) - int(start, 16)))
            with pytest.raises(PermissionError):
                open(f"/proc/{os.getppid()}/mem", "rb")
    """
    results = run(CODE, {"test_a.py": "def test_secret():\n    assert 'zq7canary'\n", "test_b.py": looks})
    assert results["test_looks"].passed, results["test_looks"].detail


def test_the_project_is_copied_for_each_kind_of_file_and_not_for_each_file(version, suite_of, copies):
    cases = {f"test_{n}.py": "def test_it():\n    pass\n" for n in range(5)}
    cases |= {f"{n}.yml": "cases: [{name: it, call: 'builtins:int', expect: 0}]" for n in range(5)}
    project = version(CODE)
    assert [result.passed for result in run_cases(project, suite_of(cases, project), jobs=1)] == [True] * 10
    assert len(copies) == 2


def test_a_large_project_is_not_copied_again_for_a_run_that_is_soon_over(version, suite_of, copies, monkeypatch):
    monkeypatch.setattr(all_files, "_BYTES_FOR_A_SECOND_ALONE", 0.001)
    monkeypatch.setattr(all_files, "_MOST_SECONDS_ALONE", 600)
    project, cases = version(CODE), {f"test_{n}.py": "def test_it():\n    pass\n" for n in range(3)}
    assert (len(run_cases(project, suite_of(cases, project), jobs=2)), len(copies)) == (3, 1)
