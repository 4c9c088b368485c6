"""`hidden open --archive`, and sealing such a folder again."""

import pytest

from heldout.hidden.edit.folder import ARCHIVE_MARKER, read_folder
from heldout.hidden.sealed.contents import now
from support.sets import open_editor, seal

FIRST, SECOND, THIRD, NEW = (f"def test_{name}():\n    pass\n".encode() for name in "abcd")


def cases(checkout):
    return open_editor(checkout).current().cases


@pytest.fixture
def mine(checkout, hidden):
    """Opened after two rotations of one path."""
    seal(checkout, {"test_a.py": FIRST})
    for content in (SECOND, THIRD):
        version, path = seal(checkout, {"reserve/test_a.py": content}), frozenset({"test_a.py"})
        open_editor(checkout).save(version, version.cases.rotated(path, path, now()))
    assert "Wrote 2 retired files to mine/archive" in hidden.ok("open", "mine", "--archive")
    return checkout.path / "mine"


def test_every_retired_file_is_written_and_stays_retired(checkout, hidden, mine):
    assert read_folder(mine / "archive") == {"test_a.py": SECOND, "test_a~1.py": FIRST}
    assert "mine" not in checkout.git("status", "--porcelain")
    before = cases(checkout).archive
    assert "Nothing to seal" in hidden.ok("seal", "mine")
    (mine / "archive/test_a.py").rename(mine / "test_again.py")
    hidden.ok("seal", "mine")
    assert (cases(checkout).layout, cases(checkout).archive) == ({"test_a.py": THIRD, "test_again.py": SECOND}, before)


@pytest.mark.parametrize("command", [["seal"], ["open", "--archive"]], ids=["seal", "open"])
@pytest.mark.parametrize("name", ["test_a.py", "test_new.py"])
def test_work_among_the_retired_files_is_not_lost_in_silence(hidden, mine, command, name):
    (mine / "archive" / name).write_bytes(NEW)
    ran = hidden(*command, "mine")
    assert (ran.code, (mine / "archive" / name).read_bytes()) == (1, NEW)
    assert f"mine/archive/{name} is new or edited" in ran.err


def test_retired_files_that_lost_their_marker_are_not_put_to_use(checkout, hidden, mine):
    (mine / "archive" / ARCHIVE_MARKER).unlink()
    assert "sealing would put it to use again" in hidden("seal", "mine").err
    assert cases(checkout).layout == {"test_a.py": THIRD}


@pytest.mark.parametrize("catch_up", [["seal", "--merge"], ["open"]], ids=["merge", "open"])
def test_set_with_its_own_folder_named_archive_keeps_it(checkout, hidden, mine, catch_up):
    layout = seal(checkout, {"archive/test_zip.py": NEW}).cases.layout
    hidden.ok(*catch_up, "mine")
    assert read_folder(mine) == layout
    assert "to mine/archive_." in hidden.ok("open", "mine", "--archive")
    assert "Nothing to seal" in hidden.ok("seal", "mine")
