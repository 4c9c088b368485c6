"""A request of a test, watched, and the others that are sent in its place."""

import contextlib
import re
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from .callers import Callers, Client, Requester
from .plain import plain
from .requests import Request
from .watch import BoundaryWatch, Data

_READS = re.compile(r"(?i)\s*(select|savepoint|release|rollback|begin|commit|pragma|show)\b")


def exchange(watch: BoundaryWatch, client_of: Callable[[], Client], go: Callable[[], Any]) -> Any:
    """`go` sends the test's own request, and gives what the test is to get."""
    if not (each := _Exchange.begin(watch, client_of)):
        return go()
    for variation in watch.waiting_at(each.crossing):
        with each.varied(variation) as (crossing, requests):
            for request, caller in requests:
                response = each.client.send(request, caller)
            crossing["answer"] = each.client.read(response)
    with watch.during(each.crossing) as crossing:
        crossing["answer"] = each.client.read(response := go())
    return response


async def exchange_later(
    watch: BoundaryWatch, client_of: Callable[[], Client], go: Callable[[], Awaitable[Any]]
) -> Any:
    if not (each := _Exchange.begin(watch, client_of)):
        return await go()
    for variation in watch.waiting_at(each.crossing):
        with each.varied(variation) as (crossing, requests):
            for request, caller in requests:
                response = await each.client.send(request, caller)
            crossing["answer"] = each.client.read(response)
    with watch.during(each.crossing) as crossing:
        crossing["answer"] = each.client.read(response := await go())
    return response


class _Exchange:
    def __init__(self, watch: BoundaryWatch, client: Client, crossing: Data) -> None:
        self._watch, self.client, self.crossing = watch, client, crossing
        callers, request = Callers(watch, client), client.request
        self._others = callers.others()
        crossing |= {
            "label": request.route,
            "path": request.path,
            "credential_fields": request.credential_fields,
            "who": callers.who(),
            "given": plain(request.given, only_json=True),
            "others": [{"words": words, **each.source} for words, each in self._others.items()],
            "json_source": client.json_source,
            "signing_out": client.signing_out,
        }
        if watch.routes is not None:
            with contextlib.suppress(Exception):
                if id(client.application) not in watch.routes:
                    watch.routes[id(client.application)] = []
                    watch.routes[id(client.application)] += client.routes(watch.code.owns)
                crossing["route"] = client.route()

    @classmethod
    def begin(cls, watch: BoundaryWatch, client_of: Callable[[], Client]) -> "_Exchange | None":
        if crossing := watch.arrive("request", "request"):
            watch.enter({})  # looking for users runs code that is no part of the request
            with contextlib.suppress(Exception), contextlib.ExitStack() as stack:  # and must not fail the test
                stack.callback(watch.leave)
                return cls(watch, client_of(), crossing)
        return None

    @contextlib.contextmanager
    def varied(self, variation: Data) -> Iterator[tuple[Data, list[tuple[Request, Requester | None]]]]:
        """Gives the crossing, and the requests to send, of which the last counts. There may be none."""
        requests: list[tuple[Request, Requester | None]] = []
        request = self.client.request
        self._watch.enter({})
        with contextlib.suppress(Exception, SystemExit):
            if caller := self._others[variation["who"]] if "who" in variation else None:
                requests = [(request.sent_with(caller.credentials()), caller)]
            else:
                requests = [(request, None)] * 2 if variation.get("twice") else [(request.edited(variation), None)]
        with self._watch.instead(self.crossing, variation if requests else {"number": -1}) as crossing:
            yield crossing, requests
            status = crossing["answer"]["status"]
            is_harmless = request.method in ("GET", "HEAD", "OPTIONS") or (400 <= status < 500 and not requests[1:])
            crossing["is_clean"] = is_harmless and all(
                _READS.match(each["sql"]) for each in crossing.get("queries", ())
            )
