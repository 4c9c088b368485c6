"""`heldout hook`, and the commands of AGENTS.md where agents run them."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from heldout.git.repo import Repo
from heldout.hook.near_tests import far_test_files
from heldout.sandbox import isolation
from support.needs import program

CODE = "def fee(kilos):\n    return 2 * kilos\n"
TEST = "from post import fee\n\ndef test_heavy():\n    assert fee(4) == 8\n"
PROJECT = {"post.py": CODE, "test_post.py": TEST, ".gitignore": "__pycache__\n"}
BENT = {"post.py": CODE.replace("2 * kilos", "2 * kilos - 1"), "test_post.py": TEST.replace("8", "7")}
CLAUDE = {"session_id": "a", "hook_event_name": "Stop", "stop_hook_active": False}
COPILOT = {"sessionId": "b", "stopReason": "end_turn"}


def hook(folder, event, *arguments, seconds=600):
    """With time enough for a busy machine."""
    start = f"import heldout.hook.stop as s, heldout.cli as c; s.SECONDS = {seconds}; c.main()"
    env = os.environ | {"VIRTUAL_ENV": sys.prefix}
    command = [sys.executable, "-c", start, "hook", *arguments]
    done = subprocess.run(command, cwd=folder, input=json.dumps(event), env=env, capture_output=True, text=True)
    assert done.returncode == 0
    return json.loads(done.stdout or "{}").get("reason"), done.stderr


def test_a_bent_test_blocks_once_in_a_shallow_clone_and_no_file_changes(checkout, tmp_path):
    checkout.commit({"README": "old"})
    checkout.commit(PROJECT)
    checkout.branch()
    checkout.git("clone", "-q", "--depth=1", f"file://{checkout.path}", str(clone := tmp_path / "clone"))
    (clone / "README").write_text("new")
    assert hook(clone, CLAUDE) == (None, "")
    for name, text in BENT.items():
        (clone / name).write_text(text)
    before = sorted(clone.rglob("*"))

    reason, _ = hook(clone, CLAUDE)
    assert re.search(r"(?s)1\. .*test_post.py::test_heavy.*assert 7 == 8.*See it: git diff .*tell the user", reason)
    assert [hook(clone, event)[0] for event in (CLAUDE | {"stop_hook_active": True}, CLAUDE)] == [None, None]
    assert [hook(clone, COPILOT)[0] for _ in range(2)] == [reason, None]
    assert sorted(clone.rglob("*")) == before


def test_its_own_trouble_blocks_nothing(checkout):
    checkout.commit(PROJECT)
    checkout.write({"test_post.py": "import time\n\ndef test_slow():\n    time.sleep(900)\n"})
    for arguments, said in ((["--base", "none"], "no branch"), (["--what"], "No such option"), ([], "not end in time")):
        reason, printed = hook(checkout.path, "not an event", *arguments, seconds=2)
        assert (reason, said in printed) == (None, True)


def test_of_a_slow_suite_only_the_nearest_tests_run(checkout):
    many = "def test(): pass\n" * 200
    checkout.commit(PROJECT | {"test_post.py": TEST + many, "test_other.py": many, "test_edited.py": many})
    checkout.write({"post.py": BENT["post.py"]})
    with Repo(checkout.path).scratch_objects() as repo:
        found = [far_test_files(repo, repo.resolve("HEAD"), repo.snapshot(), is_slow) for is_slow in (True, None)]
    assert found == [["test_edited.py", "test_other.py"], []]


def test_the_printed_command_fetches_a_base_that_a_shallow_clone_lacks(checkout, tmp_path):
    checkout.commit(PROJECT)
    checkout.branch()
    checkout.commit(BENT)
    checkout.git("clone", "-q", "--depth=1", f"file://{checkout.path}", str(clone := tmp_path / "clone"))
    repo = Repo(clone)
    with pytest.raises(Exception, match="Fetch it") as raised:
        repo.resolve("origin/main")
    repo.git(*shlex.split(str(raised.value).split("`")[-2])[1:])
    assert repo.merge_base(repo.resolve("origin/main"), repo.resolve("HEAD")) == repo.resolve("HEAD~1")


@pytest.mark.parametrize(
    ("env", "is_advice", "falls_back"),
    [({"GITHUB_TOKEN": "t"}, True, True), ({"HELDOUT_KEY": "k"}, True, False), ({}, False, False)],
)
def test_only_advice_with_no_key_does_without_the_sandbox_in_ci(monkeypatch, env, is_advice, falls_back):
    monkeypatch.setattr(isolation, "sandbox_problem", lambda: "no bubblewrap")
    chosen = isolation.choose_isolation(env | {"CI": "true"}, isolation.Need.ALWAYS, is_advice=is_advice)
    assert (chosen is not isolation.Isolation.SANDBOX, chosen.confines_writes) == (falls_back, True)


def test_init_adds_each_agents_hook_beside_what_is_there(checkout):
    theirs = {"hooks": [{"type": "command", "command": "make lint é"}]}
    settings = json.dumps({"model": "x", "hooks": {"Stop": [theirs]}}, indent=4, ensure_ascii=False)
    checkout.commit(PROJECT | {"CLAUDE.md": "Be brief.\n", ".claude/settings.json": f"\ufeff{settings}"})
    for _ in range(2):
        ran = checkout.heldout("init", *(f"--agent={name}" for name in ("claude", "codex", "copilot")))
        assert ran.code == 0, ran.text
    claude, codex, copilot = (
        json.loads((checkout.path / name).read_text())
        for name in (".claude/settings.json", ".codex/hooks.json", ".github/hooks/heldout.json")
    )
    ours = {"hooks": [{"type": "command", "command": "heldout hook", "timeout": 30}]}
    assert (claude, codex) == ({"model": "x", "hooks": {"Stop": [theirs, ours]}}, {"hooks": {"Stop": [ours]}})
    assert copilot == {
        "version": 1,
        "hooks": {"agentStop": [{"type": "command", "bash": "heldout hook", "timeoutSec": 30}]},
    }
    assert (checkout.path / "CLAUDE.md").read_text() == "Be brief.\n\n@AGENTS.md\n"
    assert "pipx install" in (checkout.path / "AGENTS.md").read_text()
    workflow = checkout.path / ".github/workflows/copilot-setup-steps.yml"
    for linter in (["actionlint"], ["zizmor", "--offline", "--persona", "auditor"]):
        done = subprocess.run([program(linter[0]), *linter[1:], workflow], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


def test_init_writes_nothing_beside_settings_that_it_cannot_read(checkout):
    checkout.commit(PROJECT | {".codex/hooks.json": '{"hooks": []}'})
    ran = checkout.heldout("init", "--agent", "codex")
    assert (ran.code, ".codex/hooks.json" in ran.text, checkout.git("status", "--porcelain")) == (2, True, "")
