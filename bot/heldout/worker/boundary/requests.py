"""A request as every test client can send it, and a response as every one gives it."""

import contextlib
import email
import email.policy
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qs, urlencode

from .plain import edited, plain

Data = dict[str, Any]
NOBODY = "with no credentials"
_CREDENTIAL = re.compile(r"(?!.*[cx]srf).*(auth|cookie|token|api[-_]?key|secret|session|user(?!-agent)|signature).*")
_CREDENTIAL_FIELD = re.compile(r"(?i)api_?key|access_token|auth_token")
_ID = re.compile(r"(?<=/)(\d+|(?=[^/]*\d)[^/]{16,})(?=/|$)")
_NUMBER = re.compile(r"(?<=/)\d+(?=/|$)")
_FORM = "application/x-www-form-urlencoded"


def header_names(headers: Mapping[Any, Any]) -> dict[str, str]:
    """In lower case, also from WSGI's spelling."""
    texts = ((name, value) for name, value in headers.items() if type(name) is str and isinstance(value, str))
    return {name.removeprefix("HTTP_").replace("_", "-").lower(): value for name, value in texts}


def credentials_in(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if value and _CREDENTIAL.fullmatch(name)}


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: str
    headers: dict[str, str]
    body: bytes

    @classmethod
    def from_wsgi(cls, environ: Mapping[str, Any], body: bytes) -> "Request":
        headers = header_names({name: environ[name] for name in environ if name.startswith(("HTTP_", "CONTENT_"))})
        return cls(environ["REQUEST_METHOD"], environ["PATH_INFO"], environ.get("QUERY_STRING", ""), headers, body)

    def into_wsgi(self, environ: Mapping[str, Any], body: Any) -> dict[str, Any]:
        kept = {name: value for name, value in environ.items() if not name.startswith(("HTTP_", "CONTENT_"))}
        headers = {
            ("" if name.startswith("content-") else "HTTP_") + name.upper().replace("-", "_"): value
            for name, value in self.sized_headers.items()
        }
        return kept | headers | {"PATH_INFO": self.path, "QUERY_STRING": self.query, "wsgi.input": body}

    @property
    def sized_headers(self) -> dict[str, str]:
        return self.headers | {"content-length": str(len(self.body))}

    @property
    def route(self) -> str:
        return f"{self.method} {_ID.sub('{id}', self.path)}"

    @property
    def is_json(self) -> bool:
        return "json" in self.headers.get("content-type", "")

    @property
    def given(self) -> Data:
        """The parts that can be varied."""
        numbers = _NUMBER.findall(self.path)
        given = {
            "query": _fields(self.query),
            "path": {f"id{at + 1 if at else ''}": each for at, each in enumerate(numbers)},
        }
        with contextlib.suppress(ValueError, AttributeError):
            if self.body:
                given["body"] = json.loads(self.body) if self.is_json else self._form()
        return given

    def _form(self) -> Data:
        kind = self.headers.get("content-type", "")
        if kind.startswith(_FORM):
            return _fields(self.body.decode())
        message: Any = email.message_from_bytes(
            f"content-type: {kind}\n\n".encode() + self.body, policy=email.policy.HTTP
        )
        if not message.is_multipart() or any(part.get_filename() for part in message.iter_parts()):
            raise ValueError("not a form of plain fields")
        parts = message.iter_parts()
        return _fields(
            urlencode([(p.get_param("name", header="content-disposition"), p.get_payload(decode=True)) for p in parts])
        )

    def edited(self, edit: Data) -> "Request":
        part = edited(self.given, edit)[edit["at"][0]]
        if edit["at"][0] == "path":
            numbers = iter(part.values())
            return replace(self, path=_NUMBER.sub(lambda found: next(numbers), self.path))
        if edit["at"][0] == "query":
            return replace(self, query=urlencode(part, doseq=True))
        if self.is_json:
            return replace(self, body=json.dumps(part).encode())
        return replace(self, body=urlencode(part, doseq=True).encode(), headers=self.headers | {"content-type": _FORM})

    @property
    def credential_fields(self) -> list[list[str]]:
        parts = ((where, part) for where, part in self.given.items() if isinstance(part, dict))
        return [[where, name] for where, part in parts for name in part if _CREDENTIAL_FIELD.fullmatch(name)]

    def sent_with(self, credentials: Mapping[str, str]) -> "Request":
        """With these in the place of its own. A cookie against forgery stays, since it names nobody."""
        request = self
        for field in self.credential_fields:
            request = request.edited({"at": field})
        headers = {name: value for name, value in request.headers.items() if not _CREDENTIAL.fullmatch(name)}
        kept = [each for each in self.headers.get("cookie", "").split("; ") if re.match(r"(?i)[^=]*[cx]srf", each)]
        cookie = "; ".join(filter(None, [credentials.get("cookie"), *kept]))
        return replace(request, headers=headers | dict(credentials) | ({"cookie": cookie} if cookie else {}))


def _fields(query: str) -> Data:
    return {name: each[0] if len(each) == 1 else each for name, each in parse_qs(query, keep_blank_values=True).items()}


def answer_of(status: int, headers: Iterable[tuple[str, str]], body: bytes | None) -> Data:
    """`body` is None for a stream, which is left for the test to read."""
    named = {name.lower(): value for name, value in headers}
    answer: Data = {"status": status, "location": named.get("location", "")}
    with contextlib.suppress(ValueError):
        if body and "json" in named.get("content-type", ""):
            answer["json"] = plain(json.loads(body))
        elif body is not None:
            answer["text"] = plain(body.decode())
    return answer
