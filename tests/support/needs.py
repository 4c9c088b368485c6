"""Things that a laptop may lack. CI may not."""

import os
import shutil

import pytest

from heldout.sandbox import landlock
from heldout.sandbox.isolation import Isolation, sandbox_problem

IN_CI = bool(os.environ.get("CI"))  # read before the tests clear it


def unavailable(reason):
    (pytest.fail if IN_CI else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not installed")


def isolation(level):
    """Gives the level, if it works on this machine."""
    of_bubblewrap = level.uses_bubblewrap and sandbox_problem()
    if problem := of_bubblewrap or (level is Isolation.LANDLOCK and landlock.failure()):
        unavailable(problem)
    return level
