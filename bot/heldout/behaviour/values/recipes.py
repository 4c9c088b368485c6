"""A Hypothesis strategy as data, so that the one that tries a property and the one written in a test are the same."""

from dataclasses import dataclass, field
from typing import Any

from hypothesis import strategies

from heldout.spelling import Names, argument
from heldout.worker.values import Record


@dataclass(frozen=True)
class Recipe:
    function: str  # of hypothesis.strategies
    positional: tuple[Any, ...] = ()  # values, or other recipes
    named: dict[str, Any] = field(default_factory=dict)
    then: Any = None  # a builtin that each value is put through
    builds: str | None = None  # the project's class, which only the sandbox may call

    def strategy(self) -> strategies.SearchStrategy[Any]:
        named = {name: _built(value) for name, value in self.named.items()}
        if kind := self.builds:
            fields = strategies.fixed_dictionaries(named)
            return fields.map(lambda got: Record(kind, {name: got[name] for name in named}))
        function = getattr(strategies, self.function)
        made: strategies.SearchStrategy[Any] = function(*map(_built, self.positional), **named)
        return made.map(self.then) if self.then else made

    def source(self, names: Names) -> str:
        def text(value: Any) -> str:
            return value.source(names) if isinstance(value, Recipe) else names.spell(value)

        words = [names.refer(self.builds)] if self.builds else list(map(text, self.positional))
        words += [argument(name, text(value)) for name, value in self.named.items()]
        return f"st.{self.function}({', '.join(words)})" + (f".map({self.then.__name__})" if self.then else "")


def _built(value: Any) -> Any:
    return value.strategy() if isinstance(value, Recipe) else value


def one_of(*recipes: Recipe) -> Recipe:
    return recipes[0] if len(recipes) == 1 else Recipe("one_of", recipes)


def sampled(values: list[Any]) -> Recipe:
    return Recipe("sampled_from", (values,)) if len(values) > 1 else Recipe("just", (values[0],))
