"""Why a changed statement has no mutant."""

import ast
from collections.abc import Iterator
from pathlib import Path

from heldout.model.mutants import Unmutated
from heldout.mutation.generate.candidate import FileCatalogue
from heldout.mutation.generate.changed import statements_of

NO_OPERATOR = "no operator applies to it"


def unmutated(root: Path, file: FileCatalogue) -> Iterator[Unmutated]:
    changed = file.target.lines
    if changed is None or file.is_unmade:
        return
    mutated = {each.mutant.start.line for each in file.candidates}
    for statement in statements_of((root / file.target.path).read_bytes()) or ():
        if not changed.isdisjoint(statement.lines) and mutated.isdisjoint(statement.lines):
            yield Unmutated(file.target.path, statement.lines[0], _reason(statement.node))


def _reason(node: ast.AST) -> str:
    match node:
        case ast.Import() | ast.ImportFrom():
            return "an import, which no operator edits"
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.Try() | ast.TryStar():
            return "it only opens a block, whose statements have their own mutants"
        case ast.With(items) | ast.AsyncWith(items) if all(item.optional_vars for item in items):
            return "it binds a name, without which the code would only crash"
        case ast.Expr(ast.Constant()) | ast.Pass() | ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None):
            return "a docstring or a declaration, which does nothing"
        case ast.Return(None | ast.Constant(None)) | ast.ExceptHandler(body=[ast.Raise(None)]):
            return "the code would do the same without it"
        case ast.Assert():
            return "an assertion, which sound code never fails"
    return NO_OPERATOR
