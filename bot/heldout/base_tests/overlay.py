"""Which of the files that a change alters belong to its tests, and the merge with the base's in their place."""

import ast
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from heldout.config import CONFIG_FILE
from heldout.git.diff import differing_paths
from heldout.git.repo import Repo
from heldout.hidden.guard.footprint import are_docs_alone, is_documentation
from heldout.mutation.generate.source import SourceText, TextEdit
from heldout.mutation.weakened.settings import settings_differ
from heldout.project.definitions import Definition, definitions
from heldout.project.layout import is_product, is_test_code, is_test_file
from heldout.project.syntax_trees import parsed
from heldout.project.written_tests import examples_in

_DATA_FOLDER = re.compile(r"test[-_]?(data|files|cases)|_*snapshots_*|golden|goldens|cassettes|expected|baselines")
_DATA_ENDING = re.compile(r".*\.(ambr|snap|golden|expected|approved)(\.\w+)?")
_HELPER = re.compile(r"_?(testing|test_?(utils?|helpers?|support|case|tools)|assert(s|ions)|fixtures|fakes|mocks)")
_MAY_HOLD_TESTS = (".py", ".txt", ".rst", ".md")
# Python or pytest loads these by their names alone, so they can alter any outcome.
_STEERS_PYTEST = re.compile(r"(src/|lib/)?((site|user)customize|_?pytest|pluggy)(\.py|/[^/]*)|.*\.pth")
# Tests often read these, to see that they agree with the code.
_DESCRIBES_PRODUCT = re.compile(r"(?i)version.*|requirements.*|dockerfile|makefile|.*\.(toml|cfg|ini|lock|in)|\..*")


@dataclass(frozen=True)
class Overlay:
    """All paths are from the top of the repository."""

    repo: Repo
    base: str
    merge: str
    collected: Collection[str]  # the files in which the change's own pytest finds tests

    @cached_property
    def _differing(self) -> list[str]:
        return sorted(differing_paths(self.repo, self.base, self.merge))

    @cached_property
    def paths(self) -> frozenset[str]:
        """The tests, fixtures, data and settings that the merge has in another way than the base."""
        return frozenset(filter(self._serves_tests, self._differing))

    @property
    def alters_product(self) -> bool:
        others = (self._own(path) for path in self._differing if path not in self.paths)
        return not are_docs_alone(path for path in others if not path.startswith((CONFIG_FILE, ".heldout/")))

    @cached_property
    def doctests(self) -> dict[str, bytes]:
        """Each file of the product whose examples the change alters, with the base's examples put back."""
        code = (path for path in self._differing if path.endswith(".py") and path not in self.paths)
        found = {path: _with_examples_of(self.repo.read(self.base, path), self._merged(path)) for path in code}
        return {path: content for path, content in found.items() if content}

    @cached_property
    def _left_in(self) -> frozenset[str]:
        """New files of tests and of data. A test of the base may want one for each module, say."""
        added = (path for path in self.paths - self._base_files if not self._steers(path))
        return frozenset(path for path in added if is_test_file(path) or not path.endswith(".py"))

    @property
    def ignoring(self) -> list[str]:
        """The arguments that keep pytest from collecting the new files."""
        return [f"--ignore={self._own(path)}" for path in sorted(self._left_in) if path.endswith(_MAY_HOLD_TESTS)]

    def commit(self) -> str:
        if not ((paths := self.paths - self._left_in) or self.doctests):
            return self.merge
        return self.repo.with_files_of(self.merge, self.base, paths, self.doctests)

    def _merged(self, path: str) -> bytes | None:
        return self.repo.read(self.merge, path)

    def _own(self, path: str) -> str:
        return path.removeprefix(self.repo.in_project(""))

    def _steers(self, path: str) -> bool:
        is_in_package = str(PurePosixPath(path).parent / "__init__.py") in self._base_files
        is_loaded_by_name = _STEERS_PYTEST.fullmatch(self._own(path)) and not is_in_package
        return bool(is_loaded_by_name) or settings_differ(self.repo, self.base, self.merge, path)

    def _serves_tests(self, path: str) -> bool:
        own, file = self._own(path), PurePosixPath(path)
        if self._steers(path):
            return True
        if is_test_code(own):
            return not self._is_imported_by_product(file)
        if path.endswith(".py"):
            return (own in self.collected and not self._is_used_by_product(file)) or self._is_helper(file)
        if _DATA_ENDING.fullmatch(file.name) or any(map(_DATA_FOLDER.fullmatch, PurePosixPath(own).parts[:-1])):
            return True
        if is_documentation(own) and b"\n>>> " in (self.repo.read(self.base, path) or b""):
            return True
        return self._is_read_by_tests_alone(PurePosixPath(own))

    def _is_used_by_product(self, file: PurePosixPath) -> bool:
        """Where pytest collects every file, a module may hold its own tests."""
        name = file.parent.name if file.stem == "__init__" else file.stem
        users = (user for user in self.repo.files_with(self.merge, [name]) if user != str(file))
        return any(is_product(self._own(user)) for user in users)

    def _is_helper(self, file: PurePosixPath) -> bool:
        """Whether a module of the product is named like a helper, only tests use it, and it has no tests itself."""
        if not (_HELPER.fullmatch(file.stem) and str(file) in self._base_files):
            return False
        users = {self._own(user) for user in self.repo.files_with(self.base, [file.stem]) if user != str(file)}
        is_tested = any(PurePosixPath(user).stem in (f"test_{file.stem}", f"{file.stem}_test") for user in users)
        return bool(users) and all(map(is_test_code, users)) and not is_tested

    def _is_imported_by_product(self, file: PurePosixPath) -> bool:
        """A package such as `django.test` is the product's, whatever its name: it holds no test, and is no suite."""
        folder = next((each for each in file.parents if each.name == "test"), None)
        if folder is None or str(folder.parent / "__init__.py") not in self._base_files or "tests" in file.parts:
            return False
        return not any(path.startswith(f"{folder}/test_") for path in self._base_files)

    @cached_property
    def _base_files(self) -> frozenset[str]:
        return self.repo.files(self.base)

    def _is_read_by_tests_alone(self, file: PurePosixPath) -> bool:
        """Whether the base's tests name a file of data or its top folder, and its product names neither."""
        if self.repo.in_project(str(file)) not in self._base_files or not is_product(str(file)):
            return False
        if _DESCRIBES_PRODUCT.fullmatch(file.name) or is_documentation(str(file)):
            return False
        top = self.repo.in_project(file.parts[0])
        if top in self._folders_with_code:
            return False
        users = self.repo.files_with(self.base, {file.name, file.parts[0]})
        return bool(users) and all(is_test_code(self._own(user)) for user in users)

    @cached_property
    def _folders_with_code(self) -> frozenset[str]:
        code = (self._own(path) for path in self._base_files if path.endswith(".py"))
        return frozenset(self.repo.in_project(path.partition("/")[0]) for path in code)


def _with_examples_of(old: bytes | None, new: bytes | None) -> bytes | None:
    if not (old and new and b">>> " in old):
        return None
    with suppress(SyntaxError, ValueError):
        source = SourceText.decode(new)
        edits = list(_docstring_edits(parsed(old), parsed(new), source))
        return source.edited(edits) if edits else None
    return None


def _docstring_edits(old: ast.Module, new: ast.Module, source: SourceText) -> Iterator[TextEdit]:
    def offset(line: int, column: int) -> int:
        start = source.line_start(line)
        return start + len(source.text[start : source.line_start(line + 1)].encode()[:column].decode())

    now: dict[str, Definition | ast.Module] = {"": new, **definitions(new)}
    before: dict[str, Definition | ast.Module] = {"": old, **definitions(old)}
    for name, was in before.items():
        node = now.get(name)
        if node and node.body and examples_in(was) and not set(examples_in(was)) <= set(examples_in(node)):
            first, text = node.body[0], repr(ast.get_docstring(was, clean=False))
            start = offset(first.lineno, first.col_offset)
            if ast.get_docstring(node) is not None:  # the lines below keep their numbers
                end, lines = first.end_lineno or 0, (first.end_lineno or 0) - first.lineno
                yield start, offset(end, first.end_col_offset or 0), "(" + text + "\n" * lines + ")"
            elif not hasattr(first, "body"):
                yield start, start, f"{text}; "
            elif not getattr(first, "decorator_list", None):
                yield start, start, text + "\n" + source.text[source.line_start(first.lineno) : start]
