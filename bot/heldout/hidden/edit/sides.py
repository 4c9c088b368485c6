"""The rules at a ref and the rules in the working tree, for a maintainer to compare."""

from dataclasses import dataclass

from heldout.config import CONFIG_FILE, committed_config, working_config
from heldout.errors import UsageError
from heldout.hidden.edit.editor import SetEditor
from heldout.hidden.sealed.lock import LOCK_FILE
from heldout.hidden.sealed.versions import Version, has_lock, load_version


@dataclass(frozen=True)
class RulesVersion:
    name: str
    version: Version | None  # None: there is no set
    config: bytes


def older_and_newer(editor: SetEditor, ref: str) -> tuple[RulesVersion, RulesVersion]:
    """Order `ref` and the working tree by their sets' history. Failing that, the newer is the one that was edited."""
    repo = editor.repo
    commit = repo.resolve(ref)
    here = RulesVersion(
        "the working tree", editor.current() if editor.has_set else None, working_config(repo.root) or b""
    )
    version = load_version(repo, commit, editor.keys, editor.env) if has_lock(repo, commit) else None
    there = RulesVersion(ref, version, committed_config(repo, commit) or b"")
    if not (here.version or there.version):
        raise UsageError(f"Neither {ref} nor the working tree has a hidden set. Run this in the project's root.")
    if here.version and there.version and here.version.lock.blob != there.version.lock.blob:
        if here.version.lock.blob in there.version.blobs:
            return here, there
        if there.version.lock.blob in here.version.blobs:
            return there, here
    rules = map(repo.in_project, (LOCK_FILE, CONFIG_FILE))
    with repo.scratch_objects() as scratch:
        fork = scratch.merge_base(repo.resolve("HEAD"), commit)
        edited_there = scratch.run("diff", "--quiet", fork, commit, "--", *rules)
    return (here, there) if edited_there.returncode else (there, here)
