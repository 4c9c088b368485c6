"""New checks that a framework makes before a function runs, and that so may stand for a guard which has left it."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from heldout.model.public_tests import Lost
from heldout.mutation.removed.gaps import EditedFile
from heldout.mutation.removed.kinds import PROTECTS, allows, kind_of, name_of, terms
from heldout.mutation.removed.statements import header, statements_in
from heldout.project.definitions import Definition, Function, assigned, members

_BEFORE_EACH_CALL = re.compile(r"(?i)before_\w*request|middleware")


@dataclass(frozen=True)
class NewGates:
    check_callers: bool  # a hook, a middleware, or a setting of a whole application or router
    fields: frozenset[str]  # of a schema, that have new limits

    @classmethod
    def of(cls, files: Sequence[EditedFile]) -> "NewGates":
        new = [each for file in files for each in _new_members(file)]
        limited = (each for each in new if isinstance(each, ast.AnnAssign | ast.Assign) and _has_options(each))
        return cls(any(map(_checks_callers, new)), frozenset().union(*map(assigned, limited)))

    def may_replace(self, guard: ast.stmt | ast.expr) -> bool:
        parts = header(guard) if isinstance(guard, ast.stmt) else [guard]
        return any((self.check_callers and allows(part)) or self.fields & terms(part) for part in parts)


def _new_members(file: EditedFile) -> Iterator[ast.stmt]:
    known = set(map(ast.dump, members(file.old)))
    return (each for each in members(file.new) if ast.dump(each) not in known)


def _has_options(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.keyword) for node in ast.walk(statement))


def _checks_callers(statement: ast.stmt) -> bool:
    if isinstance(statement, Function):
        is_hook = any(_BEFORE_EACH_CALL.search(name_of(each)) for each in statement.decorator_list)
        return is_hook and any(kind_of(each) is Lost.GUARD for each in statements_in(statement))
    if isinstance(statement, Definition | ast.Import | ast.ImportFrom):
        return False
    words = [term for term in terms(statement) if isinstance(term, str)]
    is_for_all = any(_BEFORE_EACH_CALL.search(word) or word == "dependencies" for word in words)
    return is_for_all and any(map(PROTECTS.search, words))
