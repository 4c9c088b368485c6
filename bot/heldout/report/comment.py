"""The pull request comment. Its wording is in templates/comment/."""

import os.path
import shlex
import textwrap
from collections import Counter
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from heldout.model.guard import WRITER_ROLES, Review, RuleChange
from heldout.model.mutants import MOST_SHOWN, Mutant, MutantStatus, mutation_score, telling_survivors
from heldout.model.reasons import ReasonCode, Verdict
from heldout.model.report import COMPARISON_OFF, Report, Signal
from heldout.model.text import plural
from heldout.report.advice import failures_by_kind, missing_test
from heldout.report.attention import attention, mark, outcome_words, small_set, unjudged_mutants
from heldout.report.caveats import caveats
from heldout.report.differences import shown_comparison
from heldout.report.markdown import first_lines
from heldout.report.templates import render_markdown

# GitHub takes 65,536 characters. The rest is kept for the state that the action stores in the comment.
MAX_BYTES = 40_000
# How many of each list stand above the fold and below it. Tried in turn until the comment fits.
_LENGTHS = ((3, MOST_SHOWN - 3), (3, 15), (3, 0), (1, 0))
_DIFF_LINES = 5  # of each side
_FEW_EVALUATIONS = 3
_REVIEW = "review"  # the one row of the table that is no signal of the report's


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
    for in_view, folded in _LENGTHS:
        comment = render_markdown("comment/comment.md.j2", **values, in_view=in_view, folded=folded)
        if len(comment.encode()) <= MAX_BYTES:
            return comment
    return render_markdown("comment/verdict.md.j2", **values, in_view=1)


def with_review(comment: str, review: Review, head: str) -> str:
    """Bring the row on human review up to date."""
    row = render_markdown("comment/review_row.md.j2", approvals=_approvals(review, head)).rstrip("\n")
    first_cell = row[: row.index("|", 1) + 1]
    return "\n".join(row if line.startswith(first_cell) else line for line in comment.split("\n"))


def render_line_comment(mutant: Mutant) -> str:
    return render_markdown("comment/line.md.j2", mutant=mutant, advice=missing_test(mutant), diff=mutant_diff(mutant))


def mutant_diff(mutant: Mutant) -> str:
    """The lines that differ, without the indentation that they share."""
    old = (mutant.before or mutant.original).replace("\r\n", "\n").rstrip("\n").split("\n")
    new = (mutant.after if mutant.before else mutant.replacement).replace("\r\n", "\n").rstrip("\n").split("\n")
    while len(old) > 1 and len(new) > 1 and old[0] == new[0]:
        old, new = old[1:], new[1:]
    while len(old) > 1 and len(new) > 1 and old[-1] == new[-1]:
        old, new = old[:-1], new[:-1]
    lines = textwrap.dedent("\n".join(old + new)).split("\n")
    old, new = lines[: len(old)], lines[len(old) :]
    # On a long line the change would lie beyond the edge, so start shortly before it.
    shared = len(os.path.commonprefix([old[0], new[0]]))  # noqa: RUF071
    if shared > 100:
        old[0], new[0] = "…" + old[0][shared - 40 :], "…" + new[0][shared - 40 :]
    sides = {"-": first_lines(old, _DIFF_LINES), "+": first_lines(new, _DIFF_LINES)}
    return "\n".join(f"{sign} {line}" for sign, side in sides.items() for line in side)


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


def _is_clean(report: Report, context: CommentContext) -> bool:
    """Whether no score gives anything to act on, so that a few lines will do for them all."""
    unsettled = (MutantStatus.NOT_RUN, MutantStatus.ERROR)
    findings = (
        any(mutant.status.missed or mutant.status in unsettled for mutant in report.mutants),
        any(not area.other_platform for area in report.weak_areas),
        report.gap_warning,
        Signal.MUTANTS in report.not_run,
        report.guard and report.guard.change not in (RuleChange.NO_RULES, RuleChange.UNTOUCHED),
        context.evaluations_left is not None and context.evaluations_left < _FEW_EVALUATIONS,
    )
    return report.verdict is Verdict.PASSED and context.has_status and not any(findings)


def _measured(report: Report) -> str:
    """What a clean pass rests on, in one sentence."""
    mutants = mutation_score(report.mutants)
    scores = (("public test", report.public), ("hidden case", report.hidden))
    parts = [f"{score.passed:,} of {plural(score.total, name)} passed" for name, score in scores if score]
    if report.mutation_detail:
        parts.append(
            f"the tests caught {mutants.passed:,} of {plural(mutants.total, 'mutant')}"
            if mutants.total
            else "no mutant was tried"
        )
    return f"{'; '.join(parts).capitalize()}." if parts else ""


def _signals_in_use(report: Report) -> list[str]:
    """The rows of the table that stand above the fold: not those for what the project never switched on."""
    awaits_approval = (ReasonCode.AMENDMENT_UNAPPROVED, ReasonCode.FIXTURES_UNAPPROVED)
    guard, hidden = report.guard, report.hidden_detail
    has_rules = guard and (guard.change is not RuleChange.NO_RULES or guard.refusals)
    in_use = {
        Signal.PUBLIC: True,
        Signal.BASE_TESTS: False,  # what they show has a part of its own
        Signal.MUTANTS: True,
        Signal.COMPARE: report.not_run.get(Signal.COMPARE, COMPARISON_OFF) != COMPARISON_OFF,
        Signal.HIDDEN: report.hidden or has_rules or report.stopped_by_a_reason(Signal.HIDDEN),
        Signal.ORACLE: hidden and hidden.oracle,
        Signal.GUARD: has_rules or report.stopped_by_a_reason(Signal.GUARD),
        Signal.VERIFIER: report.opinion or Signal.VERIFIER in report.not_run,
        _REVIEW: any(reason.code in awaits_approval for reason in report.reasons),
    }
    return [row for row, used in in_use.items() if used]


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

    is_clean = _is_clean(report, context)
    shown = () if is_clean else _signals_in_use(report)
    has_signals = bool(report.public or report.hidden or report.guard or report.not_run) and not report.only_compares
    since = _since_last_push(report, context.earlier_survivors)
    new = since["new"] if since else set()
    return {
        "why_not_run": why_not_run,
        "report": report,
        "mark": mark(report),
        "outcome": outcome_words(report),
        "attention": attention(report),
        "unjudged": unjudged_mutants(report),
        "small_set": small_set(report),
        "is_clean": is_clean,
        "measured": _measured(report),
        "signals_in_view": shown if has_signals else (),
        "signals_folded": [row for row in (*Signal, _REVIEW) if has_signals and row not in shown],
        "caveats": caveats(report),
        "compared": shown_comparison(report),
        "kinds": failures_by_kind(report),
        "context": context,
        "codes": {reason.code for reason in report.reasons},
        "mutation_score": mutation_score(report.mutants),
        "statuses": Counter(mutant.status for mutant in report.mutants),
        "survivors": sorted(telling_survivors(report.mutants), key=lambda mutant: mutant.id not in new),
        "since": since,
        "pytest_args": shlex.join(report.mutation_detail.pytest_args if report.mutation_detail else ()),
        "approvals": _approvals(context.review, report.commits.head if report.commits else None),
        "advice": missing_test,
        "line_url": line_url,
        "pull_url": lambda number: context.repository_url and f"{context.repository_url}/pull/{number}",
        "diff": mutant_diff,
    }
