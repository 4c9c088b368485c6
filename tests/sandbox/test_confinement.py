"""What a project's code can write to on the user's machine, and how that is chosen."""

import shutil
import socket
import sys

import pytest

from heldout.errors import MeasureError
from heldout.git.repo import Repo
from heldout.project.checkouts import checked_out
from heldout.project.copy import open_copy
from heldout.sandbox.isolation import Isolation, choose_isolation
from support import needs

each_way = pytest.mark.parametrize("isolation", [Isolation.READ_ONLY, Isolation.LANDLOCK], ids=lambda each: each.value)
STILL_WORKS = """
import multiprocessing, os, pty, socket, sys, tempfile
os.makedirs("a/b"), open("a/f", "w").close(), os.rename("a/f", "a/b/f"), os.truncate("a/b/f", 1)
tempfile.TemporaryFile(), tempfile.mkdtemp(), open(os.devnull, "w"), multiprocessing.Lock(), pty.openpty()
socket.create_connection(("127.0.0.1", int(sys.argv[1])))
socket.socket(socket.AF_UNIX).connect(sys.argv[2])
print(os.environ["ORDINARY"], open(sys.argv[3]).read())
"""


@pytest.fixture
def copy(checkout, project_python, isolation):
    checkout.commit({"lib.py": ""})
    with open_copy(checked_out(Repo(checkout.path), str(project_python), needs.isolation(isolation))) as made:
        yield made


@each_way
def test_nothing_outside_the_copy_can_be_changed(copy, checkout, tmp_path):
    (tmp_path / "kept").write_text("kept")
    (copy.tree / "link").symlink_to(tmp_path / "kept")
    places = ["link", tmp_path / "kept", tmp_path / "new", ".git/config", checkout.path / ".git/config"]
    attempts = [f"echo x > {place}" for place in places]
    attempts += [f"rm {tmp_path}/kept", f"mv {tmp_path}/kept .", f"ln {tmp_path}/kept hard", f"mkdir {tmp_path}/new"]
    script = "\n".join(f"({attempt}) 2>/dev/null && echo '{attempt}'" for attempt in attempts)
    assert copy.launcher({}).run(["/bin/sh", "-c", f"{script}\necho end"], 60).output == b"end\n"
    (tmp_path / "kept").write_text("heldout itself is not confined")


@each_way
def test_confined_code_keeps_the_users_variables_servers_and_devices(copy, tmp_path, monkeypatch):
    monkeypatch.setenv("ORDINARY", "set")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").write_text("read")
    with socket.create_server(("127.0.0.1", 0)) as port, socket.create_server("s", family=socket.AF_UNIX):
        (copy.tree / "socket").symlink_to(tmp_path / "s")  # its whole path may be too long for an address
        arguments = [str(port.getsockname()[1]), "socket", str(tmp_path / "data")]
        assert copy.launcher({}).run([sys.executable, "-c", STILL_WORKS, *arguments], 60).output == b"set read\n"


@pytest.mark.parametrize(
    ("script", "chosen"),
    [
        ('case "$*" in *--disable-userns*) exit 1;; esac; exec {} "$@"', Isolation.READ_ONLY),
        ("echo 'setting up uid map: Permission denied' >&2; exit 1", Isolation.LANDLOCK),
    ],
    ids=["too old for the sandbox", "cannot start"],
)
def test_writes_are_confined_by_what_works(tmp_path, sandbox, monkeypatch, script, chosen):
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{script.format(shutil.which('bwrap'))}\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert choose_isolation({}) is chosen


def test_a_machine_with_neither_stops_and_names_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("heldout.sandbox.landlock._version", lambda: 0)
    with pytest.raises(MeasureError, match=r"bubblewrap is not installed.*no Landlock.*--no-sandbox"):
        choose_isolation({}).required()
    assert choose_isolation({}, no_sandbox=True).required() is Isolation.NONE


def test_grow_confines_its_mutants_on_a_machine_with_no_bubblewrap(checkout, tmp_path):
    needs.isolation(Isolation.LANDLOCK)
    for name in ("bin", "kept"):
        (tmp_path / name).mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    code = f"""
        import shutil

        def purge(n, dry=True):
            if not dry:
                shutil.rmtree("{tmp_path}/kept", ignore_errors=True)
            return n * 2
    """
    checkout.commit({"lib.py": code, "test_lib.py": "import lib\ndef test(): assert lib.purge(2) == 4"})
    ran = checkout.heldout("grow", "--out", "test_grown.py", "--jobs", 1, env={"PATH": tmp_path / "bin"})
    assert (ran.code, (tmp_path / "kept").exists()) == (0, True)


def test_a_setup_that_must_write_elsewhere_is_told_the_way_out(checkout, tmp_path):
    needs.isolation(Isolation.LANDLOCK)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    settings = f"environment:\n  setup: echo made > $TMPDIR/own && echo no > {tmp_path}/state"
    checkout.commit({"lib.py": "X = 1", "test_lib.py": "def test(): pass", ".heldout.yml": settings})
    ran = checkout.heldout("mutate", env={"PATH": tmp_path / "bin"})
    assert (ran.code, f"{tmp_path}/state" in ran.err, "--no-sandbox" in ran.err) == (3, True, True)
