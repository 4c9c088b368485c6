"""From an endpoint's reply to a score: A is 1, T is 0, and the letters between are evenly spaced."""

import math
import re
from dataclasses import dataclass
from itertools import accumulate
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from heldout.errors import MeasureError
from heldout.model.verifier import Method

_THINKING = re.compile(r"\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_MARKS = " \t\n*_`\"'()[].:,"
# The letter must stand apart from any words after it: "A good change" and "I cannot say" are not grades.
_ANSWER = re.compile(
    r"""[\s*_`"'(\[]*(?i:(?:answer|grade|score|letter)(?: \(one letter\))?[\s*]*:[\s*_`"'(\[]*)?"""
    r"""([A-T])(?=[*_`"')\]]*(?:[.:,)](?!\w)|[ \t]*(?:\Z|[\r\n])| [-(\u2013\u2014]))"""
)


class _Alternative(BaseModel):
    token: str
    logprob: Annotated[float, Field(le=0.001)]  # a little over 0 is rounding


class _Token(_Alternative):
    top_logprobs: list[_Alternative]


class _Logprobs(BaseModel):
    content: list[_Token]


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None
    logprobs: Any = None


class _Completion(BaseModel):
    choices: Annotated[list[_Choice], Field(min_length=1)]


@dataclass(frozen=True)
class Reply:
    text: str  # without the model's thinking
    tokens: list[_Token]  # empty where the endpoint gave no log-probabilities, or unsound ones
    cut_while_thinking: bool


@dataclass(frozen=True)
class Answer:
    score: float
    method: Method


def parse_reply(body: bytes) -> Reply:
    try:
        choice = _Completion.model_validate_json(body).choices[0]
    except ValidationError:
        raise MeasureError("The endpoint's reply is not a chat completion. Check its address.") from None
    try:
        tokens = _Logprobs.model_validate(choice.logprobs).content
    except ValidationError:
        tokens = []
    content = choice.message.content or ""
    text = content[_after_thinking(content) :].strip()
    return Reply(text, tokens, cut_while_thinking=choice.finish_reason == "length" and not text)


def read_answer(reply: Reply) -> Answer | None:
    """Score a reply. None if the model did not answer with a letter."""
    if not (written := _ANSWER.match(reply.text)):
        return None
    chances = _letter_chances(reply.tokens, written[1])
    if total := sum(chances.values()):
        return Answer(sum(_worth(letter) * chance for letter, chance in chances.items()) / total, Method.LOGPROBS)
    return Answer(_worth(written[1]), Method.PLAIN)


def _after_thinking(text: str) -> int:
    thinking = _THINKING.match(text)
    return thinking.end() if thinking else 0


def _worth(letter: str) -> float:
    return (ord("T") - ord(letter)) / (ord("T") - ord("A"))


def _letter_chances(tokens: list[_Token], letter: str) -> dict[str, float]:
    """Each letter's probability at the token where the model wrote `letter`. "B" and " B" are the same answer."""
    # Some servers list their end-of-turn token too.
    spelled = "".join(token.token for token in tokens).partition("<|")[0]
    written = _ANSWER.match(spelled, _after_thinking(spelled))
    if not written or written[1] != letter:
        return {}
    ends = accumulate(len(token.token) for token in tokens)
    chosen = next(token for token, end in zip(tokens, ends, strict=True) if end > written.start(1))
    if not chosen.top_logprobs:
        return {}
    chances: dict[str, float] = {}
    for spelling, logprob in {each.token: each.logprob for each in (chosen, *chosen.top_logprobs)}.items():
        if re.fullmatch("[A-T]", bare := spelling.strip(_MARKS)):
            chances[bare] = chances.get(bare, 0) + math.exp(logprob)
    return chances
