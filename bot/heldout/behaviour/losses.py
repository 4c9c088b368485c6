"""How much of a result a change of it throws away. A test explains no greater loss than its own."""

import re
from collections import Counter
from enum import IntEnum
from typing import Any

from heldout.worker.values import parts_of

_TOKEN = re.compile(r"\w+|.", re.DOTALL)


class Loss(IntEnum):
    NOTHING = 0
    SPACE = 1
    PUNCTUATION = 2
    CONTENT = 3


def loss_between(before: Any, after: Any, *, counts_replaced: bool) -> Loss:
    """Unless it `counts_replaced` parts too, one is not lost if another of its kind has come."""
    old, new = _tokens(before), _tokens(after)
    lost, gained = ({_kind(token) for token in each} for each in (old - new, new - old))
    return max(lost if counts_replaced else lost - gained, default=Loss.NOTHING)


def _tokens(value: Any) -> Counter[str]:
    leaves = (part for part in parts_of(value) if not isinstance(part, list | tuple | dict | set | frozenset))
    return Counter(token for leaf in leaves for token in (_TOKEN.findall(leaf) if type(leaf) is str else [f"={leaf}"]))


def _kind(token: str) -> Loss:
    if token.isspace():
        return Loss.SPACE
    return Loss.CONTENT if token[1:] or token.isalnum() else Loss.PUNCTUATION
