import fcntl
import os
import shutil
import subprocess
import sys
import zlib

import pytest

from heldout.sandbox.isolation import sandbox_problem
from support.needs import unavailable
from support.preloaded import save_time
from support.repos import Checkout
from support.sets import seal
from support.shop import CASES, PROJECT, without_comparison

_NEVER_IMPORTED = r"pygments/lexers/(?!__|_mapping|python|diff)|django/contrib/gis|/dialects/(mssql|mysql|oracle)"


def pytest_collection_finish():
    save_time()


@pytest.fixture(scope="session")
def make_environment(tmp_path_factory):
    """Builds a virtual environment with the given packages, once for each set of them and for all workers."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def make(*packages, python=sys.executable):
        folder = shared / f"venv-{zlib.crc32(repr((python, packages)).encode()):x}"
        with folder.with_suffix(".lock").open("a+") as state:
            fcntl.flock(state, fcntl.LOCK_EX)
            if not state.seek(0, os.SEEK_END):
                uv = [sys.executable, "-m", "uv", "-q"]
                # Copies: a new hard link changes the times of other environments' files, which the cache would notice.
                install = ["pip", "install", "--link-mode", "copy"]
                subprocess.run([*uv, "venv", "--clear", "--python", python, folder], check=True)
                if packages:
                    subprocess.run([*uv, *install, "--python", folder, *packages], check=True)
                    compiling = ["-m", "compileall", "-qq", "-j0", "-x", _NEVER_IMPORTED, folder / "lib"]
                    subprocess.run([folder / "bin/python", *compiling], check=True)
                state.write("ready")
        return folder

    return make


@pytest.fixture(scope="session")
def project_python(make_environment):
    """What a user's project has: pytest, and nothing of heldout's."""
    return make_environment("pytest") / "bin/python"


@pytest.fixture(scope="session", autouse=True)
def as_on_a_laptop():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name in ("CI", "GH_TOKEN", "RUNNER_DEBUG", "RUNNER_TEMP") or name.startswith(
                ("GITHUB_", "HELDOUT_", "ACTIONS_", "VAULT_")
            ):
                patch.delenv(name)
        yield


@pytest.fixture
def checkout(tmp_path, project_python):
    """An empty repository on `main`, whose commands use `project_python` and a cache of their own."""
    made = Checkout(tmp_path / "repo")
    made.env = {"VIRTUAL_ENV": str(project_python.parent.parent), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    return made


@pytest.fixture(scope="session")
def sandbox():
    if problem := sandbox_problem():
        unavailable(problem)


@pytest.fixture
def pull(checkout, sandbox):
    """Commits a project and its hidden cases on `main`, then `change` on a branch.

    The comparison costs seconds and two installs, so the base's config has it off unless the test `compares`.
    """

    def make(change, cases=CASES, base=None, compares=False):
        files = {path: text for path, text in {**PROJECT, **(base or {})}.items() if text is not None}
        checkout.write(files if compares else without_comparison(files))
        if cases is not None:
            seal(checkout, cases)
        checkout.commit()
        checkout.branch()
        checkout.commit(change)
        return checkout

    return make


@pytest.fixture
def without_bubblewrap(tmp_path):
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    return {"PATH": folder}
