"""Old folders, interruptions and two maintainers at once."""

import itertools
import os

import pytest

from heldout.errors import RefusedError
from heldout.hidden.edit.folder import read_folder
from support.sets import open_editor, seal

A, B, C = (f"def test_{name}():\n    pass\n".encode() for name in "abc")


def layout(checkout):
    return open_editor(checkout).current().cases.layout


@pytest.fixture
def mine(checkout, hidden):
    seal(checkout, {"test_a.py": A, "test_b.py": B})
    checkout.commit()
    hidden.ok("open", "mine")
    return checkout.path / "mine"


@pytest.mark.parametrize(
    "theirs", [{"test_c.py": C}, {"test_a.py": C}, {"test_a.py": None}], ids=["add", "edit", "cut"]
)
def test_older_folder_is_refused_until_merged(checkout, hidden, mine, theirs):
    current = seal(checkout, theirs).cases.layout
    (mine / "test_mine.py").write_bytes(C)
    ran = hidden("seal", "mine", "--reason", "A reason does not make it newer")
    assert (ran.code, layout(checkout)) == (1, current)
    assert "older than the current set" in ran.err
    hidden.ok("seal", "mine", "--merge")
    assert layout(checkout) == read_folder(mine) == {**current, "test_mine.py": C}


def test_file_changed_on_both_sides_is_not_merged(checkout, hidden, mine):
    seal(checkout, {"test_a.py": B})
    (mine / "test_a.py").write_bytes(C)
    assert "Both mine and the current set changed test_a.py" in hidden("seal", "mine", "--merge").err
    assert (layout(checkout)["test_a.py"], read_folder(mine)["test_a.py"]) == (B, C)


def test_rekey_does_not_make_a_folder_old(checkout, hidden, mine):
    hidden.ok("rekey", "--key-file", "../new")
    (mine / "test_c.py").write_bytes(C)
    assert "Sealed 3 cases" in hidden.ok("seal", "mine", env={"HELDOUT_KEY_FILE": "../new"})


def test_folder_whose_seal_was_discarded_can_be_sealed_again(checkout, hidden, mine):
    (mine / "test_a.py").write_bytes(C)
    hidden.ok("seal", "mine")
    checkout.git("checkout", ".heldout")
    hidden.ok("seal", "mine")
    assert layout(checkout)["test_a.py"] == C


@pytest.mark.parametrize(
    ("files", "said"),
    [({"test_c.py": C}, "lacks test_a.py"), ({"test_a.py": A}, "holds an older version of test_a.py")],
)
def test_hand_made_folder_that_is_behind_needs_a_reason(checkout, hidden, files, said):
    seal(checkout, {"test_a.py": A})
    seal(checkout, {"test_a.py": B})
    checkout.write({f"made/{path}": content for path, content in files.items()})
    assert said in hidden("seal", "made").err
    hidden.ok("seal", "made", "--reason", "Meant")
    assert layout(checkout) == files


def test_open_brings_an_unedited_folder_up_to_date(checkout, hidden, mine):
    current = seal(checkout, {"test_a.py": None, "test_b.py": C}).cases.layout
    hidden.ok("open", "mine")
    assert read_folder(mine) == current


def test_open_replaces_a_folder_with_a_file_of_its_name(checkout, hidden, mine):
    seal(checkout, {"data/deep/a": A})
    hidden.ok("open", "mine")
    seal(checkout, {"data/deep/a": None, "data": B})
    hidden.ok("open", "mine")
    assert read_folder(mine)["data"] == B


@pytest.mark.parametrize("edit", [{"mine/test_a.py": C}, {"mine/notes.txt": "x"}, {"mine/test_a.py": None}])
def test_open_never_overwrites_unsealed_work(checkout, hidden, mine, edit):
    checkout.write(edit)
    before = read_folder(mine)
    assert (hidden("open", "mine").code, read_folder(mine)) == (1, before)


def interrupt_write(monkeypatch, number):
    """Every write ends in a rename, so stopping at each rename in turn tries every state that can be left."""
    count, rename = itertools.count(), os.replace

    def replace(*paths):
        if next(count) == number:
            raise KeyboardInterrupt
        rename(*paths)

    monkeypatch.setattr(os, "replace", replace)


def test_seal_interrupted_at_any_write_leaves_one_whole_set_and_can_be_repeated(checkout, hidden, mine, monkeypatch):
    for number in itertools.count():
        before = layout(checkout)
        (mine / f"test_{number}.py").write_bytes(C)
        with monkeypatch.context() as patch:
            interrupt_write(patch, number)
            code = hidden("seal", "mine").code
        assert layout(checkout) in (before, read_folder(mine))
        hidden.ok("seal", "mine")
        assert layout(checkout) == {**before, f"test_{number}.py": C}
        if code == 0:
            break
    assert number >= 3


def test_half_opened_folder_cannot_be_sealed_and_can_be_opened_again(checkout, hidden, mine, monkeypatch):
    with monkeypatch.context() as patch:
        interrupt_write(patch, 3)
        hidden("open", "half")
    assert read_folder(checkout.path / "half") == {"test_a.py": A}
    assert hidden("seal", "half").code == 1
    hidden.ok("open", "half")
    assert read_folder(checkout.path / "half") == layout(checkout)


def test_slower_of_two_commands_is_refused(checkout):
    first = seal(checkout, {"test_a.py": A})
    second = seal(checkout, {"test_b.py": B})
    with pytest.raises(RefusedError, match="Another command"):
        open_editor(checkout).save(first, first.cases)
    assert open_editor(checkout).current() == second
