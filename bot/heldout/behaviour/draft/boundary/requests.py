"""What a case may ask in the place of a test's own request: as someone else, with other input, or afterwards."""

import ast
import contextlib
import copy
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from heldout.behaviour.boundary.cases import WatchedCall
from heldout.behaviour.boundary.edits import echoes, fields_in
from heldout.behaviour.boundary.mismatches import Path
from heldout.behaviour.boundary.respelling import CREDENTIALS, Unwritable, respelled
from heldout.behaviour.boundary.traces import Boundary, OtherCaller
from heldout.behaviour.draft.boundary.excerpt import FOR_FREE_TEXT, HERE, Excerpt, bare
from heldout.behaviour.draft.boundary.product import Product
from heldout.behaviour.values.shapes import interleave
from heldout.project.definitions import assigned, mentioned
from heldout.sandbox.channel import Message

_MOST_CALLERS, _MOST_BORROWED, _LONGEST_TEXT = 5, 2, 5000
_USERS = "get_user_model().objects.order_by('pk')"
_PAGING = {"limit": 1, "per_page": 1, "page_size": 1, "size": 1, "skip": 1, "offset": 1, "page": 2}
_NEWCOMER, _UNTIDY = "newcomer", " Ön  two "


@dataclass(frozen=True)
class Asked:
    words: str  # for the name of a case
    source: str  # an expression
    first: tuple[str, ...] = ()  # lines to run before it
    fixtures: tuple[str, ...] = ()  # that the test does not have
    field: Path = ()  # that has another value
    size: int | None = None  # of that value, if it is near a limit
    route: str = ""  # of a later read
    is_apart: bool = False  # its first lines alter the state, so no other request can follow it
    check: str = ""  # an expression that should be true afterwards


def own(excerpt: Excerpt) -> Asked:
    return Asked("", ast.unparse(excerpt.request))


def among_neighbours(excerpt: Excerpt) -> Asked | None:
    """With rows like the test's own that are someone else's, where Django can make them and the answer could tell."""
    crossing = excerpt.call.original
    may_tell = not crossing.label.startswith("GET") or (crossing.answer and _has_a_list(crossing.answer.json))
    if not (crossing.is_of_django and may_tell and crossing.queries) or isinstance(excerpt.request, ast.Await):
        return None
    return replace(own(excerpt), first=("neighbours = Neighbours()",), check="neighbours.are_untouched()")


def _has_a_list(body: Any) -> bool:
    return isinstance(body, list) or (isinstance(body, dict) and any(isinstance(each, list) for each in body.values()))


def as_in(excerpt: Excerpt, sibling: Excerpt) -> Asked | None:
    """With the credentials that another test of its class makes, if they are others."""
    theirs, mine = (
        [each for each in bare(one.request).keywords if CREDENTIALS.fullmatch(each.arg or "")]
        for one in (sibling, excerpt)
    )
    if not (theirs and mine) or _spelled(sibling, theirs) == _spelled(excerpt, mine):
        return None
    request, needed = copy.deepcopy(excerpt.request), {name for each in theirs for name in mentioned(each)}
    bare(request).keywords = [
        *(each for each in bare(request).keywords if not CREDENTIALS.fullmatch(each.arg or "")),
        *theirs,
    ]
    kept = mentioned(excerpt.request) - needed
    first = [ast.unparse(each) for each in sibling.test.body[:-1] if not (assigned(each) - {"self"}) & kept]
    if ast.unparse(sibling.test.body[-1]) != HERE or ast.unparse(sibling.test.args) != ast.unparse(excerpt.test.args):
        return None
    return Asked(f"as in {sibling.test.name.removeprefix('test')}", ast.unparse(request), tuple(first), is_apart=True)


def _spelled(excerpt: Excerpt, keywords: list[ast.keyword]) -> list[str]:
    values = (each.value for each in keywords)
    return [ast.unparse((isinstance(each, ast.Name) and excerpt.value_of(each.id)) or each) for each in values]


def by_others(excerpt: Excerpt, siblings: Iterable[Excerpt]) -> Iterator[Asked]:
    """Nobody comes first."""
    callers = [*excerpt.call.original.others, *_newcomers(excerpt)]
    written = (_written(excerpt, _who(each), replace(excerpt.call, caller=each)) for each in callers)
    yield from itertools.islice(filter(None, written), _MOST_CALLERS)
    borrowed = {each.first: each for each in filter(None, (as_in(excerpt, each) for each in siblings))}
    yield from sorted(borrowed.values(), key=lambda each: -len(each.first))[:_MOST_BORROWED]


def _who(caller: OtherCaller) -> str:
    return "as nobody" if caller.is_nobody else f"as {caller.name}" if caller.name else caller.words


def _newcomers(excerpt: Excerpt) -> Iterator[OtherCaller]:
    """Where a helper makes the headers for a name, it can make them for another."""
    for keyword in bare(excerpt.request).keywords:
        value = excerpt.value_of(keyword.value.id) if isinstance(keyword.value, ast.Name) else keyword.value
        match keyword.arg, value:
            case "headers", ast.Call(function, [ast.Constant(str(name)), *_]) if not re.search(r"[^\w@.]", name):
                domain = "".join(name.partition("@")[1:])
                yield OtherCaller("as a new user", headers=f"{ast.unparse(function)}({_NEWCOMER + domain!r})")


def at_limits(excerpt: Excerpt, product: Product) -> Iterator[list[Asked]]:
    """In groups that are only of use together, the likeliest first."""
    crossing = excerpt.call.original
    fields = [each for each in fields_in(crossing.given) if each[0][0] != "path"]
    fields = [each for each in fields if each[0] not in crossing.credential_fields]
    flags = [] if crossing.kind is Boundary.REQUEST or "words" not in crossing.given else product.flags()
    is_list = crossing.label.startswith("GET") and crossing.answer and _has_a_list(crossing.answer.json)
    if crossing.path and not crossing.label.startswith(("GET", "OPTIONS")):
        yield [Asked("twice", own(excerpt).source, (own(excerpt).source,), is_apart=True)]
    edits = interleave(
        (
            [{"at": ["query", name], "value": value}]
            for name, value in _PAGING.items()
            if is_list and product.has_parameter(name)
        ),
        ([{"at": ["words"], "append": each}] for each in flags if each not in crossing.given["words"]),
        ([each] for each in echoes(crossing)),
        *(_edits(path, value, crossing.kind, product) for path, value in fields),
    )
    for group in edits:
        written = [_written(excerpt, _describe(edit), replace(excerpt.call, edit=edit)) for edit in group]
        yield [
            replace(each, field=tuple(edit["at"]), size=edit.get("size"))
            for each, edit in zip(written, group, strict=True)
            if each
        ]


def _edits(path: Path, value: Any, kind: Boundary, product: Product) -> Iterator[list[Message]]:
    is_number = type(value) is int or (type(value) is str and value.isdecimal())
    if type(value) is bool:
        yield [{"at": path, "value": not value}]
    elif kind is not Boundary.REQUEST and not is_number:
        yield [{"at": path}] if str(value).startswith("--") else []
    elif is_number or type(value) is str:
        if FOR_FREE_TEXT.fullmatch(str(path[-1])):
            yield [{"at": path, "value": _UNTIDY}]
        for limit in [*product.limits(str(path[-1])), 0]:
            sizes = [size for size in (limit - 1, limit, limit + 1) if is_number or 0 <= size <= _LONGEST_TEXT]
            yield [
                {"at": path, "value": type(value)(size) if is_number else "x" * size, "size": size} for size in sizes
            ]
    if kind is Boundary.REQUEST:
        yield [{"at": path}]


def _describe(edit: Message) -> str:
    name = next((each for each in reversed(edit["at"][1:]) if isinstance(each, str)), "argument")
    if "value" not in edit:
        return f"with {edit['append']}" if "append" in edit else f"without {name}"
    if edit["value"] == _UNTIDY:
        return f"with untidy {name}"
    return f"with {name} at {edit['size']}" if "size" in edit else f"with {name} {edit['value']}"


def _written(excerpt: Excerpt, words: str, case: WatchedCall) -> Asked | None:
    """A variable's value is written out only where the edit cannot be laid over it."""
    for is_written_out in (False, True):
        test, request = copy.copy(excerpt.test), copy.deepcopy(excerpt.request)
        test.args = copy.deepcopy(test.args)
        with contextlib.suppress(Unwritable, LookupError, ValueError):
            first, source = respelled(_WritingOut(excerpt).visit(request) if is_written_out else request, case, test)
            fixtures = tuple(each.arg for each in test.args.args[len(excerpt.test.args.args) :])
            lines = (
                line.replace(_USERS, "known_users()") for line in first if not line.endswith("import get_user_model")
            )
            return Asked(words, source, tuple(lines), fixtures)
    return None


class _WritingOut(ast.NodeTransformer):
    def __init__(self, excerpt: Excerpt) -> None:
        self._excerpt = excerpt

    def visit_Name(self, node: ast.Name) -> ast.expr:
        value = self._excerpt.value_of(node.id)
        return copy.deepcopy(value) if isinstance(value, ast.Dict | ast.List) else node


def later_reads(excerpt: Excerpt, route: str, known: Collection[str]) -> Iterator[Asked]:
    """After a write, by the same caller: where it redirects, what it made, its own address, and the one above."""
    call, crossing = bare(excerpt.request), excerpt.call.original
    if route.startswith(("GET", "HEAD", "OPTIONS")) or not (crossing.path and crossing.answer and call.args):
        return
    if not isinstance(call.func, ast.Attribute) or call.func.attr in ("request", "open", "generic"):
        return
    client, template = call.func.value, route.partition(" ")[2]
    credentials = [each for each in call.keywords if not each.arg or CREDENTIALS.fullmatch(each.arg)]
    readable = {_shape(each.removeprefix("GET ")): each for each in known if each.startswith(("GET ", "/"))}

    def read(address: ast.expr, of: str) -> Asked:
        source = ast.unparse(ast.Call(ast.Attribute(client, "get"), [address], credentials))
        return Asked(
            "", f"await {source}" if call is not excerpt.request else source, route=readable.get(_shape(of), "")
        )

    url = call.args[0]
    parts = _parts((excerpt.value_of(url.id) if isinstance(url, ast.Name) else None) or url, url)
    if crossing.answer.location.startswith("/") and 300 <= (crossing.answer.status or 0) < 400:
        yield read(ast.parse("response.headers['location']", mode="eval").body, "")
    made = isinstance(crossing.answer.json, dict) and "id" in crossing.answer.json
    if made and (
        below := next((each for each in readable if each.rstrip("/") == _shape(template).rstrip("/") + "/{}"), None)
    ):
        own_id = ast.FormattedValue(ast.parse(f"response.{crossing.json_source}['id']", mode="eval").body, -1)
        slashes = [ast.Constant("/" * (not template.endswith("/"))), own_id, ast.Constant("/" * below.endswith("/"))]
        yield read(ast.JoinedStr([*parts, *slashes]), below)
    if _shape(template) in readable:
        yield read(url, template)
    above = template.rstrip("/").rpartition("/")[0]
    for each in (above, f"{above}/"):
        if _shape(each) in readable and (shorter := _without_last_segment(parts, has_slash=each != above)):
            yield read(shorter, each)


def _shape(template: str) -> str:
    return re.sub(r"{[^{}]*}", "{}", template)


def _parts(value: ast.expr, written: ast.expr) -> list[ast.expr]:
    if isinstance(value, ast.JoinedStr):
        return list(value.values)
    return [value] if isinstance(value, ast.Constant) else [ast.FormattedValue(written, -1)]


def _without_last_segment(parts: list[ast.expr], *, has_slash: bool) -> ast.expr | None:
    for at, part in reversed(list(enumerate(parts))):
        text = str(part.value) if isinstance(part, ast.Constant) else ""
        if "/" in (text := text.rstrip("/") if at == len(parts) - 1 else text):
            last = ast.Constant(text.rpartition("/")[0] + "/" * has_slash)
            return ast.JoinedStr([*parts[:at], last]) if at else last
    return None
