"""httpx's clients where they call an application in this process, as Starlette's and FastAPI's test client does."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

from ..callers import Client, Requester
from ..exchange import exchange, exchange_later
from ..requests import Request, answer_of, header_names
from ..watch import BoundaryWatch, Data

_IN_PROCESS = re.compile(r"TestClientTransport|[AW]SGI\w*Transport")
_STANDS_FOR_A_LOGIN = re.compile(r"(?i)user|auth|token|admin|api_?key")


def install(watch: BoundaryWatch, httpx: Any) -> None:
    send, send_later = httpx.Client.send, httpx.AsyncClient.send

    def tapped(client: Any, request: Any, **options: Any) -> Any:
        if not _application(client, request):
            return send(client, request, **options)
        return exchange(watch, lambda: _Sync(send, client, request, options), lambda: send(client, request, **options))

    async def tapped_later(client: Any, request: Any, **options: Any) -> Any:
        if not _application(client, request):
            return await send_later(client, request, **options)
        return await exchange_later(
            watch, lambda: _Async(send_later, client, request, options), lambda: send_later(client, request, **options)
        )

    httpx.Client.send, httpx.AsyncClient.send = tapped, tapped_later


def _application(client: Any, request: Any) -> Any:
    transport = client._transport_for_url(request.url)
    return _IN_PROCESS.search(type(transport).__name__) and getattr(transport, "app", None)


class _Sync(Client):
    signing_out = ("CLIENT.cookies.clear()", "CLIENT.headers.pop('authorization', None)")

    def __init__(self, send: Any, client: Any, request: Any, options: Data) -> None:
        self._send, self._client, self._original, self._options = send, client, request, options
        body = b"".join(request.stream) if "multipart" in request.headers.get("content-type", "") else request.content
        url = request.url
        self.request = Request(request.method, url.path, url.query.decode(), header_names(request.headers), body)
        self.application = _application(client, request)
        self._overrides = getattr(self.application, "dependency_overrides", {})
        self._logins = [each for each in self._overrides if _STANDS_FOR_A_LOGIN.search(getattr(each, "__name__", ""))]
        has_auth = client.auth or type(options.get("auth")).__name__ not in ("UseClientDefault", "NoneType")
        self.has_own_login = bool(has_auth or self._logins)

    def send(self, request: Request, caller: Requester | None) -> Any:
        with self._sending(request, caller) as (made, options):
            return self._send(self._client, made, **options)

    @contextlib.contextmanager
    def _sending(self, request: Request, caller: Requester | None) -> Iterator[tuple[Any, Data]]:
        url = self._original.url.copy_with(path=request.path, query=request.query.encode() or None)
        made = type(self._original)(request.method, url, headers=request.sized_headers, content=request.body)
        cookies, overrides = self._client._cookies, dict(self._overrides)
        self._client._cookies = type(cookies)()
        for login in self._logins if caller else ():
            del self._overrides[login]
        try:
            yield made, self._options | {"follow_redirects": False} | ({"auth": None} if caller else {})
        finally:
            self._client._cookies = cookies
            self._overrides.update(overrides)

    def read(self, response: Any) -> Data:
        first = next(iter(response.history), response)
        return answer_of(first.status_code, first.headers.items(), getattr(first, "_content", None))

    def routes(self, is_own: Callable[[Any], bool]) -> Iterator[str]:
        for route in self.application.routes:
            if is_own(getattr(route, "endpoint", None)):
                yield from (
                    f"{method} {route.path}" for method in getattr(route, "methods", None) or () if method != "HEAD"
                )
        for path, methods in self.application.openapi()["paths"].items():  # FastAPI's, with those of its routers
            yield from (f"{method.upper()} {path}" for method in methods)

    def headers_of(self, thing: Any) -> dict[str, str] | None:
        if not isinstance(thing, type(self._client)) or thing is self._client:
            return None
        return header_names(thing.build_request("GET", self._original.url).headers)


class _Async(_Sync):
    async def send(self, request: Request, caller: Requester | None) -> Any:
        with self._sending(request, caller) as (made, options):
            return await self._send(self._client, made, **options)
