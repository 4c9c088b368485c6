"""The operators for whole statements."""

import textwrap

import pytest

from heldout.config.mutation import MutationConfig
from heldout.mutation.generate.unmutated import NO_OPERATOR, unmutated

STATEMENTS = MutationConfig(operators=("statements",))


def in_function(body):
    return f"async def f(a, b):\n{textwrap.indent(body, '    ')}\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a.close()", ["pass"]),
        ("a.close(); b.close()", ["pass; b.close()", "a.close(); pass"]),
        ("await a", ["pass"]),
        ("raise a from b", ["pass"]),
        ("del a[b]", ["pass"]),
        ("a.total += b", ["pass"]),
        ("a[0], a.b = b", ["pass"]),
        ("c = a", []),
        ("return(a)", ["return None"]),
        ("return True", []),
        ("return", []),
        ("for c in a:\n    return", ["for c in []:", "pass"]),
        ("if a:\n    return\nc = b", ["if True:", "pass"]),
        ("if a:\n    c = b\nelif(b):\n    c = a", ["if False:", "if True:", "elif False:", "elif True:"]),
        ("while a:\n    c = b", ["while False:"]),
        ("async for c in a:\n    yield c", ["for c in []:", "yield None"]),
        ("try:\n    c = a\nexcept KeyError as e:\n    c = b\nexcept:\n    c = a", ["except () as e:", "except ():"]),
        ("try:\n    c = a\nexcept KeyError:\n    raise", ["pass"]),
        ("c = isinstance(a, (A, B))", ["c = isinstance(a, (B))", "c = isinstance(a, (A))"]),
        ("c = issubclass(a, A | B | C)", [f"c = issubclass(a, {rest})" for rest in ("B | C", "A | C", "A | B")]),
        ("c = isinstance(a, (A,)), isinstance(a, (A, *b)), isinstance(a, (A, B, C, D, E))", []),
        ("try:\n    c = a\nexcept (A, B):\n    c = b", ["except ():", "except (B):", "except (A):"]),
        ("async with a:  # why: this\n    c = b", ["if True:  # why: this"]),
        ("with a as c, b:\n    c = b", ["with a as c:"]),
        (
            "c = f'{a}:' f'{b}:' + rf'{f\"{a}:\"}:'",
            ["c = f'XX{a}:' f'{b}:' + rf'{f\"{a}:\"}:'", "c = f'{a}:' f'{b}:' + rf'XX{f\"{a}:\"}:'"],
        ),
        ("return f'{a} {b}'", ["return None"]),
    ],
)
def test_edits(mutants, body, expected):
    assert [mutant.after.strip() for mutant in mutants(in_function(body), STATEMENTS, exhaustive=True)] == expected


def test_they_add_to_the_other_sets_and_change_none_of_their_ids(mutants):
    source = in_function("while True:\n    for c in a:\n        if not c:\n            b.add(c + 1)\n    return a")
    for earlier in (("mutmut",), ("mutmut", "cosmic-ray")):
        before = mutants(source, MutationConfig(operators=earlier))
        after = mutants(source, MutationConfig(operators=(*earlier, "statements")))
        assert set(before) < set(after)
        assert len({(mutant.start.line, mutant.after) for mutant in after}) == len(after)


def test_changed_statement_with_no_mutant_has_a_reason(catalogue, tmp_path):
    source = in_function("import os\nassert a\nwith a as c:\n    c.d\n    c.e()")
    found = unmutated(tmp_path, catalogue(source, lines=frozenset(range(2, 7))))
    assert [(each.line, each.reason == NO_OPERATOR) for each in found] == [
        (2, False),
        (3, False),
        (4, False),
        (5, True),
    ]
