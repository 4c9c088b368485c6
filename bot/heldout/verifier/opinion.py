"""The questions, one at a time, and their sum."""

from dataclasses import replace
from statistics import fmean

from heldout.config.verifier import VerifierConfig
from heldout.errors import MeasureError
from heldout.model.report import Report
from heldout.model.text import shorten
from heldout.model.verifier import Method, Opinion, Rating
from heldout.verifier import prompts
from heldout.verifier.endpoint import Endpoint
from heldout.verifier.evidence import Evidence
from heldout.verifier.replies import read_answer

_LONGEST_DIAGNOSIS = 600


def form_opinion(endpoint: Endpoint, evidence: Evidence, config: VerifierConfig, report: Report) -> Opinion:
    """Have each criterion graded. Raises MeasureError unless all were: a mean of the rest would be another figure."""
    ratings = tuple(_rate(endpoint, evidence, name, text, config.repeats) for name, text in config.criteria.items())
    notes = evidence.notes
    asked = config.repeats * len(ratings)
    if unusable := asked - sum(rating.answers for rating in ratings):
        notes += (f"Left out for being no letter from A to T: {unusable} of {asked} answers.",)
    score = round(fmean(rating.score for rating in ratings), 4)
    opinion = Opinion(endpoint.model, score, ratings, saw_agent_log=bool(evidence.agent_log), notes=notes)
    if not config.diagnosis:
        return opinion
    try:
        words = " ".join(endpoint.ask_text(prompts.diagnosing(evidence, report)).split())
    except MeasureError as error:
        return replace(opinion, notes=(*notes, f"There is no diagnosis. {error}"))
    return replace(opinion, diagnosis=shorten(words, _LONGEST_DIAGNOSIS) or None)


def _rate(endpoint: Endpoint, evidence: Evidence, name: str, question: str, repeats: int) -> Rating:
    replies = [endpoint.ask_letter(prompts.grading(evidence, question, repeat)) for repeat in range(repeats)]
    answers = [answer for answer in map(read_answer, replies) if answer]
    if not answers:
        raise MeasureError(f"The model did not answer `{name}` with a letter from A to T.")
    scores = [round(answer.score, 4) for answer in answers]
    method = Method.PLAIN if any(answer.method is Method.PLAIN for answer in answers) else Method.LOGPROBS
    return Rating(name, round(fmean(scores), 4), min(scores), max(scores), len(scores), method)
