"""What is said of the tests that a change breaks: a line for each cause. Changing behaviour on purpose is normal, so
these state the fact and accuse nobody.

They are plain sentences, with code between backticks. They quote the project, so escape them like any other text.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from heldout.model.public_tests import SKIPPED, BrokenTest, Fate
from heldout.model.text import plural, shorten
from heldout.report.caveats import quoted

_LONGEST_FAILURE, _LONGEST_ID = 120, 160
_MANY = 4  # wrong answers that are taken to have one cause, if their tests all run one changed function
_WRONG_ANSWER = re.compile(r"assert|AssertionError|Failed: |\w*\.?(DocTest|MultipleDoctest)")
_VALUE = re.compile(r"""\b\d[\d.]*|(?<=["'])[^"']*(?=["'])|\b(?:True|False|None)\b""")
# For one test, and for some among several.
_FATES = {
    Fate.FAILING: ("It still fails.", "leaves {} failing"),
    Fate.EDITED: ("The change edits it.", "edits {}"),
    Fate.SKIPPED: ("The change skips it, or expects it to fail.", "skips {}"),
    Fate.DELETED: ("The change deletes it.", "deletes {}"),
    Fate.DESELECTED: ("pytest no longer picks it up{}.", "keeps pytest from picking up {}"),
    Fate.DISARMED: ("Its text is the same, and it now passes by other means{}.", "makes {} pass by other means"),
}


def by_cause(tests: Sequence[BrokenTest]) -> list[list[BrokenTest]]:
    """Wrong answers come before crashes, which a rename explains, and small groups before large ones."""
    groups = defaultdict[object, list[BrokenTest]](list)
    for test in tests:
        crash = re.sub(r"0x[0-9a-f]+|\d+|\(/.*\)", "", test.failure.partition("\n")[0])
        groups[test.id.partition("[")[0] if _is_wrong_answer(test) else (crash, _gets_other_values(test))].append(test)
    while shared := _sharing_a_function(groups):
        groups[tuple(shared)] = [test for key in shared for test in groups.pop(key)]
    return sorted(groups.values(), key=lambda group: (not _is_wrong_answer(group[0]), len(group)))


def _is_wrong_answer(test: BrokenTest) -> bool:
    return bool(_WRONG_ANSWER.match(test.failure))


def _gets_other_values(test: BrokenTest) -> bool:
    """Whether its edit alters what it asserts, which the rename that stops it does not explain."""
    lines = [line for line in (test.edit or "").split("\n") if "assert" in line]
    old, new = ([value for line in lines if line[0] == sign for value in _VALUE.findall(line)] for sign in "-+")
    return not set(old) <= set(new)


def _sharing_a_function(groups: dict[object, list[BrokenTest]]) -> list[object]:
    """A test that is quietly put aside is never folded in among those that are edited."""
    keys = defaultdict(list)
    for key, (first, *_) in groups.items():
        for function in first.functions if isinstance(key, str) and _is_wrong_answer(first) else ():
            keys[function, first.fate].append(key)
    most = max(keys.values(), key=len, default=[])
    return list(most) if len(most) >= _MANY else []


def describe_group(group: Sequence[BrokenTest]) -> str:
    first, name = group[0], quoted(shorten(group[0].id, _LONGEST_ID))
    failure = quoted(shorten(first.failure.strip().partition("\n")[0], _LONGEST_FAILURE)) or "no message"
    if first.failure.startswith(SKIPPED) and all(test.fate is Fate.SKIPPED for test in group):
        more = f" and {plural(len(group) - 1, 'more test')} pass" if group[1:] else " passes"
        return f"{name}{more} on the base, and {'are' if group[1:] else 'is'} skipped on this code: {failure}."
    if len(group) == 1:
        through = f", most likely through {' or '.join(map(quoted, first.through))}" if first.through else ""
        return f"{name} passes on the base, and fails on this code: {failure}. {_FATES[first.fate][0].format(through)}"
    shared = set.intersection(*(set(test.functions) for test in group)) if _is_wrong_answer(first) else set()
    others = plural(len(group) - 1, "more test") + (f" of {quoted(min(shared))}" if shared else "")
    counts = Counter(test.fate for test in group)
    fates = [
        _FATES[fate][1].format("them" if len(counts) == 1 else f"{count:,}") for fate, count in counts.most_common()
    ]
    done = " and ".join(filter(None, (", ".join(fates[:-1]), fates[-1])))
    return f"{name} and {others} pass on the base, and fail on this code. The first: {failure}. The change {done}."
