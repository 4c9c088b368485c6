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
        with each.varied(variation) as (crossing, prepare):
            crossing["answer"] = each.client.read(each.client.send(*prepare()))
    with watch.during(each.crossing) as crossing:
        crossing["answer"] = each.client.read(response := go())
    return response


async def exchange_later(
    watch: BoundaryWatch, client_of: Callable[[], Client], go: Callable[[], Awaitable[Any]]
) -> Any:
    if not (each := _Exchange.begin(watch, client_of)):
        return await go()
    for variation in watch.waiting_at(each.crossing):
        with each.varied(variation) as (crossing, prepare):
            crossing["answer"] = each.client.read(await each.client.send(*prepare()))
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
            "who": callers.who(),
            "given": plain(request.given, only_json=True),
            "others": [{"words": words, **each.source} for words, each in self._others.items()],
            "json_source": client.json_source,
            "signing_out": client.signing_out,
        }

    @classmethod
    def begin(cls, watch: BoundaryWatch, client_of: Callable[[], Client]) -> "_Exchange | None":
        if crossing := watch.arrive("request", "request"):
            watch.enter({})  # looking for users runs code that is no part of the request
            with contextlib.suppress(Exception), contextlib.ExitStack() as stack:  # and must not fail the test
                stack.callback(watch.leave)
                return cls(watch, client_of(), crossing)
        return None

    @contextlib.contextmanager
    def varied(self, variation: Data) -> Iterator[tuple[Data, Callable[[], tuple[Request, Requester | None]]]]:
        """Gives the crossing, and what makes the request. One that cannot be made leaves no answer."""
        prepared: list[tuple[Request, Requester | None]] = []
        self._watch.enter({})
        with contextlib.suppress(Exception, SystemExit):
            caller, request = self._others[variation["who"]] if "who" in variation else None, self.client.request
            prepared.append((request.sent_with(caller.credentials()) if caller else request.edited(variation), caller))
        with self._watch.instead(self.crossing, variation if prepared else {"number": -1}) as crossing:
            yield crossing, prepared.pop
            status = crossing["answer"]["status"]
            is_harmless = self.client.request.method in ("GET", "HEAD", "OPTIONS") or 400 <= status < 500
            crossing["is_clean"] = is_harmless and all(
                _READS.match(each["sql"]) for each in crossing.get("queries", ())
            )
