"""Files that git does not watch are taken from the index."""

import gc
import sys

import pytest

from heldout.config import load_config
from heldout.errors import UsageError
from heldout.git.repo import Repo
from heldout.hidden.edit.editor import SetEditor
from heldout.hidden.sealed.keys import Key
from heldout.project.checkouts import checked_out
from heldout.sandbox.isolation import Isolation
from support.repos import Checkout

FILES = {".gitignore": "built.py\n", ".heldout.yml": "gate: {gap: 0.5}\n", "in/a.py": "a\n", "out/b.py": "b\n"}


@pytest.fixture
def clone(tmp_path):
    clone = Checkout(tmp_path / "repo")
    clone.commit(FILES)
    return clone


def seen(clone):
    project = checked_out(Repo(clone.path), sys.executable, Isolation.NONE)
    return {path: (project.root / path).read_text() for path, _ in project.files()}


@pytest.mark.parametrize("how", [["in"], ["--sparse-index", "in"], ["--no-cone", "/in/", "/.gitignore"]])
def test_sparse_checkout_has_the_files_and_config_of_a_full_one(clone, how):
    clone.git("sparse-checkout", "set", *how)
    work = {"in/a.py": "edited\n", "in/built.py": "ignored\n", "in/new.py": "untracked\n"}
    clone.write(work)
    assert seen(clone) == FILES | work
    assert load_config(clone.path).gate.gap == 0.5
    assert not (clone.path / "out").exists()

    clone.write({"out/b.py": "edited outside the cone\n"})
    assert seen(clone)["out/b.py"] == "edited outside the cone\n"


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_edit_that_git_would_not_commit_is_not_judged(clone, flag):
    clone.git("update-index", flag, "in/a.py", "out/b.py")
    clone.write({"in/a.py": "local\n", "out/b.py": None})
    assert seen(clone) == FILES


def test_files_that_were_written_out_go_with_the_project(clone):
    clone.git("sparse-checkout", "set", "in")
    tree = checked_out(Repo(clone.path), sys.executable, Isolation.NONE).tree
    gc.collect()
    assert not tree.exists()


def test_set_outside_the_cone_can_be_read_but_not_changed(clone):
    key = Key.generate()
    editor = SetEditor(Repo(clone.path), {"HELDOUT_KEY": key.secret})
    started = editor.start(key)
    clone.commit()
    clone.git("sparse-checkout", "set", "in")
    assert editor.has_set
    assert editor.current().lock == started.lock
    with pytest.raises(UsageError, match=r"git sparse-checkout add \.heldout"):
        editor.start(key)
