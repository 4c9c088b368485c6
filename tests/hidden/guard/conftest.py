import shutil

import pytest

from heldout.git.diff import change_between
from heldout.git.repo import Repo
from heldout.hidden.guard import guard
from heldout.model.guard import Approval, Review
from support.repos import Checkout
from support.sets import KEY, KEYS, seal


class Pull(Checkout):
    """A repository whose `main` has a hidden set, on the branch `pr`."""

    def judge(self, *, approved=False, review=None, keys=KEYS, folder=""):
        """Commits whatever is pending. With `approved`, a maintainer has approved that commit."""
        head = self.commit() if self.git("status", "--porcelain") else self.git("rev-parse", "HEAD")
        if approved:
            review = Review("author", (Approval("owner", head, "admin"),))
        repo = Repo(self.path, folder)
        result = guard(repo, change_between(repo, repo.resolve("main"), head), keys, review, self.env)
        assert "secret" not in repr(result)  # every case and file here has that word in its name
        return result

    def row(self, **options):
        result = self.judge(**options)
        return " ".join([result.change, *(reason.code for reason in result.refusals)])

    def on_main(self, edit):
        """Move `main` on, behind the branch's back."""
        branch = self.git("branch", "--show-current")
        self.git("checkout", "-q", "main")
        edit()
        self.commit()
        self.git("checkout", "-q", branch)

    def with_policy(self, text):
        """Put a policy on `main`, and in the branch."""
        self.on_main(lambda: self.write({".heldout.yml": text}))
        self.git("merge", "-q", "main")

    def land(self):
        """Merge the branch as a squash, as many projects do."""
        branch = self.git("branch", "--show-current")
        self.on_main(lambda: self.git("merge", "-q", "--squash", branch))


@pytest.fixture(scope="session")
def adopted(tmp_path_factory):
    checkout = Checkout(tmp_path_factory.mktemp("adopted"))
    checkout.commit({"shop.py": "LIMIT = 1\n", "README.md": "Shop\n"})
    checkout.git("tag", "before-adoption")
    seal(checkout, {"test_secret.py": "def test_secret():\n    assert 1\n"})
    checkout.commit()
    checkout.git("tag", "first-set")
    seal(checkout, {"reserve/test_secret_spare.py": "def test_secret():\n    assert 2\n"})
    checkout.commit()
    checkout.branch()
    return checkout.path


@pytest.fixture
def pull(adopted, tmp_path):
    made = Pull(tmp_path / "repo")
    shutil.rmtree(made.path)
    shutil.copytree(adopted, made.path)
    made.env["HELDOUT_KEY"] = KEY.secret
    return made
