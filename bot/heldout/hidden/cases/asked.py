"""What a test or a case asks, written so that two which ask the same compare equal."""

import ast
import contextlib
from collections import Counter
from collections.abc import Iterator

from heldout.hidden.cases.data_cases import Entry
from heldout.hidden.cases.pytest_cases import Function, Source
from heldout.hidden.cases.steps import StepEntry
from heldout.worker.values import short_name


def asked_by(entry: Entry) -> str:
    """A data case's input, whatever its name, its labels and the answer that it expects."""
    if entry.command:
        return repr((entry.words, entry.stdin, sorted(entry.files.items())))
    if entry.call:
        return _call(short_name(entry.call), entry.args, entry.kwargs)
    return "\n".join(map(asked_by_step, entry.own_steps))


def asked_by_step(written: StepEntry) -> str:
    """A step's input. A call is written as `literal_calls` would write it."""
    step = written.step
    return _call(short_name(step.target), step.args, step.kwargs)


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
        if is_assert_method or isinstance(statement, ast.Assert | ast.With):
            yield from calls_in(statement)


def repeats(entry: Entry, made: Counter[str]) -> bool:
    """Whether a case with steps makes only calls that a test has `made`, and none more often."""
    calls = Counter(asked_by_step(step) for step in entry.steps if step.call or step.set)
    return bool(calls) and calls <= made


def calls_in(code: ast.AST) -> Iterator[str]:
    """Every call with literal arguments."""
    for node in ast.walk(code):
        if isinstance(node, ast.Call):
            with contextlib.suppress(ValueError, TypeError):
                keywords = {str(word.arg): ast.literal_eval(word.value) for word in node.keywords}
                yield _call(_name(node), [ast.literal_eval(argument) for argument in node.args], keywords)


def _name(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def _call(function: str, args: list[object], kwargs: dict[str, object]) -> str:
    return f"{function} {args!r} {sorted(kwargs.items())!r}"
