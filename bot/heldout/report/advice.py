"""One plain sentence on what a finding calls for: a missed mutant, or a kind of hidden failure."""

from heldout.model.hidden import FailureKind
from heldout.model.mutants import Mutant, MutantStatus
from heldout.model.report import Report

_BOUNDARIES = ({"<", "<="}, {">", ">="})
_LONGEST_QUOTE = 40

# Each completes "Add a test ...". The keys are the operators' names.
_MISSING = {
    "boundary": "in which the two sides of {old} are equal, and check the outcome",
    "comparison": "that checks the outcome both when this comparison holds and when it does not",
    "boolean": "in which just one side of {old} is true, and check the outcome",
    "arithmetic": "with numbers for which {old} and {new} give different results, and check the exact result",
    "negation": "whose outcome depends on this negation",
    "condition": "that checks the outcome both when this condition holds and when it does not",
    "keyword": "in which it matters that this is {old} and not {new}",
    "number": "that checks a result which depends on this being exactly {old}",
    "constant": "whose outcome depends on this being {old}",
    "string": "that checks this text exactly, or something that depends on it",
    "assignment": "that checks something which depends on the value assigned here",
    "argument": "whose outcome depends on this argument",
    "method": "with text for which {old} and {new} give different results",
    "lambda": "that checks something which depends on what this lambda returns",
    "match": "that takes this case of the match, and check the outcome",
    "exception": "that raises this exception, and check how it is handled",
    "decorator": "that depends on what this decorator does",
    "loop": "that checks what this loop does with at least one item",
}
# Each kind's name, and what to do about it.
_FAILURES = {
    FailureKind.WRONG_ANSWER: ("wrong answer", "The code gives another result than the requirement asks for."),
    FailureKind.RAISED: ("raised", "The code raises or crashes on an input that it should handle."),
    FailureKind.NAME_NOT_FOUND: (
        "name not found",
        "A case uses a module, function, attribute or parameter that is not there. Provide it, if only as an alias.",
    ),
    FailureKind.NOT_SET_UP: (
        "could not be set up",
        "An import, a fixture or a case's own set-up failed first. Check that the project imports, and bring the "
        "fixtures and `environment` up to date. If cases must build their data differently, a maintainer amends them.",
    ),
    FailureKind.TIMED_OUT: ("timed out", "Look for a loop or a wait that does not end, or for much slower code."),
}


def failures_by_kind(report: Report) -> list[tuple[str, int, str]]:
    """The hidden failures that refuse the merge: each kind's name, its count, and what to do."""
    kinds = report.hidden_detail.kinds if report.hidden_detail else {}
    return [(_FAILURES[kind][0], count, _FAILURES[kind][1]) for kind, count in kinds.items()]


def missing_test(mutant: Mutant) -> str:
    """Say which test to add, with code between backticks. It quotes the project, so escape it like any other text."""
    add = "Add a test" if mutant.function == "<module>" else f"Add a test of `{mutant.function}`"
    if mutant.status is MutantStatus.NO_COVERAGE:
        return f"{add} that runs this line, and check the outcome."
    old, new = mutant.original.strip(), mutant.replacement.strip()
    wording = _MISSING.get("boundary" if {old, new} in _BOUNDARIES else mutant.operator)
    quoted = [text for name, text in (("{old}", old), ("{new}", new)) if name in (wording or "")]
    if not wording or not all(map(_is_quotable, quoted)):
        return f"{add} that fails with this edit."
    return f"{add} {wording.format(old=f'`{old}`', new=f'`{new}`')}."


def _is_quotable(text: str) -> bool:
    return 0 < len(text) <= _LONGEST_QUOTE and "\n" not in text and "`" not in text
