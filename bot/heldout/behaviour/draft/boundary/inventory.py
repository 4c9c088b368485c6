"""The requests and commands that the public tests make, by the route or command that each is for."""

import re
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

from heldout.behaviour.boundary.cases import WatchedCall
from heldout.behaviour.boundary.session import SuiteReply, WatchedSuite, Watching
from heldout.behaviour.boundary.traces import Boundary, Crossing, read_traces
from heldout.behaviour.draft.boundary.product import Product
from heldout.behaviour.reading import Sources
from heldout.deadline import Deadline
from heldout.errors import MeasureError
from heldout.project.layout import is_test_code

_SIGNS = re.compile(r"(?i)client|\binvoke\(|subprocess|\bmain\(")
_NAME = re.compile(r"[\w.-]{1,100}")
_LONGEST_ROUTE = 150


@dataclass(frozen=True)
class Reached:
    calls: dict[str, list[WatchedCall]]  # by route or command
    untested: list[str]  # routes of the application that no test was seen to reach
    plugins: list[str]  # of pytest, that those tests use
    django_settings: str | None
    is_whole: bool  # there was time for every test

    def is_ordered(self, route: str) -> bool:
        """Whether the order of a list in its answer is more than a database's whim."""
        queries = [query for call in self.calls.get(route, ()) for query in call.original.queries]
        return not queries or any(query.sql for query in queries)


def may_have_boundaries(sources: Sources) -> bool:
    """Going by the tests' text, which saves a library a run of its suite."""
    tests = (path for path, _ in sources.project.files() if path.endswith(".py") and is_test_code(path))
    return any(_SIGNS.search(content.decode(errors="replace")) for _, content in sources.contents(tests))


def reach(product: Product, pytest_args: Sequence[str], workers: int, until: Deadline, deadline: Deadline) -> Reached:
    watching = Watching(product.sources, (), (), False, {}, pytest_args, deadline)

    def run(part: int) -> SuiteReply:
        with WatchedSuite(watching, {}) as suite:
            return suite.ask({"do": "inventory", "part": part, "parts": workers}, until)

    with ThreadPoolExecutor(workers) as threads:
        answers = [reply.answer for reply in threads.map(run, range(workers))]
    if not any(answer.get("tests") for answer in answers):
        until.need_time()
        raise MeasureError("pytest ran no test, so there are no calls to start from. Check `heldout doctor`.")
    routes = sorted({route for answer in answers for route in _texts(answer.get("routes"))})
    calls: dict[str, list[WatchedCall]] = defaultdict(list)
    for trace in (trace for answer in answers for trace in read_traces(answer.get("traces"))):
        for crossing in trace.crossings:
            if name := _route_of(crossing, routes) if crossing.path else _command_of(crossing, product):
                calls[name].append(WatchedCall(trace, crossing))
    asked = {*calls, *(name.partition(" ")[2] for name in calls)}
    settings = [each for answer in answers for each in _texts([answer.get("django")]) if _NAME.fullmatch(each)]
    return Reached(
        dict(sorted(calls.items(), key=lambda each: (each[0].rpartition(" /")[2], each[0]))),
        [route for route in routes if route not in asked],
        sorted({name for answer in answers for name in _texts(answer.get("plugins")) if _NAME.fullmatch(name)}),
        next(iter(settings), None),
        all(answer.get("whole") is True for answer in answers),
    )


def _texts(given: Any) -> list[str]:
    return [each for each in given if type(each) is str and len(each) < _LONGEST_ROUTE] if type(given) is list else []


@cache
def _pattern(route: str) -> re.Pattern[str]:
    parts = ("[^/]+" if at % 2 else re.escape(part) for at, part in enumerate(re.split(r"({[^{}]*})", route)))
    return re.compile(r"\w+ " * route.startswith("/") + "".join(parts))


def _route_of(crossing: Crossing, routes: list[str]) -> str | None:
    """None for a request that goes to no route."""
    method = crossing.label.partition(" ")[0]
    fitting = [route for route in routes if _pattern(route).fullmatch(f"{method} {crossing.path}")]
    fitting = [crossing.route] if crossing.route in routes else fitting
    if not fitting:
        return crossing.label if crossing.answer and crossing.answer.status not in (404, 405) else None
    route = min(fitting, key=lambda each: (each.count("{"), -len(each)))
    return f"{method} {route}" if route.startswith("/") else route


def _command_of(crossing: Crossing, product: Product) -> str | None:
    """The program with its subcommand. None for a program that is not the project's."""
    program, *words = crossing.label.split(" ")
    if crossing.kind is Boundary.PROCESS:
        if program.startswith("python"):
            program, *words = [word for word in words if not word.startswith("-")] or [""]
        program = program.rpartition("/")[2].removesuffix(".py")
        if not product.is_program(program):
            return None
    elif crossing.kind is Boundary.CALL:
        words = next(iter(crossing.given.get("arguments", {}).values()), [])
        if not isinstance(words, list):
            return None
    else:
        words = crossing.given.get("words", [])
    first = next((word for word in map(str, words) if not word.startswith("-")), "")
    return f"{program} {first}" if _NAME.fullmatch(first) and product.has_word(first) else program
