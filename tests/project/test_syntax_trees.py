"""Source for a newer Python than heldout's own is read all the same."""

import ast

import pytest

from heldout.project.older_syntax import in_older_syntax
from heldout.project.syntax_trees import syntax_tree

NEWER = {
    "except with no brackets": "try:\n    pass\nexcept KeyError, OSError:\n    pass",
    "type parameters": "class Box[T]:\n    def put[\n        U: int,\n    ](self, item): pass",
    "an alias": "type Pair[\n    T\n] = tuple[T, T]",
    "the same quotes inside": 'x = f"{row["name"]!r:>{width}} and {{that}}" "!"',
    "lines inside": 'x = f"{\n    row["name"]\n}"',
    "a template": 'x = t"{row}"',
}


@pytest.mark.parametrize("source", NEWER.values(), ids=NEWER)
def test_the_statements_after_it_keep_their_lines(source):
    tree = syntax_tree(f"{source}\nlast = 1\n".encode())
    assert (ast.unparse(tree.body[-1]), tree.body[-1].lineno) == ("last = 1", source.count("\n") + 2)


def test_a_formatted_string_gives_what_it_did():
    names = {"row": {"name": "ann"}, "width": 7}
    exec(in_older_syntax(NEWER["the same quotes inside"].encode()), names)
    assert names["x"] == "  'ann' and {that}!"


@pytest.mark.parametrize("content", [b"def half(:\n", b"\xff\xfe", b"x = 1\0"])
def test_what_no_python_takes_has_no_tree(content):
    assert syntax_tree(content) is None
