"""Real mutants of made-up files, for the formats that show source."""

from heldout.model.mutants import Mutant, MutantStatus
from heldout.mutation.generate.source import SourceText

REFUND = '''"""Refunds."""

import math

LIMITS = [1, 2, 3, 4][1::2]
A = B = C = D = E = None
# one
# two
# three
# four
# five
# six
# seven


def refund(price, amount):
    if amount > price:
        raise ValueError("too much")
    return math.floor(price - amount)
'''


def mutant_of(content, original, replacement, status=MutantStatus.SURVIVED, path="shop.py", **fields):
    """The mutant that replaces the last `original` in `content`."""
    source = SourceText.decode(content if isinstance(content, bytes) else content.encode())
    start = source.text.rindex(original)
    end = start + len(original)
    left = source.text[source.line_start(source.line(start)) : start]
    right = source.text[end : source.line_start(source.line(end) + 1)].rstrip("\r\n")
    before, after = ((left + middle + right).replace("\r\n", "\n") for middle in (original, replacement))
    defaults = {"id": f"a{start:07x}", "function": "refund", "operator": "comparison", "before": before, "after": after}
    span = {"start": source.position(start), "end": source.position(end)}
    return Mutant(path=path, original=original, replacement=replacement, status=status, **span, **defaults | fields)


def refund_mutants():
    return (
        mutant_of(REFUND, ">", ">=", tests=("tests/test_shop.py::test_refund",)),
        mutant_of(REFUND, '"too much"', "None", MutantStatus.NO_COVERAGE, operator="argument"),
        mutant_of(REFUND, "-", "+", MutantStatus.KILLED, operator="arithmetic"),
    )


def reading(files):
    return lambda path: files[path].encode() if isinstance(files.get(path), str) else files.get(path)
