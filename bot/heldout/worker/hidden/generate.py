"""Inputs for a function, from its type hints or from a strategy.

Unlike the other workers, this one needs Hypothesis, so it runs on heldout's own interpreter.
"""

import inspect
import typing
from collections.abc import Callable
from typing import Any

import hypothesis
from hypothesis import strategies

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class NoHint(TypeError):
    pass


def arguments_from_hints(function: Callable[..., Any]) -> strategies.SearchStrategy[Arguments]:
    """Draw arguments from type hints, by position if possible: two implementations may name parameters differently."""
    hints = typing.get_type_hints(function, include_extras=True)
    positional, named, by_name = [], {}, False
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if name not in hints:
            if parameter.default is parameter.empty:
                raise NoHint(f"The parameter `{name}` has no type hint. Add one, or name a strategy under `inputs`.")
            by_name = True
        elif by_name or parameter.kind is parameter.KEYWORD_ONLY:
            named[name] = strategies.from_type(hints[name])
        else:
            positional.append(strategies.from_type(hints[name]))
    return strategies.tuples(strategies.tuples(*positional), strategies.fixed_dictionaries(named))


def arguments_from_strategy(strategy: Any) -> strategies.SearchStrategy[Arguments]:
    """Draw arguments from a strategy, or from a function that gives one.

    A tuple is the positional arguments, and any other value the only one.
    """
    if not isinstance(strategy, strategies.SearchStrategy) and callable(strategy):
        strategy = strategy()
    if not isinstance(strategy, strategies.SearchStrategy):
        raise TypeError("`inputs` does not name a Hypothesis strategy.")
    return strategy.map(lambda value: (value if type(value) is tuple else (value,), {}))


def sample(strategy: strategies.SearchStrategy[Any], count: int, seed: int, keep: Callable[[Any], None]) -> None:
    """Hand `keep` up to `count` values: the same ones for the same seed and the same release of Hypothesis."""

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def draw(value: Any) -> None:
        keep(value)

    draw()
