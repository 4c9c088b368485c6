"""The `verifier` section."""

from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import urlsplit

from annotated_types import Ge, Gt, Le, MaxLen, MinLen

from heldout.config.loopback import LOOPBACK
from heldout.config.section import Section

MOST_FOR_OPINION = 15
_CRITERIA = {
    "cause": "Does the change fix the cause of the problem, or meet the stated intent in general, "
    "rather than hide a symptom or special-case the examples?",
    "readable": "Is the changed code easy to read and to maintain?",
    "verified": "Did the author verify the change, with tests that would fail without it or by running it?",
}


@dataclass(frozen=True)
class Weights(Section):
    """The scorecard's points, which add up to 100. A measured part with none is left off the card."""

    hidden: Annotated[int, Ge(0)] = 40
    """Points for passing every hidden case."""
    public: Annotated[int, Ge(0)] = 20
    """Points for passing every public test."""
    mutants: Annotated[int, Ge(0)] = 25
    """Points for catching every mutant."""
    opinion: Annotated[int, Ge(0), Le(MOST_FOR_OPINION)] = MOST_FOR_OPINION
    """Points for the model's best opinion."""

    def __post_init__(self) -> None:
        if (total := self.hidden + self.public + self.mutants + self.opinion) != 100:
            raise ValueError(f"`hidden`, `public`, `mutants` and `opinion` add up to {total}, and should make 100")


@dataclass(frozen=True)
class VerifierConfig(Section):
    """A model's opinion of the change, which never affects the verdict. Read from the base branch only."""

    url: str | None = None
    """An OpenAI-compatible endpoint, without `/chat/completions`. No default: without one, no model is asked."""
    model: str | None = None
    """The model to ask."""
    criteria: Annotated[dict[Annotated[str, MinLen(1), MaxLen(30)], str], MinLen(1), MaxLen(10)] = field(
        default_factory=_CRITERIA.copy
    )
    """Questions by name, each worded so that yes is good. They replace the defaults."""
    repeats: Annotated[int, Ge(1), Le(10)] = 3
    """How many times each question is asked."""
    diagnosis: bool = False
    """Also ask for a few sentences on what is weakest."""
    timeout: Annotated[float, Gt(0), Le(3600)] = 120
    """Seconds for all the questions together."""
    max_characters: Annotated[int, Ge(1000), Le(2_000_000)] = 60_000
    """The longest diff that is sent. A longer one gets no opinion. An agent's log is cut to half of this."""
    scorecard: bool = False
    """Weigh the signals into one figure out of 100. It works without a model too."""
    weights: Weights = field(default_factory=Weights)
    """The scorecard's points."""

    def __post_init__(self) -> None:
        if self.url is not None and (problem := url_problem(self.url)):
            raise ValueError(f"`url` {problem}")


def url_problem(url: str) -> str | None:
    try:
        address = urlsplit(url)
        address.port  # noqa: B018  (raises if it is no port)
    except ValueError:
        return "is not a URL"
    if address.scheme not in ("http", "https") or not address.hostname:
        return "should be an address such as https://models.example.com/v1"
    if "@" in address.netloc:
        return "must not hold credentials: put the key in HELDOUT_VERIFIER_KEY"
    if address.scheme == "http" and address.hostname not in LOOPBACK:
        return "must use https unless it is on this machine, or the code and the key would travel in the clear"
    return None
