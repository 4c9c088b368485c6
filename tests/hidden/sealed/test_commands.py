"""`hidden init`, `seal`, `open`, `list`, `diff`, `rekey` and `remove`."""

import os
import shutil

import pytest

from heldout.hidden.edit.folder import MAX_BYTES, read_folder
from heldout.hidden.sealed.keys import Key, Keys, read_key_file
from heldout.hidden.sealed.stores.repository import blob_path
from support.sets import KEY, open_editor, seal

CASE = "def test_marker_name():\n    assert 'MARKER-SOURCE'\n"
EDITED = "def test_marker_name():\n    assert 'other'\n"


def committed_text(checkout):
    checkout.commit()
    return b"".join(
        os.fsencode(path) + (checkout.path / path).read_bytes() for path in checkout.git("ls-files").split()
    )


def test_new_user_makes_seals_edits_and_seals_again_in_a_real_process(checkout):
    checkout.write({"cases/test_marker.py": CASE, ".gitignore": "*.lock\n*.age\n", ".gitattributes": "* text eol=crlf"})
    assert checkout.heldout("hidden", "init", "--key-file", "key.txt").code == 0
    checkout.env["HELDOUT_KEY_FILE"] = str(checkout.path / "key.txt")
    assert "Sealed 1 case in 1 file" in checkout.heldout("hidden", "seal", "cases").out
    checkout.write({"cases/test_marker.py": EDITED})
    checkout.commit()
    assert "needs a reason" in checkout.heldout("hidden", "seal", "cases").out

    text = committed_text(checkout)
    assert b"marker" not in text.lower()
    assert b"AGE-SECRET-KEY" not in text
    assert (checkout.path / "key.txt").stat().st_mode & 0o777 == 0o600
    checkout.git("clone", "-q", ".", "../clone")
    assert checkout.heldout("hidden", "open", "out", cwd="../clone").code == 0
    assert read_folder(checkout.path / "../clone/out") == {"test_marker.py": EDITED.encode()}


def test_open_gives_back_every_byte_and_no_litter(checkout, hidden):
    files = {
        "test_é.py": b"\xef\xbb\xbfdef test_a():\r\n    pass\r\n",
        "data/a b.bin": bytes(range(256)),
        "data/.empty": b"",
        "reserve/deep/test_b.py": CASE.encode(),
    }
    litter = {"__pycache__/x.pyc": b"x", ".DS_Store": b"x", "test_é.py~": b"x", ".pytest_cache/v": b"x"}
    seal(checkout)
    checkout.write({f"../cases/{path}": content for path, content in {**files, **litter}.items()})
    assert "1 case in 3 files, and 1 in reserve" in hidden.ok("seal", "../cases")
    hidden.ok("open", "opened")
    assert read_folder(checkout.path / "opened") == files
    assert (checkout.path / "opened/.heldout-private").exists()
    assert b"opened" not in committed_text(checkout)


def test_sealing_twice_changes_nothing_more(checkout, hidden):
    seal(checkout)
    checkout.write({"cases/test_a.py": CASE})
    assert "The reason is in the set's history" in hidden.ok("seal", "cases", "--reason", "why")
    checkout.commit()
    assert "Nothing to seal" in hidden.ok("seal", "cases", "--reason", "why")
    assert "Nothing to seal" in hidden.ok("seal", "cases")
    assert checkout.git("status", "--porcelain") == ""


def test_project_in_a_subfolder_keeps_its_set_there(checkout, hidden):
    checkout.write({"app/cases/test_a.py": CASE})
    hidden.ok("init", "--key-file", "secret [1]*.txt", cwd="app")
    hidden.ok("seal", "cases", cwd="app", env={"HELDOUT_KEY_FILE": "secret [1]*.txt"})
    checkout.commit()
    assert {tuple(path.split("/")[:2]) for path in checkout.git("ls-files").splitlines()} == {("app", ".heldout")}
    assert "Run this in the project's root" in hidden("list").err


def test_init_overwrites_neither_a_set_nor_a_file(checkout, hidden):
    checkout.write({"../notes.txt": "mine"})
    assert hidden("init", "--key-file", "../notes.txt").code == 2
    assert (checkout.path / "../notes.txt").read_text() == "mine"
    lock = seal(checkout).lock
    assert hidden("init", "--key-file", "../key").code == 2
    assert open_editor(checkout).lock() == lock
    assert not (checkout.path / "../key").exists()


def test_init_takes_up_the_key_that_an_interrupted_init_left(checkout, hidden):
    checkout.write({"../key": KEY.secret})
    assert "existing key" in hidden.ok("init", "--key-file", "../key")
    assert open_editor(checkout).lock().key == KEY.id


def test_key_file_that_git_would_commit_is_refused(checkout, hidden):
    checkout.commit({"tracked.txt": KEY.secret, ".gitignore": "!*.key"})
    assert "git rm --cached tracked.txt" in hidden("init", "--key-file", "tracked.txt").err
    assert "outside the repository" in hidden("init", "--key-file", "new.key").err
    assert not (checkout.path / "new.key").exists()


def test_key_file_copied_into_the_repository_is_ignored_once_used(checkout, hidden):
    seal(checkout)
    checkout.write({"copy.txt": KEY.secret})
    hidden.ok("list", env={"HELDOUT_KEY_FILE": "copy.txt"})
    assert b"AGE-SECRET-KEY" not in committed_text(checkout)


@pytest.mark.parametrize("command", ["seal", "open"])
def test_tracked_folder_is_refused_and_left_alone(checkout, hidden, command):
    seal(checkout)
    checkout.commit({"tests/test_a.py": CASE})
    ran = hidden(command, "tests")
    assert (ran.code, checkout.git("status", "--porcelain", "--ignored")) == (1, "")
    assert "git rm -r --cached tests" in ran.err


def test_folder_kept_in_a_private_repository_stays_tracked_there(checkout, hidden):
    private = type(checkout)(checkout.path.parent / "private")
    private.commit({"cases/test_a.py": CASE})
    seal(checkout)
    hidden.ok("seal", "../private/cases")
    assert not (private.path / "cases/.gitignore").exists()


@pytest.mark.parametrize(
    ("files", "folder", "said"),
    [
        ({}, "nowhere", "nowhere is not a folder"),
        ({}, ".", "holds the project's own files"),
        ({}, "..", "holds the project's own files"),
        ({"cases/test_a.py": "def test_a(:\n"}, "cases", "test_a.py, line 1"),
        ({"cases/reserve/a.yml": "cases: [{nmae: a}]\n"}, "cases", "In the reserve: a.yml, line 1"),
        ({"cases/reserve/reserve/a": ""}, "cases", "a reserve within the reserve"),
        ({"cases/key.txt": KEY.secret}, "cases", "holds the key"),
        ({"cases/.heldout-private": "{"}, "cases", "is damaged"),
        ({"cases/.heldout-private": '{"format": 2}'}, "cases", "format 2, which needs another release"),
        ({"cases/\udcff.py": ""}, "cases", "is not UTF-8"),
    ],
)
def test_bad_folder_gets_one_message_and_changes_nothing(checkout, hidden, files, folder, said):
    lock = seal(checkout).lock
    checkout.write(files)
    ran = hidden("seal", folder)
    assert (ran.code, open_editor(checkout).lock()) == (2, lock)
    assert said in ran.err


def test_link_and_oversized_folder_are_refused(checkout, hidden):
    seal(checkout)
    checkout.write({"big/data": b"", "linked/test_a.py": CASE})
    os.truncate(checkout.path / "big/data", MAX_BYTES + 1)
    (checkout.path / "linked/again.py").symlink_to("test_a.py")
    assert "more than 20,000,000 bytes" in hidden("seal", "big").err
    assert "again.py is a link" in hidden("seal", "linked").err


@pytest.mark.parametrize(
    ("key", "damage", "said"),
    [
        ("", lambda lock, blob: None, "There is no key"),
        (Key.generate().secret, lambda lock, blob: None, "This is the wrong key"),
        (KEY.secret, lambda lock, blob: blob.write_bytes(blob.read_bytes()[:-1]), "is damaged in .heldout/blobs/"),
        (KEY.secret, lambda lock, blob: blob.unlink(), "is missing from .heldout/blobs/"),
        (KEY.secret, lambda lock, blob: lock.write_text(""), "hidden.lock is damaged"),
        (KEY.secret, lambda lock, blob: lock.write_text("{\n<<<<<<< HEAD\n"), "has a merge conflict"),
    ],
    ids=["no-key", "wrong-key", "cut-blob", "no-blob", "empty-lock", "conflict"],
)
def test_set_that_cannot_be_opened_says_why(checkout, hidden, key, damage, said):
    version = seal(checkout, {"test_a.py": CASE})
    damage(open_editor(checkout).lock_file, checkout.path / blob_path(version.lock.blob))
    for command in (["list"], ["open", "out"], ["seal", "out"]):
        ran = hidden(*command, env={"HELDOUT_KEY": key})
        assert (ran.code, ran.out, ran.err.count("\n")) == (3, "", 1)
        assert said in ran.err
    assert not (checkout.path / "out").exists()


def test_outside_a_repository_no_key_is_written(checkout, hidden):
    shutil.rmtree(checkout.path / ".git")
    ran = hidden("init", "--key-file", "key")
    assert (ran.code, os.listdir(checkout.path)) == (2, [])
    assert "not in a git repository" in ran.err


def test_list_shows_cases_and_every_amendment_but_in_ci_only_counts(checkout, hidden):
    seal(checkout, {"test_a.py": CASE, "reserve/test_b.py": CASE, "conftest.py": ""})
    seal(checkout, {"test_a.py": EDITED}, reason="Section 2 says \x1b[2Jotherwise")
    seal(checkout, {"conftest.py": None}, reason="Unused")
    out = hidden.ok("list")
    for text in ("1 case in use: 1 uncalibrated", "reserve/test_b.py::test_marker_name", "removed conftest.py"):
        assert text in out
    assert "Reason: Section 2 says \\x1b[2Jotherwise\n    edited test_a.py" in out
    in_ci = hidden.ok("list", env={"CI": "true"})
    assert "1 case in use" in in_ci
    assert "test_" not in in_ci


def test_diff_reads_the_same_from_the_base_and_from_the_branch(checkout, hidden):
    seal(checkout, {"test_a.py": CASE, "data.bin": b"\0"})
    checkout.commit()
    checkout.branch()
    checkout.write({".heldout.yml": "gate: {gap: 0.9}\n"})
    seal(checkout, {"test_a.py": EDITED, "data.bin": b"\0\1"}, reason="docs/money.md")
    checkout.commit()
    from_branch = hidden.ok("diff", "main")
    checkout.git("checkout", "-q", "main")
    assert hidden.ok("diff", "pr").splitlines()[1:] == from_branch.splitlines()[1:]
    for text in ("it edits 2 hidden files", "Reason: docs/money.md", "+gate: {gap: 0.9}", "Binary: 1 bytes, then 2"):
        assert text in from_branch
    assert "-    assert 'MARKER-SOURCE'\n+    assert 'other'" in from_branch
    refused = hidden("diff", "pr", env={"GITHUB_ACTIONS": "true"})
    assert (refused.code, refused.out) == (2, "")


def test_diff_of_a_removal_reads_as_a_removal_after_the_base_has_moved_on(checkout, hidden):
    seal(checkout, {"test_a.py": CASE})
    checkout.commit()
    checkout.branch()
    hidden.ok("remove")
    checkout.commit()
    assert "The hidden set is removed" in hidden.ok("diff", "main")
    checkout.git("checkout", "-q", "main")
    checkout.commit({"shop.py": ""})
    assert "The hidden set is removed" in hidden.ok("diff", "pr")


def test_key_file_can_be_a_pipe(checkout, hidden):
    seal(checkout)
    checkout.write({"cases/test_a.py": CASE})
    reading, writing = os.pipe()
    with os.fdopen(writing, "w") as pipe:
        pipe.write(KEY.secret)
    with os.fdopen(reading):
        assert "Sealed 1 case" in hidden.ok("seal", "cases", env={"HELDOUT_KEY_FILE": f"/dev/fd/{reading}"})


def test_rekey_writes_a_file_that_opens_the_set_before_and_after(checkout, hidden):
    seal(checkout, {"test_a.py": CASE})
    checkout.commit()
    hidden.ok("rekey", "--key-file", "../new")
    new, old = read_key_file(checkout.path / "../new").held
    assert old == KEY
    assert "rekey" in hidden.ok("diff", "HEAD", env={"HELDOUT_KEY": "", "HELDOUT_KEY_FILE": "../new"})
    assert "test_marker_name" in hidden.ok("list", env={"HELDOUT_KEY": new.secret})
    assert "wrong key" in hidden("list").err


def test_rekey_without_a_file_takes_the_unused_key_and_never_goes_back(checkout, hidden):
    seal(checkout)
    new = Key.generate()
    both = {"HELDOUT_KEY": Keys((KEY, new)).text()}
    assert hidden("rekey").code == 2
    hidden.ok("rekey", env=both)
    assert hidden("rekey", env=both).code == 2
    assert open_editor(checkout).lock().key == new.id


def test_remove_waits_until_the_set_is_in_history(checkout, hidden):
    seal(checkout, {"test_a.py": CASE})
    assert hidden("remove").code == 1
    checkout.commit()
    hidden.ok("remove")
    assert sorted(os.listdir(checkout.path / ".heldout")) == [".gitattributes", ".gitignore", "removed.json"]
