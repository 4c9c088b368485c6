"""One plain sentence on what a finding calls for: a missed mutant, or a kind of hidden failure."""

import ast
import contextlib
import re

from heldout.model.hidden import FailureKind
from heldout.model.mutants import Impact, Mutant, MutantStatus
from heldout.model.report import Report

_BOUNDARIES = ({"<", "<="}, {">", ">="})
_LONGEST_QUOTE, _LONGEST_NAME = 60, 200

# Each completes "Add a test ...". The keys are the operators' names. Where the edit says it all, there is no advice.
_MISSING = {
    "boundary": "in which the two sides of {old} are equal",
    "boolean": "in which just one side of {old} is true",
    "arithmetic": "with numbers for which {old} and {new} give different results",
    "method": "with text for which {old} and {new} give different results",
    "raise": "that expects this exception",
    "call": "that checks the effect of {old}",
    "store": "that reads {target} afterwards",
    "break": "with more items after the one that ends the loop",
    "continue": "with more items after the one that is skipped",
    "always": "in which {old} is false, and the branch would do harm",
    "never": "in which {old} is true, and check what the branch does",
    "return": "that checks the value that this gives back",
    "loop": "that checks what this loop does with at least one item",
    "handler": "in which {old} is raised here",
    "type": "in which {member} is the type that applies here",
    "match": "that takes this case of the match",
}
_BY_IMPACT = {  # for the others
    Impact.OUTWARD: "It changes what this function gives back or does in the tests, and none checks that.",
    Impact.NONE: "Add a test with an input on which it makes a difference.",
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


def dropped_argument(mutant: Mutant) -> str | None:
    is_dropped = mutant.operator == "argument" and not mutant.replacement.strip(", \t\r\n")
    code = re.sub(r"""(?m)#[^"'\n]*$""", "", mutant.original)  # a comment after it goes with it
    return " ".join(code.strip(", \t\r\n").split()) if is_dropped else None


def missing_test(mutant: Mutant, *, with_nearest: bool = True) -> str:
    """Say which test to add, if there is something particular to say, and which is the nearest that runs the line.

    Code is between backticks. It quotes the project, so escape it like any other text.
    """
    if mutant.status is MutantStatus.NO_COVERAGE:
        return "No test runs this line."
    old, new = mutant.original.strip(), mutant.replacement.strip()
    quoted = {"old": old, "new": new, "target": _stored(old) if mutant.operator == "statement" else ""}
    quoted["member"] = old.strip(",| \r\n")
    wording, sentences = _MISSING.get(_situation(mutant.operator, old, new)), []
    if wording and all(_is_quotable(text) for name, text in quoted.items() if f"{{{name}}}" in wording):
        sentences.append(f"Add a test {wording.format(**{name: f'`{text}`' for name, text in quoted.items()})}.")
    elif mutant.impact in _BY_IMPACT:
        sentences.append(_BY_IMPACT[mutant.impact])
    if mutant.tests and with_nearest:
        nearest = mutant.tests[0].partition("[")[0].replace("`", "'")[:_LONGEST_NAME]
        sentences.append(f"The nearest test that runs the line is `{nearest}`.")
    return " ".join(sentences)


def _situation(operator: str, old: str, new: str) -> str:
    first_word = re.split(r"\W", old)[0]
    if {old, new} in _BOUNDARIES:
        return "boundary"
    if operator == "branch":
        return "always" if new == "True" else "never"
    if operator == "keyword" or first_word == "raise":
        return first_word if operator in ("keyword", "statement") else operator
    if operator == "statement" and first_word != "return":
        return "store" if _stored(old) else "call"
    return "" if old == "except" else operator


def _stored(statement: str) -> str:
    """What a statement assigns to or deletes, if it does."""
    with contextlib.suppress(SyntaxError, ValueError):
        match ast.parse(statement).body:
            case [ast.Assign([target, *_]) | ast.Delete([target, *_]) | ast.AugAssign(target) | ast.AnnAssign(target)]:
                return ast.get_source_segment(statement, target) or ""
    return ""


def _is_quotable(text: str) -> bool:
    return 0 < len(text) <= _LONGEST_QUOTE and "\n" not in text and "`" not in text
