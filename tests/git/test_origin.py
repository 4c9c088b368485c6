from heldout.git.origin import is_own_work
from heldout.git.repo import Repo
from support.repos import Checkout


def test_commits_are_own_if_written_here_or_on_origin_and_not_if_fetched_from_a_fork(checkout, tmp_path):
    checkout.commit({"a.py": ""})
    fork = Checkout(tmp_path / "fork")
    fork.git("pull", "-q", str(checkout.path), "main")
    theirs = fork.commit({"b.py": ""})
    repo = Repo.discover(checkout.path)

    checkout.branch("mine")
    checkout.commit({"c.py": ""})
    assert is_own_work(repo, "main")
    checkout.git("fetch", "-q", str(fork.path), "main:refs/remotes/origin/pr/1")
    checkout.git("merge", "-q", "--no-edit", theirs)
    assert not is_own_work(repo, "main")
    checkout.git("update-ref", "refs/remotes/origin/reviewed", theirs)
    assert is_own_work(repo, "main")
