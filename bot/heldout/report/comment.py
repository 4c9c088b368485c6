"""The pull request comment. Its wording is in templates/comment/."""

import os.path
import shlex
from collections import Counter
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from heldout.model.guard import WRITER_ROLES, Review, RuleChange
from heldout.model.mutants import MOST_SHOWN, Mutant, MutantStatus, mutation_score, telling_survivors
from heldout.model.reasons import ReasonCode, Verdict
from heldout.model.report import COMPARISON_OFF, Report, Signal
from heldout.model.text import plural
from heldout.report.advice import failures_by_kind
from heldout.report.attention import mark, outcome_words, unjudged_mutants
from heldout.report.caveats import caveats
from heldout.report.differences import shown_comparison
from heldout.report.templates import render_markdown
from heldout.report.things import Thing, Topic, explained, survivor_notice, things

# GitHub takes 65,536 characters. The rest is kept for the state that the action stores in the comment.
MAX_BYTES = 40_000
# How many things stand above the fold and below it. Tried in turn until the comment fits.
_LENGTHS = ((5, MOST_SHOWN - 5), (5, 15), (5, 0), (1, 0))
_MOST_ON_COVERAGE = 3  # of the things in view


@dataclass(frozen=True)
class AmendmentEffect:
    """What an amendment would do to the other open pull requests."""

    changed: tuple[tuple[int, Verdict], ...]  # each one's number and new verdict
    unknown: int  # how many could not be tried


@dataclass(frozen=True)
class CommentContext:
    """What is known only on GitHub."""

    repository_url: str | None = None
    run_url: str | None = None
    has_status: bool = True
    review: Review | None = None
    earlier_survivors: tuple[str, ...] | None = None  # ids, at the push before; None: not known
    evaluations_left: int | None = None
    failure_report: str | None = None  # the sealed file's name
    effect: AmendmentEffect | None = None


def render_comment(report: Report, context: CommentContext | None = None) -> str:
    values = _values(report, context or CommentContext())
    found = things(report, values["since"]["new"] if values["since"] else ())
    for in_view, folded in _LENGTHS:
        parts = _parts(report, found, in_view, folded)
        comment = render_markdown("comment/comment.md.j2", **values, **parts, in_view=min(in_view, 3), folded=folded)
        if len(comment.encode()) <= MAX_BYTES:
            return comment
    return render_markdown("comment/verdict.md.j2", **values, in_view=1)


def _parts(report: Report, found: list[Thing], in_view: int, folded: int) -> dict[str, Any]:
    """An author who is refused for something else has that to mend before any survivor."""
    is_aside = report.verdict is Verdict.REFUSED and all(
        each.code is not ReasonCode.MUTATION_SCORE for each in report.reasons
    )
    weighty = sum(not each.topic.is_about_coverage for each in found)
    shown = min(in_view, weighty + (0 if is_aside else _MOST_ON_COVERAGE))
    met, rest = {each.topic for each in found[:shown]}, Counter(each.topic for each in found[shown:])
    compared = shown_comparison(report)
    rest[Topic.DIFFERENCE] += compared.more if compared else 0
    survivors = sum(each.status is MutantStatus.SURVIVED for each in report.mutants)
    return {
        "first_things": found[:shown],
        "other_things": found[shown : shown + folded],
        "rest": ", ".join(topic.counted(rest[topic], are_more=topic in met) for topic in Topic if rest[topic]),
        "unlisted": survivors - sum(each.topic is Topic.SURVIVOR for each in found[: shown + folded]),
    }


def with_review(comment: str, review: Review, head: str) -> str:
    """Bring the row on human review up to date."""
    row = render_markdown("comment/review_row.md.j2", approvals=_approvals(review, head)).rstrip("\n")
    first_cell = row[: row.index("|", 1) + 1]
    return "\n".join(row if line.startswith(first_cell) else line for line in comment.split("\n"))


def render_line_comment(mutant: Mutant) -> str:
    return render_markdown("comment/line.md.j2", mutant=mutant, notice=survivor_notice(mutant))


def _approvals(review: Review | None, head: str | None) -> dict[str, list[str]] | None:
    """Who approved this commit, and who an older one. Only writers count: anyone can approve a public pull request."""
    if review is None:
        return None
    counted = [approval for approval in review.approvals if approval.role in WRITER_ROLES]
    return {
        "current": [approval.login for approval in counted if approval.commit == head],
        "outdated": [approval.login for approval in counted if approval.commit != head],
    }


def _since_last_push(report: Report, earlier: tuple[str, ...] | None) -> dict[str, set[str]] | None:
    """The survivors that are new, and those that are gone: caught or no longer there, not merely without a verdict."""
    if earlier is None:
        return None
    survivors = {mutant.id for mutant in report.mutants if mutant.status is MutantStatus.SURVIVED}
    uncaught = {m.id for m in report.mutants if not m.status.caught and m.status is not MutantStatus.IGNORED}
    return {"new": survivors.difference(earlier), "gone": set(earlier) - uncaught}


def _measured(report: Report) -> str:
    """What the verdict rests on, in one sentence."""
    mutants = mutation_score(report.mutants)
    scores = (("public test", report.public), ("hidden case", report.hidden))
    parts = [f"{score.passed:,} of {plural(score.total, name)} passed" for name, score in scores if score]
    parts += [f"the gap is {report.gap:.2f}"] if report.gap else []
    if report.mutation_detail:
        parts.append(
            f"the tests caught {mutants.passed:,} of {plural(mutants.total, 'mutant')}"
            if mutants.total
            else "no mutant was tried"
        )
    return f"{'; '.join(parts).capitalize()}." if parts else ""


def _signals_in_use(report: Report, context: CommentContext) -> list[str]:
    """The rows of the table: none for what the project never switched on."""
    awaits_approval = (ReasonCode.AMENDMENT_UNAPPROVED, ReasonCode.FIXTURES_UNAPPROVED)
    guard, hidden = report.guard, report.hidden_detail
    has_rules = guard and (guard.change is not RuleChange.NO_RULES or guard.refusals)
    in_use = {
        Signal.PUBLIC: report.public or Signal.PUBLIC in report.not_run,
        Signal.BASE_TESTS: report.broken_tests is not None or Signal.BASE_TESTS in report.not_run,
        Signal.MUTANTS: report.mutation_detail or Signal.MUTANTS in report.not_run,
        Signal.COMPARE: report.not_run.get(Signal.COMPARE, COMPARISON_OFF) != COMPARISON_OFF,
        Signal.HIDDEN: report.hidden or has_rules or report.stopped_by_a_reason(Signal.HIDDEN),
        Signal.ORACLE: hidden and hidden.oracle,
        Signal.GUARD: has_rules or report.stopped_by_a_reason(Signal.GUARD),
        Signal.VERIFIER: report.opinion or Signal.VERIFIER in report.not_run,
        "review": context.review or any(reason.code in awaits_approval for reason in report.reasons),
    }
    return [row for row, used in in_use.items() if used and not report.only_compares]


def _values(report: Report, context: CommentContext) -> dict[str, Any]:
    def line_url(path: str, line: int) -> str | None:
        if not (context.repository_url and report.commits):
            return None
        in_repository = quote(os.fsencode(os.path.join(report.folder, path)))
        return f"{context.repository_url}/blob/{report.commits.head}/{in_repository}#L{line}"

    def why_not_run(signal: Signal) -> str:
        why = report.not_run.get(signal, "")
        if report.stopped_by_a_reason(signal):
            return "Not run, for the reason above."
        return why if why.startswith("Not ") else f"Not run. {why}"

    return {
        "why_not_run": why_not_run,
        "report": report,
        "mark": mark(report),
        "outcome": outcome_words(report),
        "unjudged": unjudged_mutants(report),
        "measured": _measured(report),
        "rows_for": _signals_in_use(report, context),
        "explained": explained(report),
        "asides": Counter(each.aside for each in report.mutants if each.aside).most_common(),
        "caveats": caveats(report),
        "compared": shown_comparison(report),
        "kinds": failures_by_kind(report),
        "context": context,
        "codes": {reason.code for reason in report.reasons},
        "mutation_score": mutation_score(report.mutants),
        "statuses": Counter(mutant.status for mutant in report.mutants),
        "survivors": telling_survivors(report.mutants),
        "since": _since_last_push(report, context.earlier_survivors),
        "pytest_args": shlex.join(report.mutation_detail.pytest_args if report.mutation_detail else ()),
        "approvals": _approvals(context.review, report.commits.head if report.commits else None),
        "line_url": line_url,
        "pull_url": lambda number: context.repository_url and f"{context.repository_url}/pull/{number}",
    }
