import os
import sys

import pytest

from heldout.git.repo import Repo
from heldout.model.score import Score
from heldout.project.copy import open_copy
from heldout.project.install import Installer, InstallFailed, machine_python
from heldout.sandbox.isolation import Isolation
from support.shop import CODE, PROJECT, RIGHT, TUNED, WITH_UV, checked, codes, hidden_only

# `uv` in a command spares the seconds that putting pip into the environment takes.
QUICK = "uv --version && "
SITE = '"$VIRTUAL_ENV"/lib/python3*/site-packages'
FROM_TAGS = """
    [build-system]
    requires = ["setuptools", "setuptools-scm"]
    build-backend = "setuptools.build_meta"

    [project]
    name = "shop"
    dynamic = ["version"]

    [tool.setuptools_scm]
    version_file = "src/shop/_version.py"
"""


def installing(checkout, command):
    installer = Installer(command, machine_python(sys.executable), Isolation.SANDBOX, {**os.environ, **WITH_UV}, True)
    return installer.install(Repo.discover(checkout.path), checkout.git("rev-parse", "HEAD"))


def printed(project, code):
    with open_copy(project) as copy:
        return copy.launcher({}).run(["python", "-c", code], timeout=60).output.decode().strip()


def test_what_uv_installs_has_bytecode_since_the_sandbox_cannot_write_any(checkout, sandbox):
    checkout.commit(PROJECT)
    with installing(checkout, "uv pip install iniconfig") as project:
        assert printed(project, "import iniconfig, os; print(os.path.exists(iniconfig.__cached__))") == "True"


@pytest.mark.parametrize("command", ["pip install -e .", "uv sync"])
def test_project_that_takes_its_version_from_a_tag_installs(checkout, sandbox, command):
    checkout.commit({**PROJECT, "pyproject.toml": FROM_TAGS})
    checkout.git("tag", "v1.2.3")
    checkout.commit({"README.md": "Later."})
    with installing(checkout, command) as project:
        assert printed(project, "from shop._version import version; print(version)") == "1.2.3"
        assert not (project.tree / ".git").exists()
    assert not project.tree.exists()


def test_install_may_add_files_but_not_change_the_commit_and_is_read_only_afterwards(checkout, sandbox):
    checkout.commit(PROJECT)
    command = f"{QUICK} echo changed > {CODE} && echo made > made.txt && ln -s /etc/hostname link.py"
    with installing(checkout, command) as project:
        assert ((project.tree / CODE).read_text(), (project.tree / "made.txt").read_text()) == (RIGHT, "made\n")
        assert not (project.tree / "link.py").is_symlink()
        assert "Read-only file system" in printed(project, "import sys; open(sys.prefix + '/trace', 'w')")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo from https://user:secret@index.invalid; exit 7", "exit code 7.\nuv .*\nfrom https://\\*\\*\\*@index"),
        ("no-such-installer", "Install the missing tool"),
        (f"site=$(echo {SITE}) && rm -r $site && ln -s /etc $site", "replaced the environment"),
    ],
    ids=["fails", "no tool", "link"],
)
def test_install_that_goes_wrong_says_how(checkout, sandbox, command, message):
    checkout.commit(PROJECT)
    with pytest.raises(InstallFailed, match=message), installing(checkout, QUICK + command):
        pass


def test_on_a_runner_environments_copies_and_builds_lie_in_its_own_folder(checkout, sandbox, tmp_path, monkeypatch):
    checkout.commit({**PROJECT, ".heldout/blobs/a.age": "sealed"})
    (runners := tmp_path / "runner").mkdir()
    monkeypatch.setenv("RUNNER_TEMP", str(runners))
    command = f"{QUICK} mktemp > build.txt && test ! -e .heldout/blobs/a.age"
    with installing(checkout, command) as project, open_copy(project) as copy:
        places = [project.interpreter.environment, copy.tree, copy.git, (project.tree / "build.txt").read_text()]
    assert [str(place).startswith(f"{runners}/") for place in places] == [True] * 4


def test_base_and_head_each_run_from_their_own_install(pull):
    """The code is where only the install puts it on the path, as a copy."""
    checkout = pull({"odd/shop.py": TUNED}, base={CODE: None, "odd/shop.py": RIGHT})
    outcome = hidden_only(checkout, head="pr", install=f"{QUICK} cp odd/shop.py {SITE}", env=WITH_UV)
    assert (outcome.report.hidden_detail.base, outcome.report.hidden) == (Score(3, 3), Score(1, 3))


def test_base_that_cannot_be_installed_makes_every_failure_a_regression(pull):
    checkout = pull({"setup.sh": ""}, base={CODE: TUNED})
    outcome = hidden_only(checkout, head="pr", install=f"{QUICK} sh setup.sh", env=WITH_UV)
    assert (codes(outcome), outcome.report.hidden_detail.base) == (["hidden_regression"], None)
    assert "setup.sh" in outcome.details.problems[-1]


def test_head_that_cannot_be_installed_is_an_error(pull):
    outcome = hidden_only(pull({}), head="pr", install=f"{QUICK} false", env=WITH_UV)
    assert (codes(outcome), outcome.evaluated) == (["hidden_not_run"], False)


def test_nothing_that_the_install_plants_is_run_outside_the_sandbox(pull, tmp_path):
    """Each plant tries to leave a trace in a folder that exists only outside."""
    plant = f"""
        trace='touch {tmp_path}/trace 2>/dev/null'
        git config core.fsmonitor "$trace; false"
        git config filter.planted.smudge "$trace; cat"
        echo '* filter=planted' > .gitattributes
        for folder in . src {SITE}; do
            for name in sitecustomize.py coverage.py planted.pth; do
                echo "import os; os.system('$trace')" > $folder/$name
            done
        done
        python=$(readlink -f $VIRTUAL_ENV/bin/python)
        rm $VIRTUAL_ENV/bin/python
        printf '#!/bin/sh\\n%s\\nexec %s "$@"\\n' "$trace" $python > $VIRTUAL_ENV/bin/python
        chmod +x $VIRTUAL_ENV/bin/python
    """
    checkout = pull({CODE: TUNED}, base={"plant.sh": plant})
    outcome = checked(checkout, head="pr", install=f"{QUICK} sh -e plant.sh", env=WITH_UV)
    assert (outcome.report.hidden, (tmp_path / "trace").exists()) == (Score(1, 3), False)


def test_what_an_install_puts_in_its_home_stays_but_for_the_settings_that_it_was_given(
    checkout, sandbox, tmp_path, monkeypatch
):
    (tmp_path / "netrc").write_text("machine index.invalid login me password not-a-real-one\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    checkout.commit(PROJECT)
    command = f"{QUICK} grep -q index.invalid ~/netrc && mkdir ~/words && echo tea > ~/words/list"
    look = (
        "from pathlib import Path; print(Path.home().joinpath('words/list').read_text(), *Path.home().glob('*netrc'))"
    )
    with installing(checkout, command) as project:
        assert printed(project, look) == "tea"


def test_a_script_finds_an_installer_and_another_tool_of_the_path(checkout, sandbox, tmp_path, monkeypatch):
    (tool := tmp_path / "tools/bin/greet").parent.mkdir(parents=True)
    tool.write_text("#!/bin/sh\necho hello\n")
    tool.chmod(0o755)
    monkeypatch.setitem(WITH_UV, "PATH", f"{WITH_UV['PATH']}:{tool.parent}")
    checkout.commit(PROJECT | {"outer.sh": "sh inner.sh\n", "inner.sh": "uv --version && greet > made.txt\n"})
    with installing(checkout, "sh outer.sh") as project:
        assert printed(project, "print(open('made.txt').read())") == "hello"


def test_scratch_repositories_take_the_projects_object_format(checkout, sandbox, monkeypatch):
    checkout.commit(PROJECT)
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    with installing(checkout, f"{QUICK} git rev-parse HEAD > made.txt") as project:
        assert len(printed(project, "print(open('made.txt').read())")) == 40
