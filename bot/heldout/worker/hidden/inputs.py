"""Generates the inputs of oracle cases, in a copy of the project that the code under test never enters."""

import json
import sys
from typing import Any

from ..values import encode
from .calls import find
from .start import Start, describe


def main() -> None:
    start = Start()
    from . import generate  # only now is Hypothesis on the path

    start.enter_project()
    while True:
        request = start.connection.receive()
        drawn: list[Any] = []
        try:
            if request["strategy"]:
                strategy = generate.arguments_from_strategy(find(request["strategy"]))
            else:
                strategy = generate.arguments_from_hints(find(request["reference"]))
            generate.sample(strategy, request["count"], request["seed"], drawn.append)
            inputs = [_without_hidden_modules(encode(arguments), start.plan["first"][0]) for arguments in drawn]
        except BaseException as error:
            start.connection.send(detail=describe(error))
        else:
            start.connection.send(inputs=list({json.dumps(data): data for data in inputs}.values()))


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
