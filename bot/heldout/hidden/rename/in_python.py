"""A rename in a file of pytest cases, or in one of its helpers."""

import ast
import re
from collections.abc import Iterator

from heldout.hidden.rename.calls import MODULES, Argument, Call, rename_in_command
from heldout.hidden.rename.in_imports import ImportRenamer
from heldout.hidden.rename.names import Rename
from heldout.hidden.rename.python_file import Import, PythonFile

Written = ast.expr | ast.keyword
_ASSERTS = re.compile(r"\b(assert\w+|mock\.call)\Z")
_DEF = re.compile(r"(?:async[\s\\]+)?def[\s\\]+(\w+)")


def renamed_python(content: bytes, rename: Rename) -> bytes:
    return _PythonRenamer(PythonFile(content), rename).renamed()


def renamed_reference(content: bytes, rename: Rename) -> bytes:
    """Give an oracle's reference class the method's new name. Its imports stay, since it runs on the base."""
    file, old = PythonFile(content), rename.old.last
    for node in file.nodes:
        match node:
            case ast.Attribute(value=ast.Name(id="self"), attr=name) if name == old:
                file.edits.replace_within(file.span(node), old, rename.new.last)
            case ast.Name(id=name) if name == old and _is_of_a_class(file, node):
                file.edits.replace_within(file.span(node), old, rename.new.last)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) if name == old:
                if _is_of_a_class(file, node) and (found := _DEF.match(file.edits.text, file.span(node)[0])):
                    file.edits.replace(found.span(1), rename.new.last)
    return file.edits.applied()


def _is_of_a_class(file: PythonFile, node: ast.Name | ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """Whether it is a name that the body of a class binds."""
    for binding in file.bindings(node.id if isinstance(node, ast.Name) else node.name, node):
        if isinstance(binding, ast.AST):
            statement = binding if isinstance(binding, ast.stmt) else file.parents[binding]
            if isinstance(file.parents.get(statement), ast.ClassDef):
                return True
    return False


class _PythonRenamer:
    def __init__(self, file: PythonFile, rename: Rename) -> None:
        self._file, self._rename = file, rename
        self._imports = ImportRenamer(file, rename)

    def renamed(self) -> bytes:
        paths: set[Written] = set()
        for node in self._file.nodes:
            paths.update(self._paths_in(node))
            if isinstance(node, ast.Attribute):
                self._attribute(node)
            elif isinstance(node, ast.Call):
                self._attributes_in(self._call(node))
            for command in self._commands_in(node):
                rename_in_command(self._file.edits, self._file.span(command), self._rename)
        for path in (*paths, *self._constants_among(paths)):
            if text := _text(path):
                self._file.edits.replace_within(self._file.span(path), text, self._rename.moved(text))
        self._imports.finish()
        return self._file.edits.applied()

    def _attribute(self, node: ast.Attribute) -> None:
        if not self._rename.is_old(self._path(node.value), node.attr):
            return
        if self._rename.keeps_owner:
            self._file.edits.replace_within(self._file.span(node), node.attr, self._rename.new.last)
        else:
            self._imports.redirect(node, self._rename.new.dotted)

    def _attributes_in(self, call: Call[Written]) -> None:
        old, new = self._rename.old, self._rename.new
        for owner, name in call.attributes():
            if not self._rename.is_old((owner.path or owner.text) if owner else None, name.text or ""):
                continue
            if self._rename.keeps_owner or (owner and self._moves_along(owner.node, call)):
                start, end = self._file.span(name.node)
                end = start + len(old.last) if isinstance(name.node, ast.keyword) else end
                self._file.edits.replace_within((start, end), old.last, new.last)

    def _moves_along(self, owner: Written, call: Call[Written]) -> bool:
        """Put the new module in place of the old, unless the call names other attributes of that too."""
        new = self._rename.new
        if not new.member or len(list(call.attributes())) > 1 or isinstance(owner, ast.keyword):
            return False
        if text := _text(owner):
            self._file.edits.replace_within(self._file.span(owner), text, new.owner)
            return True
        return self._imports.redirect(owner, new.owner)

    def _paths_in(self, node: ast.AST) -> Iterator[Written]:
        """The parts of a node that their place makes the path of a module, or of something in one."""
        match node:
            case ast.Call():
                yield from (argument.node for argument in self._call(node).paths())
            case ast.Subscript(value=owner, slice=key) if self._path(owner) == MODULES:
                yield key
            case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[owner]):
                if self._path(owner) == MODULES:
                    yield key
            case (
                ast.Assign(targets=[name], value=value) | ast.AnnAssign(name, _, value) | ast.AugAssign(name, _, value)
            ):
                if value and isinstance(name, ast.Name) and name.id == "pytest_plugins":
                    yield from value.elts if isinstance(value, ast.List | ast.Tuple) else [value]

    def _constants_among(self, paths: set[Written]) -> Iterator[ast.expr]:
        """The values of the variables that are used as paths, and as nothing else."""
        reads = [node for node in self._file.nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
        otherwise = {value for name in reads if name not in paths for value in self._values(name)}
        return (value for name in reads if name in paths for value in self._values(name) if value not in otherwise)

    def _commands_in(self, node: ast.AST) -> Iterator[ast.expr]:
        """What a call gives a new process to run, with the variables that this is built from."""
        match node:
            case ast.List([first, *_]) | ast.Tuple([first, *_]) if self._path(first) == "sys.executable":
                if not self._is_compared(node):
                    yield node
        if not isinstance(node, ast.Call):
            return
        call = self._call(node)
        if call.function.endswith("create_subprocess_exec"):
            yield node
        elif call.runs_a_command:
            for command in (*node.args[:1], *(each.value for each in node.keywords if each.arg == "args")):
                yield command
                for name in (part for part in ast.walk(command) if isinstance(part, ast.Name)):
                    yield from self._values(name)

    def _is_compared(self, node: ast.AST) -> bool:
        """Whether it is part of what a test expects, where it stands or through a variable."""
        reads = (each for each in self._file.nodes if isinstance(each, ast.Name) and node in self._values(each))
        parents = (self._file.parents[each] for each in (node, *reads))
        return any(isinstance(parent, ast.Compare) or _ASSERTS.search(self._called(parent)) for parent in parents)

    def _called(self, node: ast.AST) -> str:
        return self._function(node.func) if isinstance(node, ast.Call) else ""

    def _values(self, name: ast.Name) -> list[ast.expr]:
        return [binding for binding in self._file.bindings(name.id, name) if isinstance(binding, ast.expr)]

    def _call(self, node: ast.Call) -> Call[Written]:
        keywords = [(Argument[Written](each, each.arg), self._argument(each.value)) for each in node.keywords]
        return Call(self._function(node.func), list(map(self._argument, node.args)), keywords)

    def _function(self, node: ast.expr) -> str:
        """A function's path: where it was imported from, or else as it is written."""
        if isinstance(node, ast.Attribute):
            return f"{self._function(node.value)}.{node.attr}"
        if not isinstance(node, ast.Name):
            return ""
        return next((each.path for each in self._file.imports_of(node)), node.id)

    def _argument(self, node: ast.expr) -> Argument[Written]:
        keys = [Argument[Written](key, _text(key)) for key in node.keys if key] if isinstance(node, ast.Dict) else []
        return Argument(node, _text(node), self._path(node), keys)

    def _path(self, node: ast.AST) -> str | None:
        """The dotted path of what an expression plainly imports."""
        match node:
            case ast.Attribute(value=owner, attr=name):
                return (path := self._path(owner)) and f"{path}.{name}"
            case ast.Name(id=name):
                found = (
                    each.path if isinstance(each, Import) else self._loaded(each)
                    for each in self._file.bindings(name, node)
                )
                return next(filter(None, found), None)
        return self._loaded(node)

    def _loaded(self, node: ast.AST) -> str | None:
        """The module that an expression gets by a name in text."""
        if isinstance(node, ast.Call) and node.args:
            return Call(self._function(node.func), [Argument(node, _text(node.args[0]))], ()).imported
        if isinstance(node, ast.Subscript) and self._function(node.value) == MODULES:
            return _text(node.slice)
        return None


def _text(node: Written) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
