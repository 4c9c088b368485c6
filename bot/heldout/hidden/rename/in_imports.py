"""A rename in a Python file's imports, and in the names and attributes that lead from them."""

import ast
import re
from dataclasses import dataclass, field

from heldout.hidden.rename.names import Rename
from heldout.hidden.rename.python_file import Import, PythonFile

_FROM = re.compile(r"from[\s\\]+([\w.]+)")
_COMMA_AFTER, _COMMA_BEFORE = re.compile(r"\s*,[ \t]*"), re.compile(r",[\s\\]*\Z")


@dataclass
class ImportRenamer:
    file: PythonFile
    rename: Rename
    _replaced: dict[ast.Name, Import] = field(default_factory=dict)  # the names that `redirect` took out

    def redirect(self, expression: ast.expr, path: str) -> bool:
        """Write a path in the new module in place of an expression that starts from an import, if that can be done."""
        root = expression
        while isinstance(root, ast.Attribute):
            root = root.value
        if not isinstance(root, ast.Name) or not (imports := self.file.imports_of(root)):
            return False
        package = path.partition(".")[0]
        if not all(isinstance(each, Import) and each.path == package for each in self.file.bindings(package, root)):
            return False
        self._replaced[root] = max(
            imports, key=lambda each: f"{self.rename.old.dotted}.".startswith(f"{each.imported}.")
        )
        self.file.edits.replace(self.file.span(expression), path)
        return True

    def finish(self) -> None:
        """Edit the imports themselves, and the names that they bind."""
        for node in self.file.nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._statement(node)

    def _statement(self, statement: ast.Import | ast.ImportFrom) -> None:
        edits, (start, end) = self.file.edits, self.file.span(statement)
        if isinstance(statement, ast.ImportFrom) and (module := _FROM.match(edits.text, start)):
            edits.replace(module.span(1), self.rename.moved_module(module[1]))
        added, dropped = [], []
        for each in (Import(statement, alias) for alias in statement.names):
            if moved := self._alias(each):
                added.append(moved)
                dropped.append(each.alias)
            elif each in self._replaced.values() and self.rename.moved_module(each.imported) == each.imported:
                added.append(f"import {self.rename.new.module}")
                if all(name in self._replaced for name in self._uses(each)):  # its module may be about to go
                    dropped.append(each.alias)
        if len(dropped) == len(statement.names):
            edits.replace((start, end), "; ".join(dict.fromkeys(added)))
            return
        for alias in dropped:
            self._drop(alias, start, end)
        edits.replace((end, end), "".join(f"; {line}" for line in dict.fromkeys(added)))

    def _alias(self, each: Import) -> str | None:
        """Rename one imported name and its uses. Returns the statement that must replace it, if it has to move."""
        old, new, alias = self.rename.old, self.rename.new, each.alias
        is_plain = isinstance(each.statement, ast.Import)
        if self.rename.is_of_attribute or not (is_plain or each.imported == old.dotted):
            return None
        name = self.rename.moved_module(alias.name) if is_plain else new.last
        if name == alias.name and is_plain:
            return None
        if each.path == old.dotted and not alias.asname:
            local = new.dotted if is_plain else new.last
            if "." not in alias.name and self._is_taken(local):
                name += f" as {old.last}"
            else:
                for use in self._uses(each):
                    self.file.edits.replace_within(self.file.span(use), old.last, local)
        if is_plain or self.rename.keeps_owner:
            start = self.file.span(alias)[0]
            self.file.edits.replace_within((start, start + len(alias.name)), alias.name, name)
            return None
        statement = f"from {new.owner} import {name}" if new.owner else f"import {name}"
        return f"{statement} as {alias.asname}" if alias.asname else statement

    def _is_taken(self, local: str) -> bool:
        """Whether the file has another use for the name that `local` starts with."""
        first = local.partition(".")[0]
        return first != self.rename.old.last and self.file.binds(first)

    def _uses(self, each: Import) -> list[ast.Name]:
        return [node for node in self.file.nodes if isinstance(node, ast.Name) and each in self.file.imports_of(node)]

    def _drop(self, alias: ast.alias, first: int, last: int) -> None:
        """Take a name and one comma out of the statement that lies between two offsets."""
        edits, (start, end) = self.file.edits, self.file.span(alias)
        if after := _COMMA_AFTER.match(edits.text, end, last):
            end = after.end()
        elif (before := _COMMA_BEFORE.search(edits.text, first, start)) and "#" not in edits.at((first, start)):
            start = before.start()
        edits.replace((start, end), "")
