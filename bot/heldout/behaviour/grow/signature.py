"""A function as a property writes it: with a variable for each parameter."""

from collections.abc import Mapping
from dataclasses import dataclass

from heldout.behaviour.listing import Listing
from heldout.behaviour.subjects import Passing, Subject, SubjectCall


@dataclass(frozen=True)
class Signature:
    subject: Subject
    names: Listing  # of the file that the tests go to

    def __post_init__(self) -> None:
        self.names.refer(self.subject.owner)  # before any variable is named, so that none hides it

    def variable(self, parameter: str) -> str:
        return self.names.variable(parameter)

    def call_text(self, texts: Mapping[str, str]) -> str:
        """The source of a call, given in `texts` the source of each argument that is passed."""
        words = []
        for each, by_position in self.subject.laid_out(texts):
            text = texts.get(each.name) or self.names.spell(each.default[0])
            star = {Passing.VAR_POSITIONAL: "*", Passing.VAR_KEYWORD: "**"}.get(each.passing)
            words.append(f"{star or ''}{text}" if star or by_position else f"{each.name}={text}")
        return f"{self.names.refer(self.subject.key)}({', '.join(words)})"

    def setup(self, call: SubjectCall) -> str:
        """Statements that give every parameter's variable its value in a call."""
        values = self.subject.defaults | dict(call.arguments)
        return "\n".join(f"{self.variable(name)} = {self.names.spell(value)}" for name, value in values.items())
