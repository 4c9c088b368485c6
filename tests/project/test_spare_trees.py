import os
import shutil

import pytest

from heldout.project.spare_trees import SpareTrees
from heldout.project.tree import walk_tree


def contents(tree):
    def content(entry):
        return os.readlink(entry) if entry.is_symlink() else entry.is_file() and (tree / entry).read_text()

    return {path: (content(entry), entry.stat(follow_symlinks=False).st_mode) for path, entry in walk_tree(tree)}


def edit_unnoticed(tree, outside):
    before = (tree / "pkg/a.py").stat()
    (tree / "pkg/a.py").write_text("A = 2")
    os.utime(tree / "pkg/a.py", ns=(before.st_atime_ns, before.st_mtime_ns))


def folder_to_link(tree, outside):
    shutil.rmtree(tree / "pkg")
    (tree / "pkg").symlink_to(outside)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source/pkg/data").mkdir(parents=True)
    (tmp_path / "source/pkg/a.py").write_text("A = 1")
    (tmp_path / "source/big.bin").write_text("untouched")
    (tmp_path / "source/link").symlink_to("pkg/a.py")
    return tmp_path / "source"


@pytest.mark.parametrize(
    "harm",
    [
        edit_unnoticed,
        folder_to_link,
        lambda tree, outside: (tree / "pkg/data/new/deep").mkdir(parents=True),
        lambda tree, outside: (tree / "link").unlink(),
        lambda tree, outside: (tree / "pkg").chmod(0),
        lambda tree, outside: (tree / "pkg/a.py").chmod(0o777),
    ],
)
def test_a_used_copy_comes_back_as_it_was_and_only_what_changed_is_copied(source, tmp_path, harm):
    (outside := tmp_path / "outside").mkdir()
    (outside / "a.py").write_text("mine")
    with SpareTrees() as spare:
        marks = set()
        for _ in range(3):
            with spare.borrow("kind", "repo", lambda: walk_tree(source)) as tree:
                assert contents(tree) == contents(source)
                marks.add((tree, (tree / "big.bin").stat().st_ctime_ns))
                harm(tree, outside)
    assert len(marks) == 1
    assert not tree.exists()
    assert [path.read_text() for path in outside.iterdir()] == ["mine"]


def test_a_copy_goes_neither_to_two_runs_at_once_nor_to_another_kind(source):
    with SpareTrees() as spare:

        def borrow(kind):
            return spare.borrow(kind, "repo", lambda: walk_tree(source))

        with borrow("hidden") as first, borrow("hidden") as second:
            pass
        with borrow("public") as third:
            assert len({first, second, third}) == 3
