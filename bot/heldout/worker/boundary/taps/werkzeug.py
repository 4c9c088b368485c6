"""Werkzeug's test client, which is Flask's."""

import functools
import io
import re
import sys
from collections.abc import Callable, Iterator
from http.cookies import SimpleCookie
from typing import Any

from ..callers import Client, Requester
from ..exchange import exchange
from ..requests import Request, answer_of
from ..watch import BoundaryWatch, Data

_USER_IN_SESSION = re.compile(r"_?(user|account)_?id|uid")
_LIKELY_IDS = (1, 2, 3)


def install(watch: BoundaryWatch, werkzeug: Any) -> None:
    run = werkzeug.Client.run_wsgi_app

    def tapped(client: Any, environ: Data, buffered: bool = False) -> Any:
        return exchange(
            watch, lambda: _Werkzeug(werkzeug, client, environ), lambda: _whole(run(client, environ, buffered))
        )

    werkzeug.Client.run_wsgi_app = tapped


def _whole(response: Any) -> Any:
    """With its body read, unless that is a stream."""
    chunks, status, headers = response
    if "content-length" not in headers:
        return response
    body = list(chunks)
    getattr(chunks, "close", list)()
    return body, status, headers


def _with_cookies(client: Any, environ: Data) -> Data:
    environ = dict(environ)
    if hasattr(client, "_add_cookies_to_wsgi"):
        client._add_cookies_to_wsgi(environ)
    elif client.cookie_jar is not None:  # before Werkzeug 2.3
        client.cookie_jar.inject_wsgi(environ)
    return environ


class _Werkzeug(Client):
    json_source = "get_json()"
    signing_out = ("CLIENT = CLIENT.application.test_client()",)

    def __init__(self, werkzeug: Any, client: Any, environ: Data) -> None:
        self._werkzeug, self._client, self.application = werkzeug, client, client.application
        body = environ["wsgi.input"].read()
        environ["wsgi.input"] = io.BytesIO(body)
        self._environ = {name: each for name, each in _with_cookies(client, environ).items() if "werkzeug" not in name}
        self.request = Request.from_wsgi(self._environ, body)

    def send(self, request: Request, caller: Requester | None) -> Any:
        environ = request.into_wsgi(self._environ, io.BytesIO(request.body))
        flask = sys.modules.get("flask")
        # Where a test holds the application's context open, its requests share `g`, and so the user that is kept there.
        shared = vars(flask.g._get_current_object()) if flask and flask.has_app_context() else {}
        kept = {name: shared.pop(name) for name in list(shared) if "user" in name}
        try:
            return _whole(self._werkzeug.run_wsgi_app(self._client.application, environ))
        finally:
            for name in [name for name in shared if "user" in name]:
                del shared[name]
            shared.update(kept)

    def read(self, response: Any) -> Data:
        chunks, status, headers = response
        return answer_of(int(status[:3]), headers.items(), b"".join(chunks) if type(chunks) is list else None)

    def headers_of(self, thing: Any) -> dict[str, str] | None:
        if not isinstance(thing, self._werkzeug.Client) or thing is self._client:
            return None
        bare = {
            name: value for name, value in self._environ.items() if name not in ("HTTP_COOKIE", "HTTP_AUTHORIZATION")
        }
        return Request.from_wsgi(_with_cookies(thing, bare | getattr(thing, "environ_base", {})), b"").headers

    def routes(self, is_own: Callable[[Any], bool]) -> Iterator[str]:
        for rule in self.application.url_map.iter_rules():
            if is_own(self.application.view_functions.get(rule.endpoint)):
                path = re.sub(r"<(?:[^<>]*:)?(\w+)>", r"{\1}", rule.rule)
                yield from (f"{method} {path}" for method in rule.methods - {"HEAD", "OPTIONS"})

    def users(self) -> Iterator[Requester]:
        """Where Flask's signed cookie names the user by a number, the same cookie with other numbers."""
        app, cookies = self._client.application, SimpleCookie(self.request.headers.get("cookie", ""))
        make_signer = getattr(getattr(app, "session_interface", None), "get_signing_serializer", None)
        if not (make_signer and (name := app.config["SESSION_COOKIE_NAME"]) in cookies):
            return
        signer = make_signer(app)
        session = signer.loads_unsafe(cookies[name].value)[1] or {}

        def cookie(change: Data) -> dict[str, str]:
            return {"cookie": f"{name}={signer.dumps(session | change)}"}

        for key, own in session.items():
            is_number = _USER_IN_SESSION.fullmatch(key) and str(own).isdigit()
            for other in (type(own)(each) for each in _LIKELY_IDS if is_number and each != int(own)):
                first = (f"with CLIENT.session_transaction() as session: session[{key!r}] = {other!r}",)
                yield Requester(
                    f"as user {other}", functools.partial(cookie, {key: other}), {"first": first, "stays_in": True}
                )
