"""Which commit a name stands for, and what a change is measured from."""

import pytest

from heldout.errors import UsageError
from heldout.git.diff import change_between
from heldout.git.repo import Repo
from support.repos import Checkout


@pytest.fixture
def clone(tmp_path):
    clone = Checkout(tmp_path / "repo")
    clone.commit({"a.py": "".join(f"a{number} = 0\n" for number in range(1, 10))})
    return clone


def edit(clone, old, new):
    return clone.commit({"a.py": (clone.path / "a.py").read_text().replace(old, new)})


def changed(clone):
    with Repo(clone.path).scratch_objects() as repo:
        change = change_between(repo, repo.resolve("main"), repo.snapshot())
    return {file.new_path: set(file.lines) for file in change.files}


def test_branch_comes_before_a_tag_of_its_name(clone):
    old, repo = clone.git("rev-parse", "HEAD"), Repo(clone.path)
    for tag in ("main", "origin/main", "v1"):
        clone.git("tag", tag)
    middle, new = clone.commit(), clone.commit()
    clone.git("update-ref", "refs/remotes/origin/main", middle)
    names = {"main": new, "main~1": middle, "origin/main": middle, "tags/main": old, "v1": old}
    assert {name: repo.resolve(name) for name in names} == names
    assert repo.default_branch() == repo.current_branch() == "main"
    clone.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    assert repo.default_branch() == "main"

    clone.git("branch", "-m", "work")
    assert repo.branch_tip("main") == middle
    with pytest.raises(UsageError, match="both a tag and a branch of origin"):
        repo.resolve("main")


def test_with_two_merge_bases_the_change_is_what_the_merge_adds_on_the_heads_lines(clone):
    for name, line in (("one", "a2"), ("two", "a5")):
        clone.branch(name, "main")
        edit(clone, f"{line} = 0", f"{line} = 1")
    clone.git("checkout", "main")
    for name in ("one", "two"):
        clone.git("merge", "--no-ff", "-m", name, name)
    edit(clone, "a1 = 0", "later = 0\non = 0\na1 = 0")
    clone.branch("work", "one")
    clone.git("merge", "-m", "both", "two")
    edit(clone, "a8 = 0", "a8 = 1")
    assert changed(clone) == {"a.py": {8}}

    # A shallow clone in which the way from main to `two` is cut.
    cut = clone.git("commit-tree", "two^{tree}", "-p", "two", "-m", "cut")
    clone.git("branch", "-f", "main", clone.git("commit-tree", "main^{tree}", "-p", "one", "-p", cut, "-m", "main"))
    (clone.path / ".git/shallow").write_text(f"{cut}\n")
    assert clone.git("merge-base", "--all", "main", "work") == clone.git("rev-parse", "one")
    assert changed(clone) == {"a.py": {8}}


def test_conflict_between_two_merge_bases_that_both_sides_settled_alike_is_no_change(clone):
    for name in ("one", "two"):
        clone.branch(name, "main")
        edit(clone, "a2 = 0", f"a2 = '{name}'")
    for name in ("main", "work"):
        clone.git("checkout", "-B", name, "one")
        clone.git("merge", "-s", "ours", "-m", name, "two")
        edit(clone, "'one'", "'both'")
    edit(clone, "a8 = 0", "a8 = 1")
    assert changed(clone) == {"a.py": {8}}
