"""Linux's Landlock, which confines writes with no privilege and no program."""

import ctypes
import os
import struct
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_ASK_VERSION, _PATH_BENEATH, _PR_SET_NO_NEW_PRIVS = 1, 1, 38
_WRITE_FILE, _TRUNCATE = 1 << 1, 1 << 14
_CHANGE_FOLDER = sum(1 << bit for bit in range(4, 14))  # remove, make each kind of file, and move between folders
_OLDEST = 2  # the first version forbids every move between folders, also within the copy
_KNOWS_TRUNCATE = 3


def failure() -> str | None:
    """Why Landlock does not work on this machine, or None if it does."""
    return None if _version() >= _OLDEST else "there is no Landlock, which needs Linux 5.19 or later"


def confined(start: Callable[[], T], writable: Iterable[Path]) -> T:
    """Call `start` in a thread that can write only below `writable`, as can any process that it starts.

    Landlock binds one thread for good, so each call gets a new one.
    """

    def restricted() -> T:
        _restrict_thread(writable)
        return start()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(restricted).result()


def _restrict_thread(writable: Iterable[Path]) -> None:
    of_files = _WRITE_FILE | (_TRUNCATE if _version() >= _KNOWS_TRUNCATE else 0)
    of_folders = of_files | _CHANGE_FOLDER
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("Q", of_folders), 8, 0)
    try:
        for path in filter(Path.exists, writable):
            _allow(ruleset, path, of_folders if path.is_dir() else of_files)
        _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _call("syscall", _RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: Path, rights: int) -> None:
    handle = os.open(path, os.O_PATH)
    try:
        _call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, handle), 0)
    finally:
        os.close(handle)


def _version() -> int:
    try:
        return _call("syscall", _CREATE_RULESET, 0, 0, _ASK_VERSION)
    except OSError:
        return 0


def _call(function: str, *arguments: int | bytes) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result
