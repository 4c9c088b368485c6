"""Which kinds of file a pull request changes: the set, the policy, documentation, or anything else."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from heldout.config import CONFIG_FILE, Config, committed_config, parse_config
from heldout.git.diff import differing_paths
from heldout.git.repo import MergeConflict, Repo
from heldout.hidden.sealed.lock import BLOBS, FOLDER, GIT_SETTINGS, LOCK_FILE, REMOVAL_FILE
from heldout.model.change import Change

_PROSE = (".md", ".markdown", ".rst", ".adoc")
_IN_DOCS_FOLDER = (".txt", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".pdf")
_BESIDE_THE_CODE = re.compile(r"[^/]*$|(docs?|\.github)/")
_WELL_KNOWN = re.compile(r"(readme|changelog|changes|history|news|licen[cs]e|notice|authors|contributing)(\.txt)?")


@dataclass(frozen=True)
class Footprint:
    after: str  # the commit that holds the proposed rules
    set_paths: frozenset[str]  # relative to the project's root
    policy: Config | None  # the proposed config, where its rules differ
    code: tuple[str, ...]  # whatever is neither the rules nor documentation

    @property
    def changes_rules(self) -> bool:
        return bool(self.set_paths or self.policy)


def is_documentation(path: str) -> bool:
    """Whether its name marks it as docs. Narrowly: docs/conf.py and docs/requirements.txt both decide what runs."""
    file = PurePosixPath(path.lower())
    if file.suffix in _PROSE or _WELL_KNOWN.fullmatch(file.name):
        return True
    in_docs = bool({"doc", "docs"} & set(file.parts[:-1]))
    return in_docs and file.suffix in _IN_DOCS_FOLDER and not re.search("requirements|constraints", str(file))


def are_docs_alone(paths: Iterable[str]) -> bool:
    """`paths` are from the project's root. Documentation among the code does not count, as the code may read it."""
    return all(is_documentation(path) and _BESIDE_THE_CODE.match(path) for path in paths)


def config_at(repo: Repo, commit: str) -> Config:
    return parse_config(committed_config(repo, commit))


def _is_set_path(path: str) -> bool:
    return path == FOLDER or any(f"{path}/".startswith(f"{part}/") for part in (LOCK_FILE, REMOVAL_FILE, BLOBS))


def _set_paths(repo: Repo, paths: set[str]) -> frozenset[str]:
    prefix = repo.in_project("")
    inside = (path.removeprefix(prefix) for path in paths if path.startswith(prefix))
    return frozenset(filter(_is_set_path, inside))


def rules_differ(repo: Repo, old: str, new: str) -> bool:
    """Whether two commits have different rules, so that verdicts given under `old` are out of date."""
    was, now = config_at(repo, old), config_at(repo, new)
    return was.rules != now.rules or bool(_set_paths(repo, set(differing_paths(repo, old, new))))


def footprint(repo: Repo, change: Change) -> Footprint:
    """Sort the files that a change touches. `repo` must take new objects.

    The rules are compared as merging would leave them, so a branch that repeats an amendment which the base has
    since taken changes nothing.
    """
    commits = change.commits
    try:
        before, after = commits.base, repo.merge(commits.base, commits.head)
    except MergeConflict:
        before, after = commits.merge_base, commits.head
    modes = differing_paths(repo, before, after)
    config_path = repo.in_project(CONFIG_FILE)
    was, now = (config_at(repo, before), config_at(repo, after)) if config_path in modes else (Config(), Config())

    paths = modes.keys() | change.paths
    ours = {repo.in_project(path) for path in (*_set_paths(repo, paths), *GIT_SETTINGS)}
    gated = was.gate.mutation_score or now.gate.mutation_score
    if was.grow == now.grow and (gated or was.mutation == now.mutation):
        ours.add(config_path)
    links = {path for path, mode in modes.items() if mode in ("120000", "160000")}
    return Footprint(
        after=after,
        set_paths=_set_paths(repo, set(modes)),
        policy=now if was.rules != now.rules else None,
        code=tuple(sorted(path for path in paths - ours if path in links or not is_documentation(path))),
    )


def edited_workflows(repo: Repo, change: Change) -> tuple[str, ...]:
    """Workflows that mention heldout, before the change or after it."""
    commits = (change.commits.merge_base, change.commits.head)
    return tuple(
        path
        for path in sorted(change.paths)
        if re.fullmatch(r"\.github/workflows/[^/]+\.ya?ml", path)
        and ("heldout" in path or any(b"heldout" in (repo.read(commit, path) or b"").lower() for commit in commits))
    )
