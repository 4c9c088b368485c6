"""Whether the commits of a clone's branch are the repository's own, or may have been fetched from a fork."""

import re

from heldout.git.repo import Repo

# What the reflog says of a commit that was written in this clone.
_WRITTEN = re.compile(r"commit|revert|cherry-pick|.*\((pick|reword|squash|fixup|continue)\)|(merge|pull).*: Merge made")


def is_own_work(repo: Repo, base: str) -> bool:
    """Whether each commit that HEAD adds to `base` is on one of origin's branches, or was written in this clone."""
    on_origin = ["--exclude=origin/pr/*", "--exclude=origin/pull/*", "--remotes=origin"]
    unpublished = repo.text("rev-list", "HEAD", "--not", base, *on_origin).split()
    written = set()
    for entry in repo.text("log", "--walk-reflogs", "--format=%H%x00%ae%x00%ce%x00%gs", "HEAD").splitlines():
        commit, author, committer, deed = entry.split("\0", 3)
        if author == committer and _WRITTEN.match(deed):  # a rebase keeps a stranger as the author
            written.add(commit)
    return written.issuperset(unpublished)
