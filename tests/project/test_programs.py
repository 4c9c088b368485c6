"""A program counts as present only if it runs."""

import os
import sys
from pathlib import Path

import pytest

from heldout.errors import UsageError
from heldout.project.install import machine_python
from heldout.project.installers import find_installer
from heldout.project.interpreter import find_interpreter
from heldout.sandbox.isolation import Isolation
from support import needs


@pytest.fixture
def shims(tmp_path, monkeypatch):
    """A folder of shims that all fail, first on the PATH."""
    for name in ("python", "python3", "python3.9", "uv"):
        (tmp_path / name).write_text("#!/bin/sh\necho 'pyenv: command not found' >&2\nexit 127\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{Path(sys.executable).parent}")
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


def test_search_for_a_python_goes_on_past_a_shim(shims):
    found = [find_interpreter(shims), find_interpreter(shims, "python3"), machine_python(None)]
    assert {each.executable.parent for each in found} == {Path(sys.executable).parent.resolve()}


def test_python_that_is_asked_for_and_is_only_a_shim_is_an_error(shims):
    with pytest.raises(UsageError, match="does not start"):
        machine_python("python3.9")


def test_search_for_an_installer_goes_on_past_a_shim(shims):
    assert find_installer("uv", os.environ, Isolation.NONE) == [Path(sys.executable).with_name("uv").resolve()]
    assert find_installer("uv", {"PATH": str(shims)}, Isolation.NONE) == []


def test_test_that_needs_a_program_is_skipped_for_a_shim(shims, monkeypatch):
    monkeypatch.setattr(needs, "IN_CI", False)
    with pytest.raises(pytest.skip.Exception):
        needs.program("python3.9")
