"""Django's test clients, and that of its REST framework."""

import contextlib
import copy
import functools
import importlib
import re
from collections.abc import Callable, Iterator
from http.cookies import SimpleCookie
from typing import Any

from ..callers import Client, Requester
from ..exchange import exchange, exchange_later
from ..requests import Request, answer_of, header_names
from ..watch import BoundaryWatch, Data

_MOST_USERS = 5


def install(watch: BoundaryWatch, django: Any) -> None:
    send, send_later = django.Client.request, django.AsyncClient.request

    def tapped(client: Any, **given: Any) -> Any:
        return exchange(watch, lambda: _Wsgi(django, send, client, given), lambda: send(client, **given))

    async def tapped_later(client: Any, **given: Any) -> Any:
        return await exchange_later(
            watch, lambda: _Asgi(django, send_later, client, given), lambda: send_later(client, **given)
        )

    django.Client.request, django.AsyncClient.request = tapped, tapped_later


def _cookie_of(client: Any) -> dict[str, str]:
    return {"cookie": "; ".join(f"{each.key}={each.coded_value}" for each in client.cookies.values() if each.value)}


def _template(pattern: str) -> str:
    simplified = importlib.import_module("django.contrib.admindocs.views").simplify_regex(pattern)
    return re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", simplified)


class _Django(Client):
    signing_out = ("CLIENT.logout()",)

    def __init__(self, django: Any, send: Any, client: Any, given: Data) -> None:
        self._django, self._send, self._client, self._given = django, send, client, given
        self._forced = getattr(client.handler, "_force_user", None)
        self.has_own_login = self._forced is not None

    def _body(self, key: str) -> bytes:
        """Reading uses it up, so the test's request gets another."""
        body = bytes(self._given[key].read()) if key in self._given else b""
        self._given[key] = self._django.FakePayload(body)
        return body

    def _twin(self, caller: Requester | None) -> Any:
        twin = copy.copy(self._client)
        twin.cookies, twin.defaults, twin.handler = SimpleCookie(), {}, copy.copy(twin.handler)
        if caller and hasattr(twin.handler, "_force_user"):
            twin.handler._force_user, twin.handler._force_token = caller.user, None
        return twin

    def read(self, response: Any) -> Data:
        return answer_of(response.status_code, response.items(), None if response.streaming else response.content)

    def headers_of(self, thing: Any) -> dict[str, str] | None:
        if not isinstance(thing, self._django.Client | self._django.AsyncClient) or thing is self._client:
            return None
        return header_names(thing.defaults | getattr(thing, "_credentials", {})) | _cookie_of(thing)

    @functools.cached_property
    def _users(self) -> list[Any]:
        """None where a query is not allowed, as in a test with no database. They stay out of a test's count of them."""
        with contextlib.suppress(Exception):
            connection = importlib.import_module("django.db").connection
            if connection.connection is not None and not (connection.needs_rollback or connection.queries_logged):
                model = importlib.import_module("django.contrib.auth").get_user_model()
                with importlib.import_module("django.db.transaction").atomic():
                    return list(model._default_manager.order_by("pk")[:_MOST_USERS])
        return []

    @functools.cached_property
    def _own(self) -> Any:
        has_session = (
            self._users and importlib.import_module("django.conf").settings.SESSION_COOKIE_NAME in self._client.cookies
        )
        key = self._client.session.get("_auth_user_id") if has_session else None
        return self._forced or next((user for user in self._users if str(user.pk) == key), None)

    def routes(self, is_own: Callable[[Any], bool]) -> Iterator[str]:
        def below(resolver: Any, prefix: str) -> Iterator[str]:
            for each in resolver.url_patterns:
                path = prefix + str(each.pattern).lstrip("^")
                if hasattr(each, "url_patterns"):
                    yield from below(each, path) if each.app_name != "admin" else ()
                elif is_own(getattr(each.callback, "cls", each.callback)):
                    yield _template(path)

        return below(importlib.import_module("django.urls").get_resolver(), "")

    def route(self) -> str:
        return _template(importlib.import_module("django.urls").resolve(self.request.path).route)

    def name_of_user(self) -> str | None:
        return self._own and str(self._own.get_username())

    def users(self) -> Iterator[Requester]:
        is_forcible = hasattr(self._client.handler, "_force_user") and (self._forced or not self._own)
        for number, user in enumerate(self._users):
            if user != self._own and getattr(user, "is_active", True):
                first = (
                    "from django.contrib.auth import get_user_model",
                    f"user = get_user_model().objects.order_by('pk')[{number}]",
                    f"CLIENT.force_{'authenticate' if is_forcible else 'login'}(user)",
                )
                source = {"first": first, "name": str(user.get_username())}
                credentials = dict if is_forcible else functools.partial(self._signed_in, user)
                yield Requester(f"as user {number + 1}", credentials, source, user if is_forcible else None)

    def _signed_in(self, user: Any) -> dict[str, str]:
        other = self._django.Client()
        other.force_login(user)
        return _cookie_of(other)


class _Wsgi(_Django):
    def __init__(self, django: Any, send: Any, client: Any, given: Data) -> None:
        super().__init__(django, send, client, given)
        self._environ = client._base_environ(**given)
        self.request = Request.from_wsgi(self._environ, self._body("wsgi.input"))

    def send(self, request: Request, caller: Requester | None) -> Any:
        return self._send(
            self._twin(caller), **request.into_wsgi(self._environ, self._django.FakePayload(request.body))
        )


class _Asgi(_Django):
    def __init__(self, django: Any, send: Any, client: Any, given: Data) -> None:
        super().__init__(django, send, client, given)
        self._scope = scope = client._base_scope(**given | {"headers": list(given.get("headers", ()))})
        headers = header_names({name.decode(): value.decode("latin-1") for name, value in scope["headers"]})
        query = scope["query_string"].decode() if isinstance(scope["query_string"], bytes) else scope["query_string"]
        self.request = Request(scope["method"], scope["path"], query, headers, self._body("_body_file"))

    def send(self, request: Request, caller: Requester | None) -> Any:
        twin, headers = self._twin(caller), request.sized_headers
        twin.cookies.load(headers.pop("cookie", ""))
        scope = {
            "headers": [(name.encode(), value.encode("latin-1")) for name, value in headers.items()],
            "path": request.path,
            "query_string": request.query,
            "_body_file": self._django.FakePayload(request.body),
        }
        return self._send(twin, **self._scope | scope)
