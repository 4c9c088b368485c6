"""The `heldout hidden` commands, run in this process."""

import os
import sys
from dataclasses import dataclass

import pytest

from heldout.cli import main
from support.repos import Checkout, Ran


@dataclass
class Maintainer:
    """Runs the real command line in this process, which saves an interpreter's start each time."""

    checkout: Checkout
    monkeypatch: pytest.MonkeyPatch
    capsys: pytest.CaptureFixture

    def __call__(self, *args, env=None, cwd=""):
        with self.monkeypatch.context() as patch:
            patch.chdir(self.checkout.path / cwd)
            patch.setattr(os, "environ", {**os.environ, **self.checkout.env, **(env or {})})
            patch.setattr(sys, "argv", ["heldout", "hidden", *map(str, args)])
            patch.setattr("signal.signal", lambda *_: None)
            with pytest.raises(SystemExit) as stopped:
                main()
        return Ran(stopped.value.code or 0, *self.capsys.readouterr(), None)

    def ok(self, *args, **options):
        ran = self(*args, **options)
        assert ran.code == 0, ran.text
        return ran.out
