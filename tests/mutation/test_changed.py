"""Which lines of a diff do something new."""

import pytest

from heldout.mutation.generate.changed import new_statements

BODY = "    a = x + 1\n    b = a * 2\n    g(a, b)\n"
OLD = f"def f(x):\n{BODY}    return None\n\nLIMIT = 3\n"


def new_lines(old, new):
    found = new_statements(*({path: text.encode() for path, text in side.items()} for side in (old, new)))
    return [new[path].splitlines()[line - 1].strip() for path in found for each in found[path] for line in each.lines]


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (OLD.replace("x + 1", "x+1  # why"), []),
        (OLD.replace("g(a, b)", "g(\n        a,\n        (b),\n    )"), []),
        (OLD.replace("f(x)", "f(x: int) -> None").replace("a = x + 1", "a: int = t.cast(int, x + 1)"), []),
        (OLD.replace("f(x)", "f(x: Annotated[int, Gt(0)])"), ["def f(x: Annotated[int, Gt(0)]):"]),
        (OLD.replace("    g(a, b)", "    if a:\n        g(a, b)"), ["if a:"]),
        (OLD.replace("x + 1", "x + 1.0"), ["a = x + 1.0"]),
        (OLD.replace("g(a, b)", "g(a,\n      a)"), ["g(a,", "a)"]),
        (OLD.replace("    b = a * 2\n    g(a, b)\n", "    g(a, b)\n    b = a * 2\n"), ["g(a, b)"]),
        (f"LIMIT = 3\ndef h(x):\n{BODY}def f(x):\n    h(x)\n    return None\n", ["def h(x):", "h(x)"]),
        (OLD.replace("    return None\n", "def h():\n    return None\n"), ["def h():", "return None"]),
        (f"{OLD}def copy(x):\n{BODY}", ["def copy(x):", "a = x + 1", "b = a * 2", "g(a, b)"]),
    ],
)
def test_within_a_file(new, expected):
    assert new_lines({"a.py": OLD}, {"a.py": new}) == expected


GUARDED = "def f(x):\n    if x:\n        a()\n        b()\n    c()\n"
TRIED = "def f():\n    try:\n        a()\n    except E:\n        b()\n    else:\n        c()\n"
CLASSES = "class A:\n    n = 1\n    admin = True\nclass B:\n    n = 2\n"
CAST = "def f(x):\n    return cast(A, x)\n"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (GUARDED, GUARDED.replace("        b()", "    b()"), ["b()"]),
        (GUARDED, GUARDED.replace("    c()", "        c()"), ["c()"]),
        (GUARDED, "def f(x):\n    a()\n    b()\n    c()\n", ["a()", "b()"]),
        (GUARDED, GUARDED.replace("if x", "if x > 1"), ["if x > 1:"]),
        (GUARDED, GUARDED.replace("    ", "\t"), []),
        (
            "def f(x):\n    if x:\n        a()\n",
            "def f(x):\n    if not x:\n        return\n    a()\n",
            ["if not x:", "return"],
        ),
        (
            "def f(x):\n    if x:\n        return\n    else:\n        a()\n",
            "def f(x):\n    if x:\n        return\n    a()\n",
            [],
        ),
        (TRIED, TRIED.replace("else", "finally"), ["c()"]),
        ("if dev:\n    A = 1\n    B = 2\n", "B = 2\nif dev:\n    A = 1\n", ["B = 2"]),
        ("A = 1\nB = 2\n", "B = 2\nA = 1\n", []),
        ("def f():\n    a; b; c\n    d; e; g; h\n", "def f():\n    d; e; g; h\n    a; b; c\n", ["a; b; c"] * 3),
        (CLASSES, CLASSES.replace("    admin = True\n", "") + "    admin = True\n", ["admin = True"]),
        (CLASSES, CLASSES.replace("class A", "class C"), ["class C:"]),
        (CAST, CAST.replace("(A", "(B"), ["return cast(B, x)"]),
        (f"from typing import (\n    cast,\n)\n{CAST}", f"from typing import cast\n{CAST.replace('(A', '(B')}", []),
    ],
)
def test_a_move_or_an_indentation_counts_where_it_changes_what_runs(old, new, expected):
    assert new_lines({"a.py": old}, {"a.py": new}) == expected


def test_statements_that_only_a_keyword_above_them_changes_are_mutated(checkout):
    checkout.commit({"lib.py": TRIED, "test_lib.py": "import lib\n\ndef test():\n    assert lib.f\n"})
    checkout.branch()
    checkout.commit({"lib.py": TRIED.replace("else", "finally")})
    report = checkout.heldout("mutate", "--base", "main", report=True).report
    assert [mutant["original"] for mutant in report["mutants"]] == ["c()"]


def test_function_that_moves_to_another_file_keeps_only_its_edit():
    assert new_lines({"a.py": OLD}, {"a.py": "", "b.py": OLD.replace("a * 2", "a * 3")}) == ["b = a * 3"]


def test_file_that_cannot_be_parsed_is_left_to_the_diff():
    assert new_statements({"a.py": OLD.encode()}, {"a.py": b"def f(:"}) == {}


def test_edit_of_a_comment_has_nothing_to_mutate_and_an_untouched_line_is_no_weak_area(checkout):
    source = "def f(a):\n    if a is None:\n        return 0\n    return a + 1\n"
    checkout.commit({"lib.py": source, "test_lib.py": "import lib\n\ndef test():\n    assert lib.f(2) == 3\n"})
    checkout.branch()
    checkout.commit({"lib.py": source.replace("None:", "None:  # Missing.")})
    report = checkout.heldout("mutate", "--base", "main", report=True).report
    assert (report["mutants"], report["weak_areas"]) == ([], [])
    assert "edits comments" in report["mutation_detail"]["skipped"][0]["reason"]
    checkout.commit({"lib.py": source.replace("a + 1", "1 + a")})
    report = checkout.heldout("mutate", "--base", "main", report=True).report
    assert ({mutant["status"] for mutant in report["mutants"]}, report["weak_areas"]) == ({"killed"}, [])


@pytest.mark.parametrize(("new", "expected"), [("class A:\n    pass\nclass B:\n", [4, 5]), ("class C:\n", [1])])
def test_a_method_is_new_in_another_class_but_not_in_a_renamed_one(new, expected):
    method = "    def f(self):\n        return self.a\n"
    old = f"class A:\n{method}" + "class B:\n    pass\n" * (new.count("class") - 1)
    found = new_statements({"a.py": old.encode()}, {"a.py": (new + method).encode()})["a.py"]
    assert [each.lines[0] for each in found if each.owner.endswith(".f") or each.owner == "C"] == expected
