"""Things that a laptop may lack. CI may not."""

import contextlib
import functools
import os
import subprocess

import pytest

from heldout.project.interpreter import programs_named
from heldout.sandbox import landlock
from heldout.sandbox.isolation import Isolation, sandbox_problem

IN_CI = bool(os.environ.get("CI"))  # read before the tests clear it


def unavailable(reason):
    (pytest.fail if IN_CI else pytest.skip)(reason)


def program(name):
    return _running(name, os.environ["PATH"]) or unavailable(f"{name} is not installed, or does not run")


def isolation(level):
    """Gives the level, if it works on this machine."""
    of_bubblewrap = level.uses_bubblewrap and sandbox_problem()
    if problem := of_bubblewrap or (level is Isolation.LANDLOCK and landlock.failure()):
        unavailable(problem)
    return level


@functools.cache
def _running(name, path):
    """pyenv puts a shim on the PATH for every version, which fails unless that version is selected."""
    for found in programs_named(name, {"PATH": path}):
        with contextlib.suppress(OSError):
            if subprocess.run([found, "--version"], stdin=subprocess.DEVNULL, capture_output=True).returncode == 0:
                return str(found)
    return None
