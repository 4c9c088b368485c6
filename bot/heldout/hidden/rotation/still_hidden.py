"""Which parts of a retired file a case in use or in reserve still asks, and so must stay sealed."""

import ast
import builtins
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from heldout.hidden.cases.asked import asked_by, asked_by_step, literal_calls, shape_of, tests_in
from heldout.hidden.cases.catalog import module_of
from heldout.hidden.cases.data_cases import Entry, read_entries
from heldout.hidden.cases.pytest_cases import Function, Source
from heldout.hidden.sealed.contents import CaseSet, holds_cases
from heldout.worker.values import Ref

Example = frozenset[str]  # the literal values of one input and its answer


@dataclass(frozen=True, repr=False)
class StillHidden:
    """What the set still asks. It errs towards secrecy: a shared name, body, call or table of inputs is enough."""

    marks: frozenset[str]
    examples: frozenset[Example]

    @classmethod
    def of(cls, cases: CaseSet) -> "StillHidden":
        """Collect what the cases in use and in reserve ask. Raises `PrivateError` if a file cannot be read."""
        marks: set[str] = set()
        examples: set[Example] = set()
        for path, content in (*cases.active.items(), *cases.reserve.items()):
            if not holds_cases(path, content):
                continue
            if path.endswith(".py"):
                source = Source.parse(path, content)
                marks.update(_tables(source))
                examples.update(example for _, test in tests_in(source) for example in _examples(test))
                marks.update(mark for name, test in tests_in(source) for mark in _marks(f"{path}::{name}", test))
            else:
                entries = read_entries(path, content, frozenset(map(module_of, (*cases.active, *cases.reserve))))
                marks.update(mark for entry in entries for mark in _marks_of(path, entry))
                examples.update(map(_example_of, entries))
        return cls(frozenset(marks), frozenset(example for example in examples if len(example) > 1))

    def asks(self, path: str, entry: Entry) -> bool:
        return self._shares(_marks_of(path, entry), [_example_of(entry)])

    def _shares(self, marks: Iterable[str], examples: Iterable[Example]) -> bool:
        """Whether a mark or an example is still asked. An example is the same however its test is written."""
        same = (mine <= theirs or theirs <= mine for mine in examples if len(mine) > 1 for theirs in self.examples)
        return not self.marks.isdisjoint(marks) or any(same)

    def lines_of(self, source: Source) -> set[int] | None:
        """The lines, from 0, of the tests that must stay sealed. None: so must the whole file."""
        tests = dict(tests_in(source))
        marks = {name: _marks(f"{source.path}::{name}", test) for name, test in tests.items()}
        live = [name for name, test in tests.items() if self._shares(marks[name], _examples(test))]
        if (tests and len(live) == len(tests)) or not self.marks.isdisjoint(_tables(source)):
            return None
        # The inputs of a test that stays may lie in a constant, a fixture or a helper beside it.
        used = {word for name in live for word in _words(tests[name])}
        if used & _shared_names(source, set(tests.values())) or any("::" in name for name in live):
            return None
        lines = {line for test in source.tests if test.name in live for line in test.lines}
        for line in sorted(lines):
            while line and source.lines[line - 1].lstrip().startswith(b"#"):  # the comment above it goes too
                line -= 1
                lines.add(line)
        return lines


def _marks(id: str, test: Function) -> Iterator[str]:
    yield from (id, shape_of(test, with_parameters=False))
    for call in literal_calls(test):
        is_builtin = hasattr(builtins, call.partition(" ")[0])
        if not is_builtin and not call.endswith(" [] []"):
            yield call
    for mark in test.decorator_list:
        if "parametrize" in ast.unparse(mark):
            yield from _rows(mark)


def _marks_of(path: str, entry: Entry) -> Iterator[str]:
    """As for a test: its name, all that it asks, and each call with arguments that it checks."""
    yield from (f"{path}::{entry.name}", asked_by(entry))
    for step in entry.own_steps:
        is_checked = step.expects_value or step.raises
        if is_checked and (step.args or step.kwargs) and not str(step.call).startswith("builtins:"):
            yield asked_by_step(step)


def _example_of(entry: Entry) -> Example:
    """The literal values of all its own steps together."""
    values = [value for step in entry.own_steps for value in (*step.step.args, *step.kwargs.values())]
    values += [step.expect for step in entry.own_steps if step.expects_value]
    return frozenset(repr(value) for value in values if not isinstance(value, Ref)) - {"None"}


def _examples(test: Function) -> Iterator[Example]:
    """A test's examples: its body's, and one for each row of its parameters."""
    rows = (row for mark in test.decorator_list for row in ast.walk(mark) if isinstance(row, ast.Tuple))
    body = test.body[1:] if ast.get_docstring(test) else test.body
    checked = [ast.Expr(line.test) if isinstance(line, ast.Assert) else line for line in body]
    for example in (ast.Module(checked, []), *rows):
        constants = (inner for inner in ast.walk(example) if isinstance(inner, ast.Constant))
        yield frozenset(repr(constant.value) for constant in constants) - {"None"}


def _tables(source: Source) -> Iterator[str]:
    for node in source.tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            yield from _rows(node)


def _rows(node: ast.AST) -> Iterator[str]:
    """The rows of a table of inputs and answers."""
    for table in ast.walk(node):
        if isinstance(table, ast.List | ast.Tuple | ast.Set):
            yield from (ast.dump(row) for row in table.elts if isinstance(row, ast.Tuple | ast.List | ast.Dict))
        elif isinstance(table, ast.Dict) and table.keys:
            yield ast.dump(table)


def _words(test: Function) -> set[str]:
    """The names that it reads, and its fixtures."""
    names = {node.id for node in ast.walk(test) if isinstance(node, ast.Name)}
    return names | {argument.arg for argument in test.args.args}


def _shared_names(source: Source, tests: set[Function]) -> set[str]:
    """What the file defines beside its tests."""
    names = set()
    for node in source.tree.body:
        if not isinstance(node, Function | ast.ClassDef):
            stored = (name for name in ast.walk(node) if isinstance(name, ast.Name))
            names |= {name.id for name in stored if isinstance(name.ctx, ast.Store)}
        elif node not in tests:
            names.add(node.name)
    return names
