"""Inputs for a function, from its type hints or from a strategy.

Unlike the other workers, this one needs Hypothesis, so it runs on heldout's own interpreter.
"""

import functools
import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import hypothesis
from hypothesis import strategies

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class NoHint(TypeError):
    pass


@dataclass(frozen=True)
class HintedParameter:
    name: str
    hint: Any
    by_name: bool


def parameters_of(
    function: Callable[..., Any], hints: dict[str, Any], given: str | None = None
) -> list[HintedParameter]:
    """The parameters to pass, by position if possible: two implementations may name them differently.

    The one that is `given` needs no hint.
    """
    found, by_name = [], False
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if name in hints or name == given:
            found.append(HintedParameter(name, hints.get(name), by_name or parameter.kind is parameter.KEYWORD_ONLY))
        elif parameter.default is parameter.empty:
            instead = "" if isinstance(function, functools.partial) else ", or name a strategy under `inputs`"
            raise NoHint(f"The parameter `{name}` has no type hint. Add one{instead}.")
        else:
            by_name = True
    return found


def arguments_for(
    parameters: list[HintedParameter], without: str | None = None
) -> strategies.SearchStrategy[Arguments]:
    """Draw arguments from the parameters' hints. Those after the one that is left out go by name."""
    positional, named, by_name = [], {}, False
    for parameter in parameters:
        if parameter.name == without:
            by_name = True
        elif by_name or parameter.by_name:
            named[parameter.name] = strategies.from_type(parameter.hint)
        else:
            positional.append(strategies.from_type(parameter.hint))
    return strategies.tuples(strategies.tuples(*positional), strategies.fixed_dictionaries(named))


def arguments_from_hints(function: Callable[..., Any]) -> strategies.SearchStrategy[Arguments]:
    return arguments_for(parameters_of(function, typing.get_type_hints(function, include_extras=True)))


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
