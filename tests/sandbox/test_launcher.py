import importlib
import os

import pytest

from heldout.sandbox.isolation import Isolation
from heldout.sandbox.launcher import Launcher
from heldout.sandbox.secrets import is_secret
from heldout.worker import WorkerModule

SECRETS = ["HELDOUT_KEY", "GITHUB_TOKEN", "GH_TOKEN", "VAULT_TOKEN", "ACTIONS_RUNTIME_TOKEN", "INPUT_KEY"]


@pytest.mark.parametrize("isolation", Isolation)
@pytest.mark.parametrize("own_home", [False, True])
def test_no_process_gets_a_secret_and_only_trusted_code_inherits(tmp_path, sandbox, monkeypatch, isolation, own_home):
    for name in SECRETS:
        monkeypatch.setenv(name, "secret")
    monkeypatch.setenv("ORDINARY", "1")
    home = tmp_path if own_home else None
    launcher = Launcher(isolation, tmp_path, home, {"GIVEN": "1"}, moved={tmp_path: tmp_path})
    names = {line.partition("=")[0] for line in os.fsdecode(launcher.run(["env"], 60).output).splitlines()}
    assert "GIVEN" in names
    assert names.isdisjoint(SECRETS)
    assert ("ORDINARY" in names) is (not own_home and isolation is not Isolation.SANDBOX)


def test_an_age_key_is_a_secret_under_any_name():
    assert (is_secret("MINE", "AGE-SECRET-KEY-1ABC"), is_secret("MINE", "text")) == (True, False)


@pytest.mark.parametrize("module", WorkerModule)
def test_each_worker_that_is_started_by_name_exists(module):
    assert callable(importlib.import_module(f"heldout.worker.{module.value}").main)
