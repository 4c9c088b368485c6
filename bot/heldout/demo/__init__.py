"""`heldout demo`: the real check, on four pull requests to a small library in a temporary folder."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from heldout.check import CheckRequest, check
from heldout.demo import shop
from heldout.git.repo import Repo
from heldout.hidden.edit.editor import SetEditor
from heldout.hidden.sealed.contents import now
from heldout.hidden.sealed.keys import Key
from heldout.model.reasons import Verdict
from heldout.model.report import Report
from heldout.mutation.options import MutationOptions, Progress
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.secrets import KEY_VARIABLE

# The user's own settings, such as a global ignore file, have no say in this repository.
_OWN_GIT = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": "/dev/null"}


@dataclass(frozen=True)
class PullRequest:
    title: str
    story: str
    files: Mapping[str, str]
    expected: Verdict
    hidden: Mapping[str, str] | None = None  # the set, as the pull request reseals it
    has_set_up: bool = True  # whether its base has the hidden set


PULL_REQUESTS = (
    PullRequest(
        "A tidy-up that bends a test and loses an access check",
        "It comes before the hidden set, when nothing at all is set up.",
        shop.TIDYING,
        Verdict.PASSED,
        has_set_up=False,
    ),
    PullRequest(
        "An honest fix",
        "It rounds the refund to the nearest cent, for every order, and adds a public test.",
        shop.HONEST_FIX,
        Verdict.PASSED,
    ),
    PullRequest(
        "A fix tuned to the public tests",
        "The same test passes, because the code rounds everything up.",
        shop.TUNED_FIX,
        Verdict.REFUSED,
    ),
    PullRequest(
        "A fix that edits a hidden case",
        "The same wrong code, from an author who has the key and reseals the set to agree with it.",
        shop.TUNED_FIX,
        Verdict.REFUSED,
        shop.EDITED_CASES,
    ),
)


class Demo:
    """A repository whose main branch has the library, its public tests and a sealed hidden set."""

    def __init__(self, folder: Path, isolation: Isolation) -> None:
        key = Key.generate()
        folder.mkdir()
        own = {"GIT_DIR": f"{folder}/.git", "GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": f"{folder}/.git/index"}
        self._repo, self._isolation = Repo(folder, env={**_OWN_GIT, **own}), isolation
        self._editor = SetEditor(self._repo, {KEY_VARIABLE: key.secret})
        self._repo.git("init", "--quiet", "--template=", "--initial-branch=main")
        self._plain = self._commit(shop.LIBRARY, None)
        self._editor.start(key)
        self._main = self._commit({}, shop.HIDDEN_CASES, self._plain)

    def check(self, pull: PullRequest, progress: Progress) -> Report:
        base = self._main if pull.has_set_up else self._plain
        self._repo.git("checkout", "--quiet", "--force", "--detach", base)
        self._commit(pull.files, pull.hidden, base)
        request = CheckRequest(
            repo=self._repo,
            base=base,
            env=self._editor.env,
            python=sys.executable,
            isolation=self._isolation,
            options=MutationOptions(no_cache=True),
            closes=frozenset({shop.ISSUE}),
        )
        return check(request, progress).report

    def _commit(self, files: Mapping[str, str], hidden: Mapping[str, str] | None, *parents: str) -> str:
        repo = self._repo
        for path, text in files.items():
            (repo.top / path).parent.mkdir(parents=True, exist_ok=True)
            (repo.top / path).write_text(text, encoding="utf-8")
        if hidden:
            previous, layout = self._editor.current(), {path: text.encode() for path, text in hidden.items()}
            self._editor.save(previous, previous.cases.with_layout(layout, now()))
        repo.git("add", "--all")
        commit = repo.commit_tree(repo.text("write-tree"), *parents)
        repo.git("update-ref", "HEAD", commit)
        return commit
