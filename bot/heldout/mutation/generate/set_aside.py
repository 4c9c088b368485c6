"""Changed code of the product that is not mutated because of how the change names, places or marks it."""

import ast
import contextlib
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from heldout.config.mutation import MutationConfig
from heldout.errors import MeasureError
from heldout.model.mutants import MutantStatus, SetAside
from heldout.mutation.generate.candidate import FileCatalogue
from heldout.mutation.generate.scope import LARGEST_FILE, Target, is_in_scope, unusable
from heldout.mutation.generate.unnamed import files_of, unnamed_source
from heldout.project.layout import in_test_folder, is_test_code, matches
from heldout.project.product_imports import Use, drawn_into_product
from heldout.project.project import Project
from heldout.project.syntax_trees import parsed

NEW_PRAGMA = "a new pragma"
_CALLED_BY_PYTEST = re.compile(r"(?i)test|pytest_|set_?up|tear_?down|load_tests")
Lines = frozenset[int] | None  # None: all


@dataclass(frozen=True)
class SetAsideFinder:
    project: Project
    config: MutationConfig
    changed: Mapping[str, Lines]

    def find(self, files: Collection[FileCatalogue], taken_for_tests: Collection[str]) -> tuple[SetAside, ...]:
        """What the change keeps from mutation, given its catalogued `files` and those that pytest collects."""
        found = [SetAside(file.target.path, NEW_PRAGMA, file.under_new_pragmas) for file in files]
        hiding = {path: (how, lines) for path, lines in self.changed.items() if (how := self._how(path))}
        for file in files:
            hiding.pop(file.target.path, None)  # whatever its name, it is mutated
            if file.is_unreadable:
                hiding[file.target.path] = ("it cannot be parsed for mutation", file.target.lines)
        for path in taken_for_tests:
            if self._offers_code(path):
                hiding[path] = ("source that pytest takes for a test", self.changed[path])
        hiding |= dict(self._drawn_in()) | dict(self._too_large())
        found += [SetAside(path, how, self._count(path, lines)) for path, (how, lines) in hiding.items()]
        return tuple(sorted((each for each in found if each.mutants), key=lambda each: each.path))

    def _how(self, path: str) -> str | None:
        if not path.endswith(".py") or matches(path, self.config.exclude):
            return None
        if is_in_scope(path, self.config):
            return unusable(self.project.root, path)
        named_like_a_test = is_test_code(path) and not in_test_folder(path) and not path.endswith("conftest.py")
        return "source that is named like a test" if named_like_a_test and self._offers_code(path) else None

    def _drawn_in(self) -> Iterator[tuple[str, tuple[str, Lines]]]:
        """Files among the tests or docs that the product imports: their changed lines, or all if the import is new."""
        for path, uses in drawn_into_product(self.project).items():
            use = next((use for use in uses if use.path.endswith(".py") or path.endswith(".py")), None)
            if use is None or is_in_scope(path, self.config) or matches(path, self.config.exclude):
                continue
            if use.path.endswith(".py") and use.path in self.changed and (self.project.root / use.path).is_symlink():
                continue  # counted under the new link's own name
            how = f"product code outside the product, which {use.path} uses"
            if all(map(self._is_new, uses)) or (path in self.changed and not path.endswith(".py")):
                yield path, (how, None)
            elif path in self.changed:
                yield path, (how, self.changed[path])

    def _too_large(self) -> Iterator[tuple[str, tuple[str, Lines]]]:
        """Changed scripts and files run by path that are too large to mutate."""
        reasons = {path: how for path in self.changed if (how := unusable(self.project.root, path))}
        if reasons:
            unnamed = unnamed_source(files_of(self.project), self.config, partial(is_in_scope, config=self.config))
            yield from ((path, (reasons[path], self.changed[path] or None)) for path in unnamed & reasons.keys())

    def _is_new(self, use: Use) -> bool:
        lines = self.changed.get(use.path, frozenset())
        return lines is None or use.line in lines

    def _content(self, path: str) -> bytes | None:
        """Read a file, also through a link, as long as that stays in the repository."""
        file = self.project.root / path
        inside = os.path.realpath(file).startswith(f"{self.project.tree.resolve()}/")
        return file.read_bytes() if inside and file.is_file() else None

    def _offers_code(self, path: str) -> bool:
        """Whether it defines something for other modules. A file of tests uses what it defines."""
        content = self._content(path) or b""
        return any(
            isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
            and not _is_for_pytest(node)
            and len(re.findall(rb"\b%s\b" % node.name.encode(), content)) == 1
            for node in parsed(content).body
        )

    def _count(self, path: str, lines: Lines) -> int:
        """The mutants that it would have, or where that cannot be told its changed lines."""
        from heldout.mutation.generate.catalogue import Cataloguer

        content = self._content(path)
        if content is None:
            return 1
        if (self.project.root / path).is_symlink():
            lines = None
        if len(content) <= LARGEST_FILE:
            # No worker has this file, so each edit is taken to compile.
            cataloguer = Cataloguer(
                self.project.root,
                replace(
                    self.config,
                    operators=("mutmut", "statements") if "statements" in self.config.operators else ("mutmut",),
                ),
                compiler=lambda target, edits: {"results": ["different"] * len(edits)},
                exhaustive=False,
                earlier=lambda path: None,
            )
            with contextlib.suppress(MeasureError):
                file = cataloguer.catalogue(0, Target(path, lines))
                if not file.skipped:
                    runnable = sum(each.mutant.status is not MutantStatus.IGNORED for each in file.candidates)
                    return runnable + file.under_new_pragmas
        return len(content.splitlines()) if lines is None else len(lines)


def _is_for_pytest(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    if isinstance(node, ast.ClassDef):
        names = [node.name, *map(ast.unparse, node.bases), *(getattr(member, "name", "") for member in node.body)]
        return any("Test" in name or name.startswith("test") for name in names)
    decorators = map(ast.unparse, node.decorator_list)
    return bool(_CALLED_BY_PYTEST.match(node.name)) or any("fixture" in text or "pytest" in text for text in decorators)
