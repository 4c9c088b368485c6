"""The functions and classes of a source file, and the names that a piece of it binds and uses."""

import ast
import textwrap
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
MODULE = "<module>"


def definitions(tree: ast.AST, prefix: str = "") -> dict[str, Definition]:
    """By dotted name, outer ones first. Of two with one name the later counts, as it does for Python."""
    found: dict[str, Definition] = {}
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, Definition):
            found |= {prefix + node.name: node, **definitions(node, f"{prefix}{node.name}.")}
        elif not isinstance(node, ast.expr):
            found |= definitions(node, prefix)
    return found


def members(tree: ast.Module | ast.ClassDef) -> Iterator[ast.stmt]:
    """The statements at the top of a file and of its classes."""
    for node in tree.body:
        yield from members(node) if isinstance(node, ast.ClassDef) else [node]


def lines_of(node: ast.stmt | ast.expr) -> range:
    """With its decorators."""
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return range(first, (node.end_lineno or first) + 1)


def text_of(content: bytes, lines: range) -> str:
    chosen = content.splitlines()[lines.start - 1 : lines.stop - 1]
    return textwrap.dedent(b"\n".join(chosen).decode("utf-8-sig", errors="replace"))


def owner_of(known: dict[str, Definition], line: int) -> str:
    """The dotted name of the innermost function or class around a line."""
    return next((name for name, node in reversed(known.items()) if line in lines_of(node)), MODULE)


def without_docstring(node: Definition) -> list[ast.stmt]:
    return node.body if ast.get_docstring(node) is None else node.body[1:]


def meaning_of(test: Function) -> str:
    """Equal for two tests that do the same, whatever their names, comments and layout."""
    return "".join(map(ast.dump, (*test.decorator_list, test.args, *without_docstring(test))))


def assigned(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.Assign):
        return {name for target in node.targets for name in mentioned(target)}
    return mentioned(node.target) if isinstance(node, ast.AnnAssign) else set()


def defined(node: ast.stmt) -> set[str]:
    return {node.name} if isinstance(node, Definition) else assigned(node)


def mentioned(node: ast.AST) -> set[str]:
    return {
        each.id if isinstance(each, ast.Name) else each.attr
        for each in ast.walk(node)
        if isinstance(each, (ast.Name, ast.Attribute))
    }


def used_by(test: Function) -> set[str]:
    """The names of the helpers, data and fixtures that a test may use."""
    return mentioned(test) | {each.arg for each in test.args.args}
