"""What git shows to a project's code."""

import gc
import sys

import pytest

from heldout.git.repo import Repo
from heldout.mutation.cache import fingerprint
from heldout.project.checkouts import checked_out, version_of
from heldout.project.copy import open_copy
from heldout.sandbox.isolation import Isolation
from support.sets import KEY
from support.shop import CODE, PROJECT, RIGHT, checked, data_cases

EVERYTHING = "git cat-file --batch-all-objects --batch; git for-each-ref; find -L . -type f -exec cat {} +"


def project_of(checkout, isolation=Isolation.SANDBOX):
    return checked_out(Repo.discover(checkout.path), sys.executable, isolation)


def shell(project, command):
    with open_copy(project) as copy:
        return copy.launcher({}).run(["sh", "-c", command], timeout=60).output.decode(errors="replace").strip()


@pytest.mark.parametrize("isolation", [Isolation.SANDBOX, Isolation.NONE])
def test_each_version_has_its_own_files_and_nearest_tag(checkout, sandbox, isolation):
    old = checkout.commit({"old.txt": "", ".gitignore": "*.log\n", ".gitattributes": "* text eol=crlf\n"})
    checkout.git("tag", "v1.0")
    checkout.commit({"old.txt": None, "new.txt": "a\n"})
    checkout.git("tag", "-am", "Release", "v2.0")
    checkout.commit()
    checkout.git("tag", "nightly")
    checkout.write({"unsaved.txt": "", "ignored.log": ""})
    ask = "git describe --dirty; git ls-files '*.txt' '*.log'; git status --short; git diff-index --name-only HEAD"
    project = project_of(checkout, isolation)
    assert shell(project, ask).split() == ["v2.0", "new.txt", "unsaved.txt"]
    assert shell(project, 'test "$(git rev-parse --show-toplevel)" = "$PWD" && git show HEAD:new.txt') == "a"
    with version_of(project, Repo.discover(checkout.path), old, None) as base:
        assert shell(base, ask).split() == ["v1.0", "old.txt"]


def test_it_holds_no_credential_history_key_or_sealed_set(checkout, sandbox, monkeypatch):
    checkout.commit({"cases.py": "secret-case"}, message="secret-message")
    checkout.git("tag", "-am", "secret-tag", "v1")
    checkout.git("branch", "heldout/secret-ref")
    checkout.commit({"cases.py": None, ".heldout/blobs/a.age": "secret-blob", "key": KEY.secret, "a.txt": "public"})
    checkout.git("remote", "add", "origin", "https://user:secret-password@github.example/o/r")
    checkout.git("config", "http.extraheader", "secret-header")
    checkout.write({".git/hooks/post-commit": "secret-hook"})
    monkeypatch.setenv("HELDOUT_KEY", KEY.secret)
    seen = shell(project_of(checkout), EVERYTHING)
    assert ("public" in seen, "refs/tags/v1" in seen, "secret-" in seen.lower()) == (True, True, False)


def test_copies_share_one_that_none_can_change_and_that_goes_with_the_project(checkout, sandbox):
    checkout.commit(PROJECT)
    project = project_of(checkout)
    with open_copy(project) as first, open_copy(project, {CODE: b"mutant"}) as second:
        assert (shared := first.git) == second.git
    assert shell(project, "git tag planted 2>/dev/null || echo refused; git tag") == "refused"
    del project, first, second
    gc.collect()
    assert not shared.exists()


def test_a_large_tree_is_listed_and_described_without_being_stored(checkout, sandbox):
    checkout.commit({"large.bin": bytes(21_000_000)})
    checkout.git("tag", "v3")
    said = shell(project_of(checkout), "git describe --dirty; git ls-files; du -sk .git/")
    described, listed, kilobytes, _ = said.split()
    assert (described, listed, int(kilobytes) < 1000) == ("v3", "large.bin", True)


def test_a_new_tag_voids_the_cache_and_a_new_commit_does_not(checkout, project_python):
    def mark():
        return fingerprint(checked_out(Repo.discover(checkout.path), str(project_python), Isolation.SANDBOX), None)

    checkout.commit(PROJECT)
    first = mark()
    checkout.commit()
    assert mark() == first
    checkout.git("tag", "v1")
    assert mark() != first


def test_public_tests_and_hidden_cases_can_run_git(pull):
    code = f"import subprocess\nassert subprocess.check_output(['git', 'describe']) == b'v1.2.0\\n'\n{RIGHT}"
    checkout = pull({CODE: code.replace("n + n", "2 * n")}, data_cases((3, 6)), base={CODE: code})
    checkout.git("tag", "v1.2.0", "main")
    report = checked(checkout).report
    assert (report.verdict, report.public.passed, report.hidden_detail.kept) == ("passed", 1, 1)
