"""Bad values and oversized files end in a quick error that says where."""

import os
import sys

import pytest

from heldout.cli import main
from heldout.config import CONFIG_FILE, committed_config, load_config, parse_config
from heldout.errors import PrivateError, UsageError
from heldout.git.repo import PRIVATE_MARKER, Repo
from heldout.hidden.cases.data_cases import read_entries
from heldout.hidden.edit.folder import read_origin
from heldout.hidden.sealed.failure_report import read_failures
from heldout.hidden.sealed.keys import Keys
from heldout.hidden.sealed.lock import LOCK_FILE, LockInvalid
from heldout.hidden.sealed.versions import lock_content
from heldout.limited import TooLarge, read_limited
from heldout.report.json_report import read_report
from support.repos import Checkout

STANDARD = [
    *("!!bool maybe", "!!timestamp soon", "!!timestamp 2024-13-45", "!!float ''", "!!int 1:30", "!!null x"),
    *("!!binary '@'", "!!set [a]", "!!map a", "!!omap [a]", "!!seq a", "!!python/name:os.x ''", '"\\UFFFFFFFF"', "\f"),
    *("9" * 5000, "0x" + "f" * 100_000, "!!float 1" + ":1" * 500),
]
OWN = [
    *("!fraction 1e999999999", "!fraction 1e-999_999_999", "!fraction 1/0", "!decimal 1e999999999", "!range [1, 2, 0]"),
    *("!timedelta {days: 1e999}", "{!tuple [[1]]: 1}", "{!decimal sNaN: 1}", "!ref a" + "[1]" * 60 + "!"),
    f"[&a !fraction 1e90000{', *a' * 200}]",
]


def expected(value):
    return read_entries("c.yml", f"cases:\n- name: a\n  call: a:b\n  expect: {value}\n".encode(), frozenset())[0].expect


@pytest.mark.parametrize("value", STANDARD + OWN, ids=lambda value: value[:24])
def test_bad_value_in_a_case_names_its_file_and_line(value):
    with pytest.raises(PrivateError) as raised:
        expected(value)
    assert raised.value.private.startswith("c.yml, line 4: ")


@pytest.mark.parametrize(
    "value",
    [*STANDARD, "!!binary aGk=", "0x" + "f" * 5000, '"\\ud800"', "!date 2024-01-02"],
    ids=lambda text: text[:24],
)
def test_bad_value_in_the_config_names_its_file_and_line(value):
    with pytest.raises(UsageError, match=r"^\.heldout\.yml, line 3: "):
        parse_config(f"\nverifier:\n  model: {value}\n".encode())


def test_no_break_space_that_turns_a_section_into_text_is_named():
    with pytest.raises(UsageError, match="no-break space"):
        parse_config("gate:\n  gap:\xa00.5\n".encode())


def test_large_value_that_is_quick_to_build_is_taken():
    assert expected("!range [0, 1000000000000000000000]") == range(10**21)
    assert expected("!fraction 1e5000") == 10**5000
    assert expected("!decimal 1e1000000").adjusted() == 1_000_000


def test_file_is_read_up_to_its_limit_and_an_endless_one_no_further(tmp_path):
    (tmp_path / "file").write_bytes(b"123")
    (tmp_path / "endless").symlink_to("/dev/zero")
    assert read_limited(tmp_path / "file", 3) == b"123"
    for name in ("file", "endless"):
        with pytest.raises(TooLarge):
            read_limited(tmp_path / name, 2)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        (CONFIG_FILE, lambda file: load_config(file.parent)),
        (PRIVATE_MARKER, lambda file: read_origin(file.parent)),
        ("report.json", read_report),
        ("failures.age", lambda file: read_failures(file, Keys(()))),
    ],
)
def test_file_larger_than_memory_is_refused_unread(tmp_path, name, read):
    (tmp_path / name).touch()
    os.truncate(tmp_path / name, 1 << 40)
    with pytest.raises(TooLarge, match=name):
        read(tmp_path / name)


def test_config_that_is_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / CONFIG_FILE)
    with pytest.raises(UsageError, match="a pipe"):
        load_config(tmp_path)


def test_oversized_config_and_lock_of_a_commit_are_refused(tmp_path):
    commit = Checkout(tmp_path).commit({CONFIG_FILE: b"#" * 5_000_001, LOCK_FILE: b" " * 100_000})
    with pytest.raises(TooLarge):
        committed_config(Repo(tmp_path), commit)
    for where in (commit, None):
        with pytest.raises(LockInvalid, match="larger than any lock"):
            lock_content(Repo(tmp_path), where)


def test_system_that_is_not_linux_is_told_so(monkeypatch, capsys):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(SystemExit, match="3"):
        main()
    assert "not Linux" in capsys.readouterr().err
