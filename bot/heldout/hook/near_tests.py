"""Which test files to leave out where the whole suite would take too long."""

import re
from pathlib import PurePosixPath

from heldout.git.diff import change_between
from heldout.git.repo import Repo
from heldout.model.text import read_text
from heldout.project.definitions import definitions, owner_of
from heldout.project.layout import is_test_file
from heldout.project.syntax_trees import parsed

_MANY_TESTS, _MOST_NEAR = 1000, 120  # test functions


def far_test_files(repo: Repo, base: str, snapshot: str, is_slow: bool | None) -> list[str]:
    """All but the changed ones and those that speak most of the changed code. Until timed, a large suite is slow."""
    prefix = repo.in_project("")
    paths = (path.removeprefix(prefix) for path in repo.files(snapshot) if path.startswith(prefix))
    texts = {path: read_text(repo.root / path).lower() for path in paths if is_test_file(path) and is_slow is not False}
    sizes = {path: text.count("def test") for path, text in texts.items()}
    if not (is_slow or sum(sizes.values()) > _MANY_TESTS):
        return []
    change, words = change_between(repo, base, snapshot), set[str]()
    for file in change.files:
        if file.new_path and file.new_path.endswith(".py") and not is_test_file(file.new_path):
            known = definitions(parsed(repo.read(snapshot, file.new_path) or b""))
            words |= {part.lower().strip("_") for line in file.lines for part in owner_of(known, line).split(".")}
            words.add(PurePosixPath(file.new_path).stem.lower())
    changed = set(change.paths_from(repo.folder))

    def nearness(path: str) -> float:
        parts = (part for word in words for part in (word, *word.split("_")) if len(part) > 3)
        return sum(
            5 * (part in path.rpartition("/")[2]) + bool(re.search(rf"\b{re.escape(part)}", texts[path]))
            for part in parts
        )

    far, room = [], _MOST_NEAR
    for path in sorted(texts, key=lambda each: (each not in changed, -nearness(each), each)):
        far += [path] * (room <= 0 and path not in changed)
        room -= sizes[path]
    return far
