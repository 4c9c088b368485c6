"""Who else could make a request: nobody, and each other user that the test has."""

import functools
import linecache
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from .requests import NOBODY, Request, credentials_in, header_names
from .watch import BoundaryWatch, Data

_FIXTURE = re.compile(r"\w*headers?|\w*(auth|user|admin|staff|logged|other|member)\w*client|client_(as|with)_\w+")
_TOKEN = re.compile(r"(?i).*(token|key|jwt)\w*(\W*)")
_MOST_HELD = 8


@dataclass(frozen=True)
class Requester:
    words: str  # such as "as bob"; they find it again in another run
    credentials: Callable[[], dict[str, str]]
    source: Data = field(default_factory=dict)  # for a test that does the same: `headers`, `client`, `fixture`, `first`
    user: Any = None  # for a client that is told its user outright


class Client:
    """One request of a test client. Each tap has a subclass."""

    request: Request
    application: Any = None
    json_source = "json()"
    signing_out: tuple[str, ...] = ()  # lines of a test, in which CLIENT stands for the client
    has_own_login = False  # that no header shows

    def send(self, request: Request, caller: Requester | None) -> Any:
        """Send another request to the same application, and leave the client as it was."""
        raise NotImplementedError

    def read(self, response: Any) -> Data:
        raise NotImplementedError

    def headers_of(self, thing: Any) -> dict[str, str] | None:
        """What another client of this kind would send. None if it is no such thing."""
        return None

    def users(self) -> Iterator[Requester]:
        """Those whom the framework can sign in."""
        return iter(())

    def name_of_user(self) -> str | None:
        return None

    def routes(self, is_own: Callable[[Any], bool]) -> Iterator[str]:
        """Such as "GET /items/{id}", or with no method for any. `is_own` says whether a view is the project's."""
        return iter(())

    def route(self) -> str:
        """This request's, where two may look alike."""
        return ""


class Callers:
    def __init__(self, watch: BoundaryWatch, client: Client) -> None:
        self._watch, self._client = watch, client
        self._own = credentials_in(client.request.headers)
        self._things = dict(self._things_of_the_test())
        watch.secrets.update(part for value in self._own.values() for part in _secret_parts(value))

    @property
    def is_anonymous(self) -> bool:
        request = self._client.request
        return request.sent_with({}) == request and not self._client.has_own_login

    def who(self) -> str:
        if self.is_anonymous:
            return NOBODY
        if name := self._client.name_of_user():
            return f"as {name}"
        same = (each.words for each in self._held() if "client" not in each.source and self._is_own(each))
        return next(same, "as the test's user")

    def others(self) -> dict[str, Requester]:
        held = {tuple(each.credentials().items()): each for each in reversed([*self._held()]) if not self._is_own(each)}
        nobody = [] if self.is_anonymous else [Requester(NOBODY, dict, {"is_nobody": True})]
        callers = [*nobody, *reversed(held.values()), *self._client.users(), *self._fixtures()]
        return {each.words: each for each in callers}

    def _is_own(self, caller: Requester) -> bool:
        return caller.user is None and caller.credentials().items() <= self._own.items()

    def _things_of_the_test(self) -> Iterator[tuple[str, Any]]:
        """Each by an expression that gives it in the test."""
        frames = self._watch.test_frames()
        named = {**getattr(self._watch.item, "funcargs", {}), **(frames[-1].f_locals if frames else {})}
        named |= {f"self.{name}": thing for name, thing in getattr(named.pop("self", None), "__dict__", {}).items()}
        constants = {name: thing for name, thing in frames[-1].f_globals.items() if name.isupper()} if frames else {}
        for name, thing in (named | constants | named).items():
            if not name.rpartition(".")[2].startswith(("_", "@")):
                yield name, thing
                if type(thing) in (dict, list, tuple) and len(thing) <= _MOST_HELD:
                    keys = thing if type(thing) is dict else range(len(thing))
                    yield from ((f"{name}[{key!r}]", thing[key]) for key in keys if type(key) in (str, int))

    def _held(self) -> Iterator[Requester]:
        for name, thing in self._things.items():
            yield from self._as_caller(name, thing)
        variables = {
            id(thing): name for frame in self._watch.test_frames()[-1:] for name, thing in frame.f_locals.items()
        }
        for name, made in self._watch.made_by_helpers.items():
            source = {"headers": variables[id(made)]} if id(made) in variables else {}
            yield from (replace(each, source=source) for each in self._as_caller(name, made))
        for header, value in self._own.items():
            if header != "cookie":
                token = value.rpartition(" ")[2]
                for name, other in self._tokens_like(token):
                    credentials = self._own | {header: value.removesuffix(token) + other}
                    headers = f"{{{header!r}: {value.removesuffix(token)!r} + {name}}}"
                    yield Requester(f"as {name}", credentials.copy, {"headers": headers})

    def _as_caller(self, name: str, thing: Any) -> Iterator[Requester]:
        is_headers = type(thing) is dict and any(str(key).lower() in _headers_for(self._own) for key in thing)
        headers = header_names(thing) if is_headers else self._client.headers_of(thing)
        user = getattr(getattr(thing, "handler", None), "_force_user", None) if headers is not None else None
        if (credentials := credentials_in(headers or {})) or user:
            yield Requester(f"as {name}", credentials.copy, {"headers" if is_headers else "client": name}, user)

    def _tokens_like(self, token: str) -> Iterator[tuple[str, str]]:
        """Variables that are named like tokens, and the attribute that holds this one in other objects of its class."""
        things = self._things.items()
        yield from ((name, thing) for name, thing in things if type(thing) is str and _TOKEN.fullmatch(name) and thing)
        fields = {name: _fields_of(thing) for name, thing in things}
        for holder, own in fields.items():
            for attribute in (each for each, value in own.items() if value == token):
                alike = (name for name, thing in things if type(thing) is type(self._things[holder]))
                yield from (
                    (f"{name}.{attribute}", fields[name][attribute]) for name in alike if attribute in fields[name]
                )

    def _fixtures(self) -> Iterator[Requester]:
        """Those that the test could have asked for. Each is only set up when its turn comes."""
        item: Any = self._watch.item
        modules = [*item.config.pluginmanager.get_plugins(), getattr(item, "module", None)]
        own = [vars(each) for each in modules if self._watch.is_test_code(getattr(each, "__file__", None) or "")]
        sent = _sent_as_headers(getattr(modules[-1], "__file__", ""))
        fixtures = {name for each in own for name in each if _is_fixture(each[name])}
        names = {name for name in fixtures if name in sent or _FIXTURE.fullmatch(name)}

        def credentials(name: str) -> dict[str, str]:
            return next(self._as_caller(name, item._request.getfixturevalue(name))).credentials()

        for name in sorted(names - self._things.keys()):
            source = {"fixture": name, "headers" if "header" in name or name in sent else "client": name}
            yield Requester(f"as {name}", functools.partial(credentials, name), source)


@functools.cache
def _sent_as_headers(file: str) -> frozenset[str]:
    return frozenset(re.findall(r"\bheaders=(\w+)\s*[,)]", "".join(linecache.getlines(file))))


def _is_fixture(thing: Any) -> bool:
    return "Fixture" in type(thing).__name__ or hasattr(thing, "_pytestfixturefunction")  # before pytest 8.4


def _headers_for(credentials: dict[str, str]) -> set[str]:
    """The keys that make a dict one of headers, and not a body with a `token` or a `user` in it."""
    names = {"authorization", "cookie", "x-api-key", *credentials}
    return names | {f"http_{name.replace('-', '_')}" for name in names}


def _fields_of(thing: Any) -> dict[str, str]:
    is_model = any(hasattr(type(thing), mark) for mark in ("_meta", "_sa_class_manager", "__dataclass_fields__"))
    return (
        {name: each for name, each in getattr(thing, "__dict__", {}).items() if type(each) is str and each}
        if is_model
        else {}
    )


def _secret_parts(header: str) -> list[str]:
    return [re.sub(r"^\w+ |^[\w-]+=(?=[^=])", "", part) for part in header.split("; ")]
