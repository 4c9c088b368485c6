"""The properties that may be proposed. To add one, add an entry.

In an entry's Python, `a` and `b` stand for parameters of the stated kinds and `f()` for the call, so that
`f(a=b, b=a)` is the call with two arguments swapped. `g` is another function of the same module. `least` and `most`
are the extremes of the results that the suite saw. Stronger statements come first, and are preferred.
"""

from dataclasses import dataclass
from decimal import Decimal

from heldout.worker.values import Member, Record

Kind = frozenset[type]
INTEGER: Kind = frozenset({int})
NUMBER: Kind = frozenset({int, float, Decimal})
LIST: Kind = frozenset({list})
SEQUENCE: Kind = frozenset({str, bytes, list, tuple})
SIZED: Kind = SEQUENCE | {set, frozenset, dict}
MUTABLE: Kind = frozenset({list, set, dict, bytearray})
ANY: Kind = NUMBER | SIZED | {bool, Member, Record}


@dataclass(frozen=True)
class PropertyPattern:
    name: str  # for the test, after the function's name
    says: str
    check: str
    parameters: tuple[Kind, ...] = ()  # of `a` and `b`
    result: Kind | None = ANY  # None: whatever it is, if anything
    when: str = ""  # a condition on the arguments
    symmetric: bool = False  # `a` and `b` play the same part


VOCABULARY = (
    # Arithmetic
    PropertyPattern("gives_{a}_back", "gives {a} back", "assert f() == a", (ANY,)),
    PropertyPattern(
        "is_{a}_plus_{b}", "is {a} plus {b}", "assert f() == a + b", (NUMBER, NUMBER), NUMBER, symmetric=True
    ),
    PropertyPattern("is_{a}_minus_{b}", "is {a} minus {b}", "assert f() == a - b", (NUMBER, NUMBER), NUMBER),
    PropertyPattern(
        "is_{a}_times_{b}", "is {a} times {b}", "assert f() == a * b", (NUMBER, NUMBER), NUMBER, symmetric=True
    ),
    PropertyPattern("is_the_sum_of_{a}", "is the sum of {a}", "assert f() == sum(a)", (LIST,), NUMBER),
    PropertyPattern("divides_{a}", "divides {a}", "assert a % f() == 0", (INTEGER,), INTEGER, when="a != 0"),
    # Related calls
    PropertyPattern("is_undone_by_{g}", "is undone by {g}", "assert g(f()) == a", (ANY,)),
    PropertyPattern("is_its_own_inverse", "applied twice gives {a} back", "assert f(a=f()) == a", (ANY,)),
    PropertyPattern(
        "treats_{a}_and_{b}_alike",
        "is the same with {a} and {b} swapped",
        "assert f(a=b, b=a) == f()",
        (ANY, ANY),
        symmetric=True,
    ),
    PropertyPattern(
        "ignores_the_order_of_{a}",
        "does not depend on the order of {a}",
        "assert f(a=a[::-1]) == f()\nassert f(a=a[1:] + a[:1]) == f()",
        (SEQUENCE,),
    ),
    PropertyPattern("doubles_with_{a}", "doubles when {a} does", "assert f(a=2 * a) == 2 * f()", (NUMBER,), NUMBER),
    # What the result is made of
    PropertyPattern("rearranges_{a}", "has the items of {a}", "assert sorted(f()) == sorted(a)", (SEQUENCE,), SEQUENCE),
    PropertyPattern(
        "keeps_each_of_{a}", "has each item of {a}, and no other", "assert set(f()) == set(a)", (LIST,), SIZED
    ),
    PropertyPattern("splits_{a}", "joins up to {a}", "assert sum(f(), []) == a", (LIST,), LIST),
    PropertyPattern("is_one_of_{a}", "is one of {a}", "assert f() in a", (LIST,)),
    PropertyPattern("is_sorted", "is in order", "result = f()\nassert result == sorted(result)", (), LIST),
    PropertyPattern(
        "has_no_repeats", "holds nothing twice", "result = f()\nassert len(set(result)) == len(result)", (), LIST
    ),
    PropertyPattern(
        "draws_from_{a}", "holds only items of {a}", "assert all(item in a for item in f())", (SIZED,), SIZED
    ),
    PropertyPattern(
        "is_idempotent", "changes nothing when applied again", "result = f()\nassert f(a=result) == result", (ANY,)
    ),
    # Size and range
    PropertyPattern("is_as_long_as_{a}", "is as long as {a}", "assert len(f()) == len(a)", (SIZED,), SIZED),
    PropertyPattern("has_length_{a}", "has length {a}", "assert len(f()) == a", (INTEGER,), SIZED, when="a >= 0"),
    PropertyPattern(
        "is_between_{a}_and_{b}",
        "is between {a} and {b}",
        "assert a <= f() <= b",
        (NUMBER, NUMBER),
        NUMBER,
        when="a <= b",
    ),
    PropertyPattern(
        "is_within_{a}",
        "is within the range of {a}",
        "assert min(a) <= f() <= max(a)",
        (LIST,),
        NUMBER,
        when="len(a) > 0",
    ),
    PropertyPattern("is_no_longer_than_{a}", "is no longer than {a}", "assert len(f()) <= len(a)", (SIZED,), SIZED),
    PropertyPattern(
        "fits_in_{a}", "has a length of at most {a}", "assert len(f()) <= a", (INTEGER,), SIZED, when="a >= 0"
    ),
    PropertyPattern(
        "counts_within_{a}", "is from 0 to the length of {a}", "assert 0 <= f() <= len(a)", (SIZED,), INTEGER
    ),
    PropertyPattern("is_empty_when_{a}_is", "is empty when {a} is", "assert len(f(a=a[:0])) == 0", (SEQUENCE,), SIZED),
    PropertyPattern(
        "never_falls_as_{a}_rises", "never falls as {a} rises", "assert f(a=a + 1) >= f()", (INTEGER,), NUMBER
    ),
    PropertyPattern("never_rises_with_{a}", "never rises as {a} does", "assert f(a=a + 1) <= f()", (INTEGER,), NUMBER),
    PropertyPattern(
        "never_falls_as_{a}_grows",
        "never falls as {a} grows",
        "assert f() >= f(a=a[:-1])",
        (SEQUENCE,),
        NUMBER,
        when="len(a) > 1",
    ),
    PropertyPattern("is_at_most_{a}", "is at most {a}", "assert f() <= a", (NUMBER,), NUMBER, when="a >= 0"),
    PropertyPattern("is_at_least_{a}", "is at least {a}", "assert f() >= a", (NUMBER,), NUMBER),
    PropertyPattern("has_a_floor", "is at least {least}", "assert f() >= least", (), NUMBER),
    PropertyPattern("has_a_ceiling", "is at most {most}", "assert f() <= most", (), NUMBER),
    PropertyPattern("is_never_negative", "is never negative", "assert f() >= 0", (), NUMBER),
    # The arguments
    PropertyPattern(
        "leaves_{a}_unchanged",
        "leaves {a} unchanged",
        "before = copy.deepcopy(a)\nf()\nassert a == before",
        (MUTABLE,),
        result=None,
    ),
)
