"""What limits the worth of a verdict. Every report says this in its first lines."""

from collections import Counter

from heldout.model.hidden import Delivery
from heldout.model.mutants import CAUGHT_BY_PYTEST, UNCONFIRMED
from heldout.model.reasons import ReasonCode
from heldout.model.report import (
    COMPARED_BEFORE_QUEUE,
    COMPARISON_OFF,
    FIRST_SHARD_COMPARES,
    ONLY_BEFORE_QUEUE,
    ONLY_FIRST_SHARD,
    TO_COME,
    Report,
    Signal,
)
from heldout.model.text import plural

_TESTS_NAMED = 3
_CAUSES_NAMED = 3
_LONGEST_ERROR = 200


def caveats(report: Report) -> list[str]:
    """Plain sentences, with code between backticks. They quote the project, so escape them like any other text."""
    return [
        *_absent(report),
        *_hidden_caveats(report),
        *_no_mutants(report),
        *_no_base_tests(report),
        *_nothing_compared(report),
        *_no_comparison(report),
        *_untried_removals(report),
        *_untried_migrations(report),
        *_failing_tests(report),
        *_differing_tests(report),
        *_second_looks(report),
        *_unfinished_comparison(report),
    ]


def _no_mutants(report: Report) -> list[str]:
    why = report.not_run.get(Signal.MUTANTS, TO_COME)
    is_trouble = report.public and why != TO_COME and not report.stopped_by_a_reason(Signal.MUTANTS)
    return [f"No mutant was judged. {why}"] if is_trouble else []


def _no_base_tests(report: Report) -> list[str]:
    why = report.not_run.get(Signal.BASE_TESTS, TO_COME)
    is_trouble = report.public and why not in (TO_COME, ONLY_BEFORE_QUEUE, ONLY_FIRST_SHARD)
    if not is_trouble or report.stopped_by_a_reason(Signal.BASE_TESTS):
        return []
    return [f"Whether this change breaks a test of the base was not measured. {why}"]


def _nothing_compared(report: Report) -> list[str]:
    functions = report.comparison.functions if report.comparison and not report.only_compares else ()
    if not functions or any(each.inputs for each in functions) or report.differences:
        return []
    return ["No changed function could be compared with the base."]


def _no_comparison(report: Report) -> list[str]:
    why = report.not_run.get(Signal.COMPARE, TO_COME)
    is_trouble = why not in (TO_COME, COMPARISON_OFF, COMPARED_BEFORE_QUEUE, FIRST_SHARD_COMPARES)
    is_said = report.only_compares or report.reasons or not report.public
    return [f"The change was not compared with the base. {why}"] if is_trouble and not is_said else []


def _untried_removals(report: Report) -> list[str]:
    untried = [
        each for each in (report.mutation_detail.removals if report.mutation_detail else ()) if not each.is_tried
    ]
    places = list(dict.fromkeys(f"{quoted(each.function)} in {quoted(each.path)}" for each in untried))
    more = f" and {plural(len(places) - 1, 'other place')}" if places[1:] else ""
    return [
        f"Whether a test notices the code that is removed from {first}{more} was not measured." for first in places[:1]
    ]


def _untried_migrations(report: Report) -> list[str]:
    lines = []
    for each in report.migrations:
        named = quoted(each.paths[0]) + (f" and {len(each.paths) - 1:,} more" if each.paths[1:] else "")
        if each.not_tried:
            lines.append(f"The migration {named} could not be tried. {each.not_tried}")
        elif each.empty and not each.failure:
            tables = ", ".join(map(quoted, each.empty[:_CAUSES_NAMED]))
            lines.append(f"The migration {named} ran with no rows to try in {tables}: the base's tests write none.")
    return lines


def _absent(report: Report) -> list[str]:
    """One line for each cause, unless a reason gives it already."""
    paths: dict[str, list[str]] = {}
    for each in report.absent:
        if not any(reason.message.endswith(each.why) for reason in report.reasons):
            paths.setdefault(each.why, []).append(each.path)
    return [
        f"The code ran without {quoted(first)}{f' and {len(rest):,} more' if rest else ''}. {why}"
        for why, (first, *rest) in list(paths.items())[:_CAUSES_NAMED]
    ]


def _hidden_caveats(report: Report) -> list[str]:
    hidden, lines = report.hidden_detail, []
    if hidden is None:
        return []
    if hidden.still_failing:
        why = "failing on the base too" if hidden.base else "waiting for code"
        verb = "protects" if hidden.still_failing == 1 else "protect"
        lines.append(f"{plural(hidden.still_failing, 'hidden case')} {verb} nothing: {why}.")
    if hidden.unsteady:
        cases = plural(hidden.unsteady, "hidden case")
        lines.append(f"{cases} gave changing results that cannot be laid to this change, and judged nothing.")
    if hidden.unmeasured and all(reason.code is not ReasonCode.HIDDEN_NOT_RUN for reason in report.reasons):
        lines.append(f"{plural(hidden.unmeasured, 'hidden case')} still cannot be measured.")
    if hidden.own_fixtures and all(reason.code is not ReasonCode.FIXTURES_UNAPPROVED for reason in report.reasons):
        cases = plural(hidden.own_fixtures, "hidden case")
        lines.append(f"{cases} could not be set up with the base's fixtures, and ran with this change's own.")
    for amendment in hidden.amendments:
        old, new = plural(amendment.old.total, "case"), plural(amendment.new.total, "new case")
        if amendment.delivery is Delivery.DELIVERED:
            lines.append(f"This change delivers all of an amendment that was waiting for its code: it passes {new}.")
        elif amendment.delivery is Delivery.KEPT:
            lines.append(f"An amendment is waiting for its code. This change keeps the old behaviour: it passes {old}.")
    return lines


def _failing_tests(report: Report) -> list[str]:
    if (detail := report.mutation_detail) is None:
        return []
    errors = {failure.name: failure.error for failure in detail.failures}
    # The others are among the things to look at.
    named = {
        *detail.new_failing_tests,
        *(part for each in report.broken_tests or () for part in (each.id, each.id.partition("::")[0])),
    }
    failing, lines = [name for name in detail.failing_tests if name not in named], []
    for name in failing[:_TESTS_NAMED]:
        error = quoted(errors.get(name, "").strip().partition("\n")[0][:_LONGEST_ERROR])
        ending = f": {error}" if error else "."
        lines.append(f"The public test {quoted(name)} fails{ending}")
    if rest := failing[_TESTS_NAMED:]:
        lines.append(f"{plural(len(rest), 'more public test')} failed. The JSON report names every one.")
    return lines


def _differing_tests(report: Report) -> list[str]:
    names: dict[str, list[str]] = {}
    for test in report.mutation_detail.differing_tests if report.mutation_detail else ():
        names.setdefault(test.how, []).append(test.name)
    return [
        f"{quoted(first)} {how}." + (f" The same goes for {plural(len(rest), 'more test')}." if rest else "")
        for how, (first, *rest) in list(names.items())[:_CAUSES_NAMED]
    ]


def _second_looks(report: Report) -> list[str]:
    reasons, lines = Counter(mutant.reason for mutant in report.mutants), []
    if count := reasons[CAUGHT_BY_PYTEST]:
        lines.append(f"The project's own pytest caught {plural(count, 'mutant')} that heldout's own runs missed.")
    if count := reasons[UNCONFIRMED]:
        lines.append(f"The project's own pytest does not finish, so it did not confirm {plural(count, 'survivor')}.")
    return lines


def _unfinished_comparison(report: Report) -> list[str]:
    detail, start = report.mutation_detail, "This change may weaken tests, and the comparison with the base's tests"
    if detail and detail.comparison_problem:
        return [f"{start} could not run: {detail.comparison_problem}"]
    if detail and detail.uncompared:
        return [f"{start} ran out of time with {plural(detail.uncompared, 'mutant')} left."]
    return []


def quoted(text: str) -> str:
    """Quote `text` as code. A backtick of its own would end that early."""
    return "`{}`".format(text.replace("`", "'")) if text else ""
