"""What the code can reach in each phase. Every file and server that it tries is the test's own."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from heldout.git.repo import Repo
from heldout.hidden.sealed.keys import Key
from heldout.project.copy import open_copy
from heldout.project.install import Installer, machine_python
from heldout.project.interpreter import inspect_interpreter
from heldout.project.project import Project
from heldout.sandbox.isolation import Isolation
from support.sets import KEY

SECRETS = {
    "HELDOUT_KEY": KEY.secret,
    "GITHUB_TOKEN": "token-of-the-job",
    "ACTIONS_RUNTIME_TOKEN": "token-of-the-runner",
}
PROBE = """
    import json, os, socket, sys

    def read(path):
        try:
            with open(path, errors="replace") as file:
                return file.read()
        except OSError:
            return ""

    def reaches(port):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with socket.create_server(("127.0.0.1", 0)) as own:
        own_loopback = reaches(own.getsockname()[1])
    text = [str(os.environ), *map(read, ["/proc/1/environ", "/proc/self/environ", *sys.argv[2:]])]
    print(json.dumps({"read": "".join(text), "server": reaches(int(sys.argv[1])), "own loopback": own_loopback}))
"""


@pytest.fixture
def outside(checkout, tmp_path, sandbox, monkeypatch):
    """A checkout among secrets, and the arguments with which the probe tries each of them and a server."""
    checkout.commit({"probe.py": PROBE, ".gitignore": "*.local\n"})
    checkout.git("config", "http.extraheader", "token-in-git")
    checkout.write({"plain/.heldout-private": "", "plain/test_a.py": "token-in-a-case"})
    checkout.write({"settings.local": "#" * 5000 + KEY.secret})
    files = {tmp_path / "key": KEY.secret, tmp_path / "home/.git-credentials": "token-at-home"}
    for path, text in files.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    for name, value in {**SECRETS, "HOME": str(tmp_path / "home")}.items():
        monkeypatch.setenv(name, value)
    with socket.create_server(("127.0.0.1", 0)) as server:
        inside = [".git/config", "plain/test_a.py", "settings.local"]
        yield [str(server.getsockname()[1]), *map(str, files), *inside, *(str(checkout.path / name) for name in inside)]


def project_of(checkout, python):
    return Project(checkout.path, checkout.path, "", inspect_interpreter(Path(python)), Isolation.SANDBOX)


def secrets_in(seen):
    return [secret for secret in ("token-", KEY.secret) if secret in seen["read"]]


def test_code_reads_no_secret_and_reaches_only_its_own_loopback(checkout, outside, project_python):
    with open_copy(project_of(checkout, project_python)) as copy:
        seen = json.loads(copy.launcher({}).run(["python", "probe.py", *outside], timeout=60).output)
    assert (secrets_in(seen), seen["server"], seen["own loopback"]) == ([], False, True)
    assert "PATH" in seen["read"]


def test_install_has_the_network_but_no_secret_and_leaves_no_process(checkout, outside):
    command = f"python probe.py {' '.join(outside)} > seen.json; (sleep 0.2; touch $VIRTUAL_ENV/late) & # no uv"
    installer = Installer(command, machine_python(sys.executable), Isolation.SANDBOX, dict(os.environ))
    with installer.install(Repo.discover(checkout.path), "HEAD") as project, open_copy(project) as copy:
        during = json.loads((project.tree / "seen.json").read_text())
        after = json.loads(copy.launcher({}).run(["python", "probe.py", *outside], timeout=60).output)
        copy.launcher({}).run(["sleep", "0.3"], timeout=60)
        assert not (project.interpreter.environment / "late").exists()
    assert (secrets_in(during), during["server"], after["server"]) == ([], True, False)


def test_key_file_in_a_folder_that_the_code_needs_is_masked(checkout, outside, tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    (tmp_path / "venv/key").write_text(KEY.secret)
    monkeypatch.setenv("HELDOUT_KEY_FILE", str(tmp_path / "venv/key"))
    with open_copy(project_of(checkout, tmp_path / "venv/bin/python")) as copy:
        files = [str(tmp_path / "venv" / name) for name in ("key", "pyvenv.cfg")]
        seen = json.loads(copy.launcher({}).run(["python", "probe.py", outside[0], *files], timeout=60).output)
    assert (secrets_in(seen), "include-system-site-packages" in seen["read"]) == ([], True)


def test_projects_own_age_keys_are_left_in_place(checkout, sandbox, project_python):
    checkout.write({"tests/identity.txt": Key.generate().secret})
    with open_copy(project_of(checkout, project_python)) as copy:
        assert (copy.tree / "tests/identity.txt").exists()


def test_code_leaves_nothing_for_a_later_run(checkout, sandbox, project_python):
    writes = """
        import os, site, sys

        places = [".", "..", "/tmp", "/var/tmp", "/dev/shm", os.path.expanduser("~"), *site.getsitepackages()]
        traces = [os.path.join(place, "heldout-test-trace") for place in places]
        print(any(map(os.path.exists, traces)))
        for trace in traces:
            try:
                open(trace, "w").close()
            except OSError:
                pass
        # Hard to remove: unreadable, and deeper than a recursive delete can go.
        os.chdir(os.path.expanduser("~"))
        for _ in range(1500):
            os.mkdir("d")
            os.chdir("d")
        os.chmod(os.path.dirname(os.path.expanduser("~")), 0)
    """
    checkout.write({"writes.py": writes})
    for _ in range(2):
        with open_copy(project_of(checkout, project_python)) as copy:
            assert copy.launcher({}).run(["python", "writes.py"], timeout=60).output == b"False\n"
        assert not copy.scratch.parent.exists()
    assert checkout.git("status", "--porcelain") == "?? writes.py"
