"""A source file's syntax tree, also where the project's Python is newer than heldout's."""

import ast
import warnings
from contextlib import suppress

_UNREADABLE = (SyntaxError, ValueError, RecursionError)


def syntax_tree(content: bytes) -> ast.Module | None:
    """Newer syntax comes in an older spelling, on the same lines. None: it is not Python."""
    with warnings.catch_warnings(action="ignore"), suppress(*_UNREADABLE):
        try:
            return ast.parse(content)
        except SyntaxError:
            from heldout.project.older_syntax import in_older_syntax  # slow to import

            return ast.parse(in_older_syntax(content))
    return None


def parsed(content: bytes) -> ast.Module:
    """It is empty if the file is not Python."""
    return syntax_tree(content) or ast.Module([], [])
