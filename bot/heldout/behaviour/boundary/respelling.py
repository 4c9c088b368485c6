"""A test's call as source, with another caller or another input written in."""

import ast
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

from heldout.behaviour.boundary.cases import WatchedCall
from heldout.behaviour.boundary.traces import Boundary, Crossing, OtherCaller
from heldout.mutation.removed.kinds import name_of
from heldout.project.definitions import Function, lines_of
from heldout.sandbox.channel import Message

SENDS = ("get", "post", "put", "patch", "delete", "head", "options", "request", "open", "generic")
CREDENTIALS = re.compile(r"headers|auth|cookies|HTTP_\w*(AUTH|KEY|TOKEN|COOKIE)\w*")
_HOLDERS = {"body": ("json", "data"), "query": ("params", "query_params", "query_string")}


class Unwritable(Exception):
    """The test does not spell its call in a way that can be altered."""


def call_in(statement: ast.stmt, crossing: Crossing) -> ast.Call | ast.Await:
    """The call by its name, or else a helper's, which may give back the same."""
    own = crossing.label.removesuffix(".__init__").rpartition(".")[2]
    names = {Boundary.REQUEST: SENDS, Boundary.COMMAND: ["invoke"], Boundary.PROCESS: ["run"]}.get(crossing.kind, [own])
    calls = [each for each in ast.walk(statement) if isinstance(each, ast.Call) and crossing.line in lines_of(each)]
    named = [each for each in calls if name_of(each) in names and (each.args or crossing.kind is not Boundary.REQUEST)]
    if not calls:
        raise Unwritable
    call = named[-1] if named else calls[0]
    return next((each for each in ast.walk(statement) if isinstance(each, ast.Await) and each.value is call), call)


def respelled(node: ast.Call | ast.Await, case: WatchedCall, test: Function) -> tuple[Sequence[str], str]:
    """The lines to run first, and the call. It alters `node`, and may give `test` another fixture."""
    call = node.value if isinstance(node, ast.Await) else node
    assert isinstance(call, ast.Call)
    if case.method:
        raise Unwritable
    first = _as_caller(call, case.caller, case.original, test) if case.caller else ()
    for field in case.original.credential_fields if case.caller else ():
        _edit_request(call, {"at": field}, case.original)
    if case.edit:
        {Boundary.REQUEST: _edit_request, Boundary.COMMAND: _edit_command, Boundary.CALL: _edit_call}[
            case.original.kind
        ](call, case.edit, case.original)
    return [ast.unparse(node)] if case.is_twice else first, ast.unparse(node)


def _expression(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def _as_caller(call: ast.Call, caller: OtherCaller, crossing: Crossing, test: Function) -> list[str]:
    is_known = caller.is_nobody or caller.headers or caller.client or caller.first
    if not (isinstance(call.func, ast.Attribute) and call.func.attr in SENDS and is_known):
        raise Unwritable
    client, kept = (
        ast.unparse(call.func.value),
        [each for each in call.keywords if each.arg and not CREDENTIALS.fullmatch(each.arg)],
    )
    needs_signing_out = len(kept) == len(call.keywords) and not (caller.stays_in or caller.client)
    call.keywords = kept + ([ast.keyword("headers", _expression(caller.headers))] if caller.headers else [])
    if caller.client:
        call.func.value = _expression(caller.client)
    if caller.fixture:
        test.args.args.append(ast.arg(caller.fixture))
    return [
        line.replace("CLIENT", client) for line in (*(crossing.signing_out if needs_signing_out else ()), *caller.first)
    ]


def _edit_request(call: ast.Call, edit: Message, crossing: Crossing) -> None:
    where, *keys = edit["at"]
    is_get = crossing.label.startswith("GET")
    holders = (*_HOLDERS[where], *(["data"] if is_get else []))
    if keyword := next((each for each in call.keywords if each.arg in holders), None):
        keyword.value = _edited(keyword.value, keys, edit)
    elif call.args[1:] and (is_get or where == "body"):
        call.args[1] = _edited(call.args[1], keys, edit)
    elif where == "query" and "value" in edit and call.args:
        more = ("&" if crossing.given.get("query") else "?") + urlencode({keys[0]: edit["value"]}, doseq=True)
        call.args[0] = ast.BinOp(call.args[0], ast.Add(), ast.Constant(more))
    else:
        raise Unwritable


def _edit_command(call: ast.Call, edit: Message, crossing: Crossing) -> None:
    if not (words := next((each for each in call.args if isinstance(each, ast.List)), None)):
        raise Unwritable
    if "append" in edit:
        words.elts.append(ast.Constant(edit["append"]))
    else:
        _edited(words, edit["at"][1:], edit)


def _edit_call(call: ast.Call, edit: Message, crossing: Crossing) -> None:
    _, name, *keys = edit["at"]
    place = [each for each in crossing.given["arguments"] if each not in ("self", "cls")].index(name)
    if keyword := next((each for each in call.keywords if each.arg == name), None):
        keyword.value = _edited(keyword.value, keys, edit)
    elif place < len(call.args):
        call.args[place] = _edited(call.args[place], keys, edit)
    else:
        call.keywords.append(ast.keyword(name, _edited(ast.Constant(None), keys, edit)))


def _edited(node: ast.expr, keys: Sequence[Any], edit: Message) -> ast.expr:
    if not keys:
        value = edit["value"]
        is_filler = isinstance(value, str) and len(value) > 8 and set(value) == {"x"}
        return _expression(f"'x' * {len(value)}" if is_filler else repr(value))
    if isinstance(node, ast.Call) and name_of(node) == "dumps" and node.args:
        node.args[0] = _edited(node.args[0], keys, edit)
        return node
    key, is_dropped = keys[0], not keys[1:] and "value" not in edit
    written = [getattr(each, "value", None) for each in node.keys] if isinstance(node, ast.Dict) else []
    if isinstance(node, ast.Dict) and key in written:
        at, parts, beside = written.index(key), node.values, node.keys
    elif isinstance(node, ast.List | ast.Tuple):
        at, parts, beside = key, node.elts, []
    elif keys[1:] or is_dropped:
        raise Unwritable
    elif isinstance(node, ast.Dict):
        return ast.Dict([*node.keys, ast.Constant(key)], [*node.values, _edited(node, (), edit)])
    else:
        return ast.Dict([None, ast.Constant(key)], [node, _edited(node, (), edit)])
    if is_dropped:
        del parts[at], beside[at : at + 1]
    else:
        parts[at] = _edited(parts[at], keys[1:], edit)
    return node
