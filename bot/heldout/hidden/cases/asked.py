"""What a test or a case asks, written so that two which ask the same compare equal."""

import ast
import contextlib
from collections.abc import Iterator

from heldout.hidden.cases.data_cases import Entry
from heldout.hidden.cases.pytest_cases import Function, Source
from heldout.worker.values import short_name


def asked_by(entry: Entry) -> str:
    """A data case's input, whatever its name, its labels and the answer that it expects."""
    if entry.call is None:
        return repr((entry.words, entry.stdin, sorted(entry.files.items())))
    return _call(short_name(entry.call), entry.args, entry.kwargs)


def tests_in(source: Source) -> Iterator[tuple[str, Function]]:
    by_end = {(node.name, node.end_lineno): node for node in ast.walk(source.tree) if isinstance(node, Function)}
    return ((test.name, by_end[test.name.rpartition("::")[2], test.lines.stop]) for test in source.tests)


def shape_of(test: Function, *, with_parameters: bool = True) -> str:
    """A test's code without its name, docstring, comments, layout and marks, but for those that give parameters."""
    body = test.body[1:] if ast.get_docstring(test) else test.body
    parameters = [mark for mark in test.decorator_list if with_parameters and "parametrize" in ast.unparse(mark)]
    return "\n".join(map(ast.dump, (*parameters, *body)))


def literal_calls(test: Function) -> Iterator[str]:
    """The calls with literal arguments that a test checks: in an `assert`, a `with` or an `assert...` method."""
    for statement in ast.walk(test):
        is_assert_method = isinstance(statement, ast.Call) and _name(statement).startswith("assert")
        if not (is_assert_method or isinstance(statement, ast.Assert | ast.With)):
            continue
        for node in ast.walk(statement):
            if isinstance(node, ast.Call):
                with contextlib.suppress(ValueError, TypeError):
                    keywords = {str(word.arg): ast.literal_eval(word.value) for word in node.keywords}
                    yield _call(_name(node), [ast.literal_eval(argument) for argument in node.args], keywords)


def _name(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def _call(function: str, args: list[object], kwargs: dict[str, object]) -> str:
    return f"{function} {args!r} {sorted(kwargs.items())!r}"
