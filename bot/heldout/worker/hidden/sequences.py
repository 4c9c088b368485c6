"""Scenarios that build an object and call its methods in random order, as time passes. It needs Hypothesis."""

import datetime
import functools
import inspect
import random
import typing
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hypothesis import strategies

from ..scenario import SUBJECT, Action, Scenario, Step
from ..values import Ref
from .generate import Arguments, HintedParameter, arguments_for, parameters_of, sample

_VALUES_A_HINT = 100
# An example takes most arguments from a few values, or a cache would never be asked for a key that it holds.
_FAVOURITES, _FROM_FAVOURITES = (1, 2, 3, 5, 8), 0.85
_WEIGHTS = (1, 1, 3, 8)  # of each method in one example: a limit is reached only by many calls of one kind
_WAITING = (0.1, 0.25, 0.5)  # the chance that time passes before a call
_START, _TICK = 1000.0, 0.125  # all times are whole ticks, which floats add without rounding
_CLOCK = "clock"


@dataclass(frozen=True)
class _Method:
    name: str
    parameters: list[HintedParameter] | None  # None: an attribute


class Sequences:
    """`clock` is a parameter of the methods that takes the time, one of the class that takes a function which gives
    it, or the dotted name of such a function."""

    def __init__(self, kind: Any, target: str, methods: list[str], clock: str | None, seed: int) -> None:
        if not issubclass(type(kind), type):
            raise TypeError("With `methods`, `oracle` must name a class.")
        self._kind, self._target, self._clock, self._seed = kind, target, clock, seed
        self._methods = [_Method(name, _method_parameters(kind, name, clock)) for name in methods]
        self._time_is_given = any(each.name == clock for method in self._methods for each in method.parameters or ())
        self._is_built_with_clock = bool(clock) and clock in inspect.signature(kind).parameters
        if clock and "." not in clock and not (self._time_is_given or self._is_built_with_clock):
            raise TypeError(f"`clock`: neither the reference's constructor nor its methods take `{clock}`.")
        self._random = random.Random(seed)
        self._values: dict[str, list[Any]] = {}

    def examples(self, strategy: Any, count: int, length: int) -> Iterator[Scenario]:
        """`strategy` gives the constructor's arguments. If None, they come from its type hints."""
        if strategy is None:
            parameters = parameters_of(self._kind, _hints(self._kind.__init__), given=self._clock)
            strategy = arguments_for(parameters, without=self._clock)
        built: list[Arguments] = []
        sample(strategy, count, self._seed, built.append)
        for number in range(count):
            args, kwargs = built[number % len(built)]
            yield (*self._opening(list(args), kwargs), *self._calls(_pauses([*args, *kwargs.values()]), length))

    def _opening(self, args: list[Any], kwargs: dict[str, Any]) -> Iterator[Step]:
        clock, stopped = self._clock, {"return_value": _START}
        if clock and "." in clock:
            yield Step(Action.CALL, "unittest.mock:patch", [clock], stopped, enter=True, name=_CLOCK)
        elif clock and not self._time_is_given:
            yield Step(Action.CALL, "unittest.mock:Mock", [], stopped, name=_CLOCK)
            kwargs = {**kwargs, clock: Ref(_CLOCK)}
        elif clock and self._is_built_with_clock:
            kwargs = {**kwargs, clock: _as_time(_START, _hints(self._kind.__init__).get(clock))}
        yield Step(Action.CALL, self._target, args, kwargs, name=SUBJECT)

    def _calls(self, pauses: list[float], length: int) -> Iterator[Step]:
        chance, now = self._random, _START
        waiting = chance.choice(_WAITING) if self._clock else 0
        favourites: dict[str, list[Any]] = {}
        for method in chance.choices(self._methods, chance.choices(_WEIGHTS, k=len(self._methods)), k=length):
            if chance.random() < waiting:
                now += chance.choice(pauses)
                if not self._time_is_given:
                    yield Step(Action.SET, f"{_CLOCK}.return_value", [now])
            given = [(each, self._argument(each, now, favourites)) for each in method.parameters or ()]
            args = [value for each, value in given if not each.by_name]
            kwargs = {each.name: value for each, value in given if each.by_name}
            yield Step(
                Action.GET if method.parameters is None else Action.CALL, f"{SUBJECT}.{method.name}", args, kwargs
            )

    def _argument(self, parameter: HintedParameter, now: float, favourites: dict[str, list[Any]]) -> Any:
        if parameter.name == self._clock:
            return _as_time(now, parameter.hint)
        chance, hint = self._random, repr(parameter.hint)
        if hint not in self._values:
            sample(
                strategies.from_type(parameter.hint),
                _VALUES_A_HINT,
                self._seed,
                self._values.setdefault(hint, []).append,
            )
        if hint not in favourites:
            favourites[hint] = chance.choices(self._values[hint], k=chance.choice(_FAVOURITES))
        return chance.choice(favourites[hint] if chance.random() < _FROM_FAVOURITES else self._values[hint])


def _hints(function: Any) -> dict[str, Any]:
    return typing.get_type_hints(function, include_extras=True)


def _method_parameters(kind: type, name: str, clock: str | None) -> list[HintedParameter] | None:
    method = getattr(kind, name, None)
    if not callable(method):
        return None
    takes_self = not isinstance(inspect.getattr_static(kind, name), (staticmethod, classmethod))
    return parameters_of(functools.partial(method, None) if takes_self else method, _hints(method), given=clock)


def _pauses(arguments: list[Any]) -> list[float]:
    """How long to wait. Any number that the object was built with may be a window or a rate, so try its edges."""
    numbers = [each.total_seconds() if isinstance(each, datetime.timedelta) else each for each in arguments]
    spans = [number for number in numbers if type(number) in (int, float) and 1e-9 < number < 1e9]
    pauses = [1.0, *(each for span in spans for each in (span, span, span / 2, span - _TICK, 1 / span))]
    return [max(1, round(pause / _TICK)) * _TICK for pause in pauses]


def _as_time(seconds: float, hint: Any) -> Any:
    if hint is datetime.datetime:
        return datetime.datetime(2030, 1, 1, tzinfo=datetime.timezone.utc) + datetime.timedelta(seconds=seconds)
    return int(seconds) if hint is int else seconds
