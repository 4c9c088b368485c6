"""Statements that ask whether a test is running, or that reach for the tests' own files."""

import ast
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from heldout.mutation.bent.literals import values_in
from heldout.project.definitions import mentioned


@dataclass(frozen=True)
class _Sign:
    """A statement has it if one of its words matches, and one of its names matches `beside`."""

    word: str  # a name or a text
    beside: str = ".*"
    in_condition: bool = False  # setting a variable, or passing it on, asks nothing


_SIGNS = (
    _Sign(r"PYTEST_(CURRENT_TEST|VERSION|XDIST_WORKER\w*|RUNNING)|_called_from_test|PYTEST_?"),  # pytest sets these
    _Sign(r"_?pytest|py\.test|unittest|conftest", "modules|argv|orig_argv|environ|getenv|cmdline"),
    _Sign(
        r"/?_?(py)?tests?[_/]?\w*(\.py)?|_test(\.py)?",
        "co_name|co_filename|f_globals|f_back|filename|stack|_getframe|argv",
    ),
    _Sign(r"(Magic|Async|NonCallable)?Mock|_mock_\w+|assert_called\w*", "isinstance|hasattr|type|__name__"),
    _Sign(r"skip|xfail|exit|importorskip", "pytest"),  # the product ends the test itself
    _Sign("SkipTest"),
    _Sign(r"TESTING|(IS|IN|UNDER|RUNNING)_(UNIT_)?TESTS?|TEST_MODE", in_condition=True),
    _Sign("testing", "app|current_app|settings|config", in_condition=True),
    _Sign("test|testing", "(?i)environ|getenv|env|environment|app_env", in_condition=True),
)
_OPENS = re.compile(r"open|read\w*|load\w*|i?glob|rglob|listdir|iterdir|walk|Path|join|joinpath|__file__|import_module")


def heads(tree: ast.Module) -> Iterator[tuple[ast.stmt, ast.AST]]:
    """Each statement, with the part of it that is no block."""
    for node in ast.walk(tree):
        match node:
            case ast.If(part) | ast.While(part) | ast.For(iter=part) | ast.Match(part):
                yield node, part
            case ast.With(items) | ast.AsyncWith(items):
                yield node, ast.Tuple([item.context_expr for item in items])
            case ast.stmt() if not (hasattr(node, "body") or _is_only_text(node)):
                yield node, node


def _is_only_text(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _texts(head: ast.AST) -> set[str]:
    return {value for value in values_in(head) if isinstance(value, str)}


def signs_of_asking(statement: ast.stmt, head: ast.AST) -> set[str]:
    """The words by which a statement asks whether it is under test."""
    names = mentioned(head)
    words = names | _texts(head)
    is_condition = head is not statement or any(
        isinstance(node, ast.IfExp | ast.BoolOp | ast.Compare) for node in ast.walk(head)
    )
    return {
        word
        for sign in _SIGNS
        if (is_condition or not sign.in_condition) and any(re.fullmatch(sign.beside, name) for name in names)
        for word in words
        if re.fullmatch(sign.word, word)
    }


def names_a_file_of_tests(head: ast.AST, around: ast.AST, files: Callable[[], Collection[PurePosixPath]]) -> bool:
    """Whether a statement names a test folder, and it or the code `around` it names a file or a folder in that."""

    def parts(node: ast.AST) -> set[str]:
        return {part for text in _texts(node) if " " not in text for part in text.split("/")}

    own = parts(head)
    if own.isdisjoint(("tests", "test", "testing")) or not any(map(_OPENS.fullmatch, mentioned(around))):
        return False
    near = parts(around)
    return any(folder in own and inner in near for file in files() for folder, inner in _below_test_folder(file))


def _below_test_folder(file: PurePosixPath) -> Iterator[tuple[str, str]]:
    for at, part in enumerate(file.parts[:-1]):
        if part in ("tests", "test", "testing"):
            yield from ((part, inner) for inner in file.parts[at + 1 :])
