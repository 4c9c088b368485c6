"""The tests that a change adds or edits, and which of them fail without it."""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from heldout.behaviour.suite import ChangedTests, SuiteResults
from heldout.deadline import NEVER, Deadline
from heldout.model.comparison import NewTests
from heldout.mutation.generate.scope import unusable
from heldout.project.definitions import Function, assigned, meaning_of, members, used_by
from heldout.project.layout import is_test_code, is_test_file
from heldout.project.project import Project
from heldout.project.syntax_trees import parsed
from heldout.project.written_tests import examples_in

Files = Sequence[tuple[str | None, str | None]]  # each by its path on the base and on the head


def _read(project: Project, path: str | None) -> bytes:
    return b"" if path is None or unusable(project.root, path) else (project.root / path).read_bytes()


def changed_tests(base: Project, head: Project, files: Files, deadline: Deadline = NEVER) -> ChangedTests:
    python = [(old, new) for old, new in files if (new or old or "").endswith(".py")]
    trees = {pair: (parsed(_read(base, pair[0])), parsed(_read(head, pair[1]))) for pair in deadline.in_time(python)}
    known = {text for before, _ in trees.values() for _, text, _ in _tests(before)}  # wherever it has moved
    edited = {new: _edited_support(*pair) for (_, new), pair in trees.items() if new and is_test_code(new)}
    shared = {name for path, found in edited.items() if not is_test_file(path, django=True) for name in found}
    tests = {new: after for (_, new), (_, after) in trees.items() if new in edited}
    for path, _ in deadline.in_time(head.files()) if shared else ():
        if (
            is_test_file(path, django=True)
            and path not in tests
            and any(name.encode() in _read(head, path) for name in shared)
        ):
            tests[path] = parsed(_read(head, path))
            known.update(text for _, text, _ in _tests(tests[path]))
    names = {
        path: [
            name for name, text, uses in _tests(tree) if text not in known or uses & (shared | edited.get(path, set()))
        ]
        for path, tree in tests.items()
        if path
    }
    for (_, new), (before, after) in trees.items():
        if new and not is_test_code(new):
            names[new] = sorted({name for name, _ in set(_doctests(after)) - set(_doctests(before))})
    data_files = (PurePosixPath(new) for _, new in files if new and is_test_code(new) and not new.endswith(".py"))
    return ChangedTests(
        {path: found for path, found in names.items() if found}, sorted({file.stem for file in data_files})
    )


def _edited_support(before: ast.Module, after: ast.Module) -> set[str]:
    """The names of the data, the helpers and the fixtures that a file of test code has changed."""
    earlier = set(map(ast.dump, members(before)))
    edited = [node for node in members(after) if ast.dump(node) not in earlier]
    helpers = {node.name for node in edited if isinstance(node, Function) and not node.name.startswith(("test", "__"))}
    return helpers.union(*map(assigned, edited))


def _tests(tree: ast.Module) -> Iterator[tuple[str, str, set[str]]]:
    """Each test's name, what it does whatever it is called, and the names that it uses."""
    for node in members(tree):
        if isinstance(node, Function) and node.name.startswith("test"):
            yield node.name, meaning_of(node), used_by(node)


def _doctests(tree: ast.Module) -> Iterator[tuple[str, tuple[str, ...]]]:
    for node in ast.walk(tree):
        if isinstance(node, Function | ast.ClassDef):
            examples = examples_in(node)
            yield from [(node.name, tuple(examples))] if examples else []


def tests_as_in(project: Project, files: Files, side: int) -> dict[str, bytes]:
    """What to lay over the other side to give it this one's tests. A file that this one lacks is emptied."""
    paths = {path for pair in files for path in pair if path and is_test_code(path)}
    own = {pair[side] for pair in files}
    return {
        path: _read(project, path if path in own else None)
        for path in sorted(paths)
        if (not unusable(project.root, path) if path in own else path.endswith(".py"))
    }


def words_added(base: Project, head: Project, files: Files) -> frozenset[str]:
    """Those on the lines that a change adds to these files."""
    added = (set(_read(head, new).splitlines()) - set(_read(base, old).splitlines()) for old, new in files)
    return frozenset(re.findall(r"\w+", b"\n".join(line for lines in added for line in lines).decode(errors="replace")))


def failing_on_base(on_head: SuiteResults, on_base: SuiteResults) -> frozenset[str]:
    """The changed tests that pass with the change, and that fail or cannot even be imported without it."""
    return frozenset(
        test for test in on_head.passed if test in on_base.failed or not on_base.broken.isdisjoint(_holders(test))
    )


def _holders(test: str) -> list[str]:
    path = PurePosixPath(test.partition("::")[0])
    return [str(path), *map(str, path.parents)]


def count_new_tests(changed: ChangedTests, on_head: SuiteResults, on_base: SuiteResults) -> NewTests | None:
    """One that time did not reach, on either side, counts as not run."""
    written = {f"{path}::{name}" for path, names in changed.names.items() for name in names}
    unreached = set() if on_head.whole else written - on_head.failed
    tests = {test for test in on_head.passed | unreached if is_test_code(test.partition("::")[0])}
    if not tests and any(map(is_test_code, changed.names)):
        return None
    failing = failing_on_base(on_head, on_base) & tests
    return NewTests(len(tests), len(failing), len(tests - failing - (on_base.passed & on_head.passed)))
