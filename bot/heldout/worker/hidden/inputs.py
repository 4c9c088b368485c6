"""Generates the inputs of oracle cases, in a copy of the project that the code under test never enters."""

import json
import sys
from typing import Any

from ..replay import NotFound, Replay, request_for
from ..scenario import Action, Scenario, Step
from .start import Start, describe


def main() -> None:
    start = Start()
    from . import sequences  # noqa: F401  # only now is Hypothesis on the path, and not yet the project

    start.enter_project()
    while True:
        request = start.connection.receive()
        try:
            examples = [[_sent(step, start.plan["first"][0]) for step in each] for each in _examples(request)]
        except BaseException as error:
            start.connection.send(detail=describe(error.__cause__ or error if isinstance(error, NotFound) else error))
        else:
            start.connection.send(examples=list({json.dumps(data): data for data in examples}.values()))


def _examples(request: dict[str, Any]) -> list[Scenario]:
    """Scenarios for the code under test, from what its reference takes."""
    from . import generate, sequences

    reference, target = Replay().find(request["reference"]), request["call"]
    strategy = request["strategy"] and generate.arguments_from_strategy(Replay().find(request["strategy"]))
    if request["methods"]:
        made = sequences.Sequences(reference, target, request["methods"], request["clock"], request["seed"])
        return list(made.examples(strategy, request["count"], request["length"]))
    if strategy is None:
        strategy = generate.arguments_from_hints(reference)
    drawn: list[generate.Arguments] = []
    generate.sample(strategy, request["count"], request["seed"], drawn.append)
    return [(Step(Action.CALL, target, list(args), kwargs),) for args, kwargs in drawn]


def _sent(step: Step, cases: str) -> dict[str, Any]:
    request = request_for(step)
    return {**request, "input": _without_hidden_modules(request["input"], cases), "name": step.name}


def _without_hidden_modules(data: Any, cases: str) -> Any:
    """Drop the module from classes that the reference defines, so that each is sought beside the called function."""
    if not isinstance(data, list):
        return data
    kind, body = data
    if kind in ("record", "member"):
        module, _, name = body[0].partition(":")
        hidden = (getattr(sys.modules.get(module), "__file__", None) or "").startswith(cases)
        type_name = f":{name}" if hidden else body[0]
        if kind == "member":
            return [kind, [type_name, *body[1:]]]
        return [kind, [type_name, {key: _without_hidden_modules(item, cases) for key, item in body[1].items()}]]
    if kind == "dict":
        return [kind, [[_without_hidden_modules(part, cases) for part in pair] for pair in body]]
    return [kind, [_without_hidden_modules(item, cases) for item in body]] if isinstance(body, list) else data
