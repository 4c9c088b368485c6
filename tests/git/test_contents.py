"""Submodules and Git LFS files, from a checkout and from a server. Every server here is the test's own."""

import base64
import os
import subprocess

import pytest

from heldout.git.contents import write_commit
from heldout.git.fetching import Access
from heldout.git.remote import Remote
from heldout.git.repo import Repo
from heldout.git.submodules import resolve_url
from heldout.report.caveats import caveats
from support.gitea import running_gitea
from support.needs import program
from support.repos import Checkout, pin
from support.servers import serving
from support.shop import CODE, RIGHT, TUNED, codes, data_cases, hidden_only

LOCAL = ("-c", "protocol.file.allow=always")
IN_LFS = {".gitattributes": "*.bin filter=lfs -text\n"}
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 5\n"


def written(repo, commit, folder):
    """The text of each .txt and .bin file, and why each absent path is absent."""
    contents = write_commit(repo, commit, folder)
    texts = {path: (folder / path).read_text() for path in contents.files if path.endswith((".txt", ".bin"))}
    assert not list(folder.rglob(".git"))
    return texts, {each.path: each.why for each in contents.absent}


@pytest.fixture
def required_lfs(tmp_path, monkeypatch):
    """git-lfs as GitHub's runners have it: a required filter for every repository."""
    program("git-lfs")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    subprocess.run(["git", "lfs", "install", "--skip-repo"], cwd=tmp_path, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("url", "whole"),
    [
        ("../lib", "https://github.example/o/lib.git"),
        ("../../other/lib.git/", "https://github.example/other/lib.git"),
        ("../../../../evil.example/lib", "https://github.example/evil.example/lib.git"),
        ("git@github.example:o/lib.git", "https://github.example/o/lib.git"),
        ("ssh://git@github.example:22/o/lib", "https://github.example/o/lib.git"),
        ("https://ada@GitHub.example/o/lib", "https://github.example/o/lib.git"),
        ("https://github.example@evil.example/o/lib", "https://github.example@evil.example/o/lib"),
        ("https://github.example:8443/o/lib", "https://github.example:8443/o/lib"),
        ("/srv/lib", "/srv/lib"),
    ],
)
def test_an_address_on_the_same_host_gets_the_servers_form(url, whole):
    assert resolve_url(url, "https://github.example/o/r.git", "https://github.example/o/r.git") == whole


def test_a_checkout_gives_any_commit_its_nested_submodules_even_once_they_are_removed(checkout, tmp_path):
    inner, lib = Checkout(tmp_path / "inner"), Checkout(tmp_path / "lib")
    old = pin(lib, "inner", "../inner", inner.commit({"deep.txt": "deep"}), {"lib.txt": "old"})
    new = lib.commit({"lib.txt": "new"})
    base, head = (pin(checkout, "vendor/lib", lib.path, commit) for commit in (old, new))
    repo = Repo.discover(checkout.path)
    assert "git submodule update" in written(repo, base, tmp_path / "before")[1]["vendor/lib"]

    checkout.git(*LOCAL, "submodule", "update", "--init", "--recursive")
    assert "vendor/lib/inner/deep.txt" in repo.working_files()
    assert written(repo, head, tmp_path / "head")[0]["vendor/lib/lib.txt"] == "new"
    checkout.git("rm", "-q", "vendor/lib")
    expected = {"vendor/lib/lib.txt": "old", "vendor/lib/inner/deep.txt": "deep"}
    assert written(repo, base, tmp_path / "base") == (expected, {})


def test_a_submodules_name_cannot_lead_to_another_clone_on_the_machine(checkout, tmp_path):
    private = Checkout(tmp_path / "private")
    pin(checkout, "lib", private.path, private.commit({"private.txt": ""}))
    checkout.git("config", "-f", ".gitmodules", "--rename-section", "submodule.lib", "submodule.../../../private/.git")
    texts, absent = written(Repo.discover(checkout.path), checkout.commit(), tmp_path / "out")
    assert (texts, list(absent)) == ({}, ["lib"])


def test_lfs_content_comes_from_the_checkouts_store_and_a_missing_one_is_named(checkout, tmp_path, required_lfs):
    base = checkout.commit({**IN_LFS, "rates.bin": "old", "lost.bin": POINTER, "sample.txt": POINTER})
    checkout.commit({"rates.bin": "new"})
    texts, absent = written(Repo.discover(checkout.path), base, tmp_path / "out")
    assert (texts, list(absent)) == ({"rates.bin": "old", "lost.bin": POINTER, "sample.txt": POINTER}, ["lost.bin"])


class TestVerdicts:
    def test_moving_a_submodule_to_wrong_code_is_refused(self, checkout, pull, tmp_path):
        lib = Checkout(tmp_path / "lib")
        pin(checkout, "src/maths", lib.path, lib.commit({"__init__.py": RIGHT}))
        wrong = lib.commit({"__init__.py": TUNED})
        pull({}, base={CODE: "from maths import double\n"})
        pin(checkout, "src/maths", lib.path, wrong)
        checkout.git(*LOCAL, "submodule", "update", "--init")
        outcome = hidden_only(checkout)
        assert (codes(outcome), outcome.report.hidden_detail.broken) == (["hidden_regression"], 2)

    def test_a_missing_submodule_that_nothing_needs_is_only_mentioned(self, checkout, pull):
        pin(checkout, "theme", "../theme", "1" * 40)
        report = hidden_only(pull({"README.md": ""})).report
        assert report.verdict == "passed"
        assert caveats(report)[0].startswith("The code ran without `theme`. The submodule is empty.")

    def test_a_change_to_what_is_missing_cannot_pass_but_its_removal_can(self, checkout, pull):
        pin(checkout, "theme", "../theme", "1" * 40)
        pin(pull({}), "theme", "../theme", "2" * 40)
        assert codes(hidden_only(checkout)) == ["not_measured"]
        checkout.git("rm", "-q", "theme")
        assert codes(hidden_only(checkout)) == []

    def test_cases_that_fail_on_both_sides_beside_a_missing_file_cannot_pass(self, pull):
        checkout = pull({"README.md": ""}, data_cases((2, 5), (3, 6)), base={**IN_LFS, "rates.bin": POINTER})
        [reason] = hidden_only(checkout).report.reasons
        assert reason.message.startswith("Hidden cases fail on the base too, perhaps because `rates.bin` is missing.")


class Server:
    """Repositories on a Gitea, all of which the user `bot` may read."""

    def __init__(self, gitea, folder):
        self.gitea, self.folder, self.token = gitea, folder, gitea.tokens["bot"]

    def create(self, name, *, private=True):
        self.gitea.repository(name, ["bot"]).call("PATCH", "", {"private": private})
        checkout = Checkout(self.folder / name)
        address = self.gitea.url.replace("://", f"://owner:{self.gitea.tokens['owner']}@")
        checkout.git("remote", "add", "origin", f"{address}/owner/{name}.git")
        return checkout

    def fetched(self, checkout, base, head):
        """What the action writes out for `head` merged into `base`, once they are pushed."""
        checkout.git("push", "-q", "--no-verify", "--all", "origin")
        (top := self.folder / f"job-{head}").mkdir()
        remote = Remote.create(top, "", f"{self.gitea.url}/owner/{checkout.path.name}.git", self.token)
        remote.branch("main")
        remote.commit(head)
        with Access(remote, base, self.token).repo().scratch_objects() as repo:
            return written(repo, repo.merge(base, head), self.folder / f"tree-{head}")


@pytest.fixture(scope="module")
def gitea():
    with running_gitea() as running:
        running.add_user("bot")
        yield running


@pytest.fixture
def server(gitea, tmp_path):
    return Server(gitea, tmp_path)


def pushed(checkout, files):
    commit = checkout.commit(files)
    checkout.git("push", "-q", "origin", "main")
    return commit


def test_a_job_fetches_private_nested_submodules_and_lfs_files(server, required_lfs):
    shop, lib, inner = map(server.create, ("shop", "lib", "inner"))
    deep = pushed(inner, {**IN_LFS, "deep.bin": "deep"})
    inner.git("lfs", "push", "origin", "main")
    old = pin(lib, "inner", "../inner", deep, {"lib.txt": "old"})
    new = pushed(lib, {"lib.txt": "new"})
    start = pin(shop, "lib", "git@127.0.0.1:owner/lib.git", old, {**IN_LFS, "both.md": "a\nb\nc\n"})
    base = shop.commit({"rates.bin": "rates", "both.md": "A\nb\nc\n"})
    shop.git("lfs", "push", "origin", "main")
    shop.branch(start=start)
    asked = []
    with serving(lambda request: asked.append(request) or (404, "")) as elsewhere:
        changed = {"both.md": "a\nb\nC\n", "lost.bin": POINTER, ".lfsconfig": f"[lfs]\nurl = {elsewhere}\n"}
        texts, absent = server.fetched(shop, base, pin(shop, "lib", "../lib", new, changed))
    assert texts == {"rates.bin": "rates", "lost.bin": POINTER, "lib/lib.txt": "new", "lib/inner/deep.bin": "deep"}
    assert (list(absent), asked) == (["lost.bin"], [])


def test_a_pull_request_adds_a_public_submodule_but_reads_nothing_private(server, tmp_path, monkeypatch):
    app, public, private = server.create("app"), server.create("public", private=False), server.create("private")
    secret = pushed(private, {"secret.txt": "secret"})
    earlier = app.commit({"gone.txt": "once held cases"})
    base = app.commit({"gone.txt": None})
    # The runner has credentials of its own, in each usual place.
    header = base64.b64encode(f"bot:{server.token}".encode()).decode()
    (tmp_path / ".gitconfig").write_text(f"[http]\nextraHeader = Authorization: Basic {header}\n")
    (tmp_path / ".netrc").write_text(f"machine 127.0.0.1 login bot password {server.token}\n")
    pin(app, "public", "../public", pin(public, "nested", "../private", secret, {"open.txt": "open"}))
    pushed(public, {})
    hostile = {"relative": "../private", "path": private.path, "file": f"file://{private.path}", "odd": "http://[x"}
    for path, url in hostile.items():
        pin(app, path, url, secret)
    head = pin(app, "itself", "../app", earlier)
    app.git("push", "-q", "origin", "main")
    monkeypatch.setenv("HOME", os.fspath(tmp_path))
    texts, absent = server.fetched(app, base, head)
    assert (texts, set(absent)) == ({"public/open.txt": "open"}, {*hostile, "itself", "public/nested"})
    assert "first merge a change that adds only its entry" in absent["relative"]

    named = app.commit({".gitmodules": '[submodule "relative"]\npath = relative\nurl = ../private\n'})
    assert server.fetched(app, named, app.commit())[0] == {"relative/secret.txt": "secret"}


def test_the_token_goes_to_no_other_host_even_if_the_base_names_it(server):
    site, seen = server.create("site"), []
    with serving(lambda request: seen.append(request.headers["Authorization"]) or (401, "")) as elsewhere:
        base = pin(site, "lib", f"{elsewhere}/owner/site.git", "1" * 40)
        assert list(server.fetched(site, base, base)[1]) == ["lib"]
    assert set(seen) == {None}
