"""The model's opinion and the scorecard, as lines of plain text for the terminal and the HTML report."""

from collections.abc import Iterator

from heldout.model.report import Report, Signal
from heldout.model.text import plural
from heldout.model.verifier import Opinion, Scorecard


def opinion_rows(report: Report) -> Iterator[tuple[str, str]]:
    """The rows that the opinion and the scorecard add to the table of signals."""
    if opinion := report.opinion:
        yield "Model opinion", f"{opinion.score:.2f} of 1, from {opinion.model}; no part of the verdict"
    elif Signal.VERIFIER in report.not_run:
        yield "Model opinion", f"not run: {report.not_run[Signal.VERIFIER]}"
    if card := report.scorecard:
        yield "Scorecard", f"{card.headline}; no part of the verdict"


def opinion_sections(report: Report) -> dict[str, list[str]]:
    return {
        "A model's opinion, which is not a measurement": list(_opinion(report.opinion)) if report.opinion else [],
        "Scorecard": list(_card(report.scorecard)) if report.scorecard else [],
    }


def _opinion(opinion: Opinion) -> Iterator[str]:
    for rating in opinion.ratings:
        spread = f"{rating.lowest:.2f} to {rating.highest:.2f} over {plural(rating.answers, 'answer')}"
        yield f"{rating.criterion}: {rating.score:.2f} ({spread}, from {rating.method.words})"
    with_log = ", with the agent's log" if opinion.saw_agent_log else ""
    yield f"It was asked about the diff and the stated intent{with_log}."
    yield from opinion.notes
    if opinion.diagnosis:
        yield f"In its words: {opinion.diagnosis}"


def _card(card: Scorecard) -> Iterator[str]:
    for row in card.rows:
        yield f"{row.part.words}: {row.result}"
    if card.rescaled:
        yield "There is no model opinion, so the measured parts are rescaled to 100 points."
