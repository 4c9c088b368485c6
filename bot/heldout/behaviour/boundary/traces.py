"""What a watched test did. It comes from the sandbox, so a trace that makes no sense is left out."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from pydantic import TypeAdapter, ValidationError

from heldout.behaviour.subjects import Place

_TO_A_LOGIN = re.compile(r"(?i)log_?-?in|sign_?-?in|auth")


class Boundary(StrEnum):
    REQUEST = "request"
    COMMAND = "command"
    PROCESS = "process"  # a command in a process of its own
    CALL = "call"


@dataclass(frozen=True)
class Query:
    dialect: str
    sql: str
    values: Any
    needs_commit: bool


@dataclass(frozen=True)
class OtherCaller:
    """Someone else who could make a request, and how a test would have them make it."""

    words: str
    name: str | None = None
    is_nobody: bool = False
    headers: str | None = None  # an expression
    client: str | None = None
    fixture: str | None = None
    first: tuple[str, ...] = ()  # lines that sign them in, in which CLIENT stands for the client
    stays_in: bool = False  # those lines need no signing out before them


@dataclass(frozen=True)
class Observed:
    raises: str | None = None
    is_deliberate: bool = False
    status: int | None = None
    exit: int | None = None
    location: str = ""
    json: Any = None
    text: str | None = None
    value: Any = None

    @property
    def outcome(self) -> str:
        if self.raises:
            return f"raises {self.raises}"
        return str(self.status or ("returns" if self.exit is None else f"exit code {self.exit}"))

    @property
    def is_accident(self) -> bool:
        return bool(self.raises and not self.is_deliberate) or (self.status or 0) >= 500

    @property
    def sends_to_login(self) -> bool:
        return 300 <= (self.status or 0) < 400 and bool(_TO_A_LOGIN.search(self.location.partition("?")[0]))

    @property
    def is_success(self) -> bool:
        return not (self.raises or self.exit or (self.status or 0) >= 400 or self.sends_to_login)


@dataclass(frozen=True, eq=False)
class Crossing:
    """One request, command or outermost call of a test, with all that it caused."""

    site: str  # the same on both commits
    kind: Boundary
    label: str
    line: int  # of the test's function; 0 if a fixture made it
    who: str = ""
    given: dict[str, Any] = field(default_factory=dict)  # the inputs that can be varied
    others: tuple[OtherCaller, ...] = ()
    inherits: tuple[str, ...] = ()  # the changed methods that its object has from a base class
    variation: int | None = None
    answer: Observed | None = None  # None: it did not end, or its result is nobody's business
    lines: frozenset[Place] = frozenset()  # of the changed functions
    queries: tuple[Query, ...] = ()
    mocks: dict[str, Any] = field(default_factory=dict)  # the calls made on each
    does_io: bool = False
    # For a test that pins its answer.
    path: str = ""  # of a request
    route: str = ""  # the pattern that the path fits, if the framework was asked
    credential_fields: tuple[tuple[str, ...], ...] = ()  # of `given`
    mock_sources: dict[str, str] = field(default_factory=dict)
    json_source: str = "json()"
    signing_out: tuple[str, ...] = ()

    @property
    def is_of_django(self) -> bool:
        return "CLIENT.logout()" in self.signing_out

    @property
    def is_pure(self) -> bool:
        return self.kind is Boundary.CALL and not (self.does_io or self.queries or self.mocks)


@dataclass(frozen=True, eq=False)
class Trace:
    test: str  # its node id
    function: str  # as "path::function"
    seconds: float
    crossings: tuple[Crossing, ...]
    lines: frozenset[Place]
    secrets: tuple[str, ...]
    may_be_connected: bool = False  # to a server outside the sandbox


_TRACE = TypeAdapter(Trace)


def read_traces(data: Any) -> Iterator[Trace]:
    for each in data if isinstance(data, list) else ():
        with contextlib.suppress(ValidationError):
            yield _TRACE.validate_python(each)
