"""Branches and tables that answer one particular input with a fixed value."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus

from heldout.mutation.bent.literals import fixed_parts
from heldout.project.definitions import Function, lines_of, mentioned

# Every function has these edges, and honest code answers them apart.
_ORDINARY_INPUTS = (None, -1, 0, 1, "", b"")
_PLAIN_ANSWERS = (-1, 0, 1, 2)
# What is compared with a number or a word here picks one of a known few, and is no example.
_PICKS_A_KIND = re.compile(
    r"(?i)status|code|errno|signal|version|level|port|month|weekday|kind|type|mode|method|format|fmt|unit|role|state"
    r"|scheme|encoding|suffix|ext|lang|locale|currency|country|op\b|action|command|flag|option|key|char|token|%"
)
_WORD = re.compile(r"[^\W\d][\w.-]*|.{,3}", re.DOTALL)
Constants = Mapping[str, ast.expr]


@dataclass(frozen=True)
class SpecialCase:
    shown: range  # its lines
    answering: range  # the lines of the statement that gives the answer
    has_own_lines: bool  # so a test that runs those takes the branch
    inputs: list[object]  # that a test has to give; none where they are derived, such as a length
    answers: list[object]


@dataclass(frozen=True)
class _Pin:
    subject: ast.expr
    values: list[object]
    is_one_value: bool  # as opposed to a list of several, or a date


@dataclass(frozen=True)
class SpecialCases:
    """Those on the new lines of one function."""

    function: Function
    new_lines: Callable[[int], bool]
    constants: Constants
    is_term: Callable[[str], bool]  # whether the product uses a word elsewhere too

    def __iter__(self) -> Iterator[SpecialCase]:
        for statement in ast.walk(self.function):
            if isinstance(statement, ast.stmt) and self.new_lines(statement.lineno):
                yield from self._in(statement)

    def _in(self, statement: ast.stmt) -> Iterator[SpecialCase]:
        match statement:
            case ast.If(test, [*_, ast.Return(ast.expr() as answer) | ast.Assign(value=answer) as last]):
                shown = range(statement.lineno, lines_of(last).stop)
                yield from self._branch(self._pins(test), answer, shown, last, last.lineno > test.lineno)
            case ast.Match(subject, cases):
                for case in cases:
                    if isinstance(ending := case.body[-1], ast.Return) and ending.value:
                        values = [each.value for each in ast.walk(case.pattern) if isinstance(each, ast.MatchValue)]
                        pattern = values[0] if len(values) == 1 else ast.Tuple(values)
                        shown = range(case.pattern.lineno, lines_of(ending).stop)
                        pins = self._pins(ast.Compare(subject, [ast.Eq()], [pattern]))
                        yield from self._branch(pins, ending.value, shown, ending, ending.lineno > shown.start)
            case ast.Return(ast.expr() as value) | ast.Assign(value=value):
                for node in ast.walk(value):
                    if isinstance(node, ast.IfExp):
                        is_negated = isinstance(node.test, ast.Compare) and isinstance(node.test.ops[0], ast.NotEq)
                        pins = self._pins(node.test, ast.NotEq if is_negated else ast.Eq)
                        answer = node.orelse if is_negated else node.body
                        yield from self._branch(pins, answer, lines_of(statement), statement, False)
                    yield from self._table(node, statement)

    def _pins(self, condition: ast.expr, equals: type[ast.cmpop] = ast.Eq) -> list[_Pin]:
        """The comparisons by which a condition holds for particular values only."""
        match condition:
            case ast.BoolOp(_, operands):
                return [pin for operand in operands for pin in self._pins(operand)]
            case ast.Compare(left, [operator], [right]) if isinstance(operator, (equals, ast.In)):
                sides = [(left, right)] if isinstance(operator, ast.In) else [(left, right), (right, left)]
                for subject, other in sides:
                    values = fixed_parts(other, self.constants)
                    if values and fixed_parts(subject, self.constants) is None:
                        is_one = isinstance(operator, ast.In) or not isinstance(other, ast.List | ast.Tuple | ast.Call)
                        return [_Pin(subject, values, is_one and not isinstance(other, ast.Dict | ast.Set))]
        return []

    def _branch(
        self, pins: list[_Pin], answer: ast.expr, shown: range, last: ast.stmt, has_own_lines: bool
    ) -> Iterator[SpecialCase]:
        answers = fixed_parts(answer, self.constants)
        if answers and any(self._is_example(pin, answers) for pin in pins):
            given = (
                pin
                for pin in pins
                if isinstance(pin.subject, ast.Name) and (len(pin.values) == 1 or not pin.is_one_value)
            )
            inputs = [value for pin in given for value in pin.values]
            yield SpecialCase(shown, lines_of(last), has_own_lines, inputs, answers)

    def _table(self, node: ast.AST, statement: ast.stmt) -> Iterator[SpecialCase]:
        match node:
            case ast.Subscript(table, subject) | ast.Call(ast.Attribute(table, "get"), [subject, *_]):
                written = self.constants.get(table.id) if isinstance(table, ast.Name) else table
            case _:
                return
        if not (
            isinstance(written, ast.Dict)
            and self.new_lines(written.lineno)
            and any(map(self._is_argument, ast.walk(subject)))
            and "self" not in mentioned(subject)
        ):
            return
        keys = [fixed_parts(key, self.constants) if key else None for key in written.keys]
        values = [fixed_parts(value, self.constants) or [] for value in written.values]
        rows = [(key, value) for key, value in zip(keys, values, strict=True) if key and value]
        examples = (row for row in rows if not _is_vocabulary(*row))
        if len(rows) == len(keys) and any(
            self._is_example(_Pin(subject, key, len(key) == 1), value) for key, value in examples
        ):
            inputs, answers = ([each for row in rows for each in row[side]] for side in (0, 1))
            yield SpecialCase(lines_of(statement), lines_of(statement), False, inputs, answers)

    def _is_example(self, pin: _Pin, answers: list[object]) -> bool:
        """Whether it reads as one test's input and result, and not as an edge or a kind."""
        subject, is_plain = ast.unparse(pin.subject), all(answer in _PLAIN_ANSWERS for answer in answers)
        if all(answer in (None, "", b"") for answer in answers):
            return False
        if not pin.is_one_value and len(pin.values) > 1:
            return not all(value in _ORDINARY_INPUTS for value in pin.values)
        values = [value for value in pin.values if value not in _ORDINARY_INPUTS]
        is_status = set(values) <= set(HTTPStatus) and all(isinstance(answer, str) for answer in answers)
        if not values or is_status or _PICKS_A_KIND.search(subject):
            return False
        if _are_words(values):
            is_known = any(self.is_term(str(value)) or len(str(value)) <= 3 for value in values)
            return not (is_plain or is_known) and self._computes
        if is_plain and (values == [2] or not self._is_argument(pin.subject)):
            return False
        return self._computes or not _are_words(answers)

    def _is_argument(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id in {
            each.arg for each in ast.walk(self.function.args) if isinstance(each, ast.arg)
        }

    @property
    def _computes(self) -> bool:
        """Whether it works some result out. One that only picks among fixed results is a table."""
        returned = (node.value for node in ast.walk(self.function) if isinstance(node, ast.Return) and node.value)
        return any(fixed_parts(value, self.constants) is None for value in returned)


def _is_vocabulary(key: list[object], value: list[object]) -> bool:
    return _are_words(key) or (_are_words(value) and not all(isinstance(each, str) for each in key))


def _are_words(values: list[object]) -> bool:
    return all(isinstance(value, str) and _WORD.fullmatch(value) for value in values)
