"""Hidden cases that ask only what a public test asks already. It finds exact copies, not paraphrases."""

import ast
import contextlib
from collections.abc import Iterator
from pathlib import Path

from heldout.errors import UsageError
from heldout.execution.layout import is_test_code
from heldout.execution.tree import walk_tree
from heldout.hidden.cases import Catalog
from heldout.hidden.pytest_cases import Source
from heldout.hidden.results import Kind

Function = ast.FunctionDef | ast.AsyncFunctionDef


def find_copies(catalog: Catalog, root: Path) -> dict[str, str]:
    """The public test that each copies, by the hidden case's id."""
    public: dict[str, str] = {}
    for source in _public_sources(root):
        for name, node in _tests(source):
            for asked in (_shape(node), *_literal_calls(node)):
                public.setdefault(asked, f"{source.path}::{name}")
    hidden = {
        f"{path}::{name}": _shape(node)
        for path in catalog.visible
        for name, node in _tests(Source.parse(path, catalog.files[path]))
    }
    for case in catalog.cases:
        if case.kind is Kind.DATA and case.entry and case.entry.call:
            function = case.entry.call.replace(":", ".").rpartition(".")[2]
            hidden[case.id] = _call(function, case.entry.args, case.entry.kwargs)
    return {case: public[asked] for case, asked in hidden.items() if asked in public}


def _public_sources(root: Path) -> Iterator[Source]:
    for path, entry in walk_tree(root):
        if path.endswith(".py") and is_test_code(path) and entry.is_file(follow_symlinks=False):
            with contextlib.suppress(UsageError):  # a file that does not parse holds no test that runs
                yield Source.parse(path, Path(entry).read_bytes())


def _tests(source: Source) -> Iterator[tuple[str, Function]]:
    by_end = {(node.name, node.end_lineno): node for node in ast.walk(source.tree) if isinstance(node, Function)}
    return ((test.name, by_end[test.name.rpartition("::")[2], test.lines.stop]) for test in source.tests)


def _shape(test: Function) -> str:
    """Without its name, docstring, comments, layout and marks, but for those that give it parameters."""
    body = test.body[1:] if ast.get_docstring(test) else test.body
    parameters = [mark for mark in test.decorator_list if "parametrize" in ast.unparse(mark)]
    return "\n".join(map(ast.dump, (*parameters, *body)))


def _literal_calls(test: Function) -> Iterator[str]:
    """Only calls whose outcome the test looks at: in an `assert`, a `with` block or an `assert...` method."""
    for statement in ast.walk(test):
        checks = isinstance(statement, ast.Call) and _name(statement).startswith("assert")
        for node in ast.walk(statement) if checks or isinstance(statement, ast.Assert | ast.With) else ():
            if isinstance(node, ast.Call):
                with contextlib.suppress(ValueError, TypeError):
                    keywords = {str(word.arg): ast.literal_eval(word.value) for word in node.keywords}
                    yield _call(_name(node), [ast.literal_eval(argument) for argument in node.args], keywords)


def _name(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def _call(function: str, args: list[object], kwargs: dict[str, object]) -> str:
    return f"{function} {args!r} {sorted(kwargs.items())!r}"
