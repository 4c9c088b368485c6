"""Things that a laptop may lack. CI may not."""

import os
import shutil

import pytest

IN_CI = bool(os.environ.get("CI"))  # read before the tests clear it


def unavailable(reason):
    (pytest.fail if IN_CI else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not installed")
