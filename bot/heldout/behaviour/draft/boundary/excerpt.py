"""A public test up to one of its requests or commands: without its assertions, and with values of its own."""

import ast
import copy
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from heldout.behaviour.boundary.cases import WatchedCall
from heldout.behaviour.boundary.edits import fields_in
from heldout.behaviour.boundary.pins import cut_at
from heldout.behaviour.boundary.respelling import SENDS, Unwritable, call_in
from heldout.behaviour.boundary.traces import Boundary
from heldout.behaviour.boundary.wording import is_secret
from heldout.behaviour.draft.boundary.product import Product
from heldout.mutation.removed.kinds import name_of
from heldout.mutation.removed.statements import blocks
from heldout.project.definitions import Function, assigned, definitions, mentioned, owner_of

HERE = "__here__"  # the statement in whose place a case makes its own requests
_FOLLOWING = (("follow", "True"), ("follow_redirects", "True"))
_CALLED = {
    Boundary.REQUEST: SENDS,
    Boundary.COMMAND: ("invoke",),
    Boundary.PROCESS: ("run",),
    Boundary.CALL: ("main",),
}
_FREE_TEXT = re.compile(r"[A-Za-z][A-Za-z ]{1,60}(@[\w.-]+)?")
FOR_FREE_TEXT = re.compile(r"(\w+_)?(name|title|text|body|desc|description|content|label|subject)")
_AMOUNT = re.compile(r"(?<![\w:/.-])[1-9]\d{1,5}(?![\w:/-])")
_SHORTEST_FRESH = 6


@dataclass(frozen=True, eq=False)
class Excerpt:
    call: WatchedCall
    path: str  # of the test's file
    holder: ast.ClassDef | None
    test: Function  # it ends with HERE
    request: ast.Call | ast.Await
    fresh: tuple[str, ...] = ()  # the texts that no public test has

    def value_of(self, name: str) -> ast.expr | None:
        """What the test last gives a variable, unless it then alters that."""
        statements = [each for each in ast.walk(self.test) if isinstance(each, ast.Assign | ast.AnnAssign)]
        last = max((each for each in statements if name in assigned(each)), key=_place, default=None)
        is_plain = last and isinstance(last.targets[0] if isinstance(last, ast.Assign) else last.target, ast.Name)
        return last.value if last and is_plain else None

    def refreshed(self, product: Product, shared: str, chance: random.Random) -> "Excerpt":
        """With other texts, where neither the product nor the `shared` set-up knows the test's own."""
        test, request = copy.deepcopy((self.test, self.request))
        nodes = [*ast.walk(test), *ast.walk(request)]
        given = (each for crossing in self.call.trace.crossings for each in fields_in(crossing.given))
        free = [value for path, value in given if not is_secret(path)]
        named = (each for each in nodes if isinstance(each, ast.keyword) and FOR_FREE_TEXT.fullmatch(each.arg or ""))
        free += (getattr(each.value, "value", None) for each in named)
        texts = (each for each in free if type(each) is str and _FREE_TEXT.fullmatch(each))
        new = {each: _like(each, chance) for each in texts if not product.has_word(each) and repr(each) not in shared}
        used = []
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value in new:
                node.value = new[node.value]
                used.append(node.value)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and "\n" in node.value:  # a file's text
                node.value = _AMOUNT.sub(lambda found: str(int(found[0]) + chance.randint(1, 9)), node.value)
        return replace(self, test=test, request=request, fresh=tuple(dict.fromkeys(used)))


def _place(statement: ast.stmt) -> int:
    return statement.lineno


def _like(text: str, chance: random.Random) -> str:
    """With the same spaces, capitals and domain."""

    def word(found: re.Match[str]) -> str:
        length = max(len(found[0]), 0 if found.start() else _SHORTEST_FRESH)
        made = "".join(chance.choice("aeiou" if at % 2 else "bdfgklmnprstvz") for at in range(length))
        return made.upper() if found[0].isupper() else made.title() if found[0][0].isupper() else made

    name, at, domain = text.partition("@")
    return re.sub(r"\w+", word, name) + at + domain


def excerpt_of(call: WatchedCall, module: ast.Module) -> Excerpt:
    """Raises `Unwritable` where neither the test nor a helper of its file makes the call, outside any loop."""
    crossing, known = call.original, definitions(module)
    owner = owner_of(known, crossing.line)
    test, holder = copy.deepcopy(known.get(owner)), known.get(owner.rpartition(".")[0])
    if not isinstance(test, Function) or isinstance(holder, Function) or owner.count(".") > 1:
        raise Unwritable
    block = cut_at(test, line := crossing.line)
    statement = block.pop()
    lines = [int(each) for each in crossing.site.split() if each.isdecimal()]  # of its frames, the innermost first
    for inner_line in reversed(lines[: lines.index(line)] if line in lines else []):
        helper = copy.deepcopy(known.get(owner_of(known, inner_line)))
        calls = (each for each in ast.walk(statement) if isinstance(each, ast.Call))
        made = next((each for each in calls if helper and name_of(each) == helper.name), None)
        if not (made and isinstance(helper, Function)) or helper.decorator_list:
            raise Unwritable
        inner = cut_at(helper, line := inner_line)
        statement = inner.pop()
        block += [*_bindings(helper, made, statement), *helper.body]
        block = block if inner is helper.body else inner
    request = call_in(statement, replace(crossing, line=line))
    block.append(ast.Expr(ast.Name(HERE)))
    if name_of(bare(request)) not in _CALLED[crossing.kind] or _is_in_a_loop(test):
        raise Unwritable
    bare(request).keywords = [
        each for each in bare(request).keywords if (each.arg, ast.unparse(each.value)) not in _FOLLOWING
    ]
    _tidy(test, test, mentioned(request))
    for number, node in enumerate(_statements(test)):
        node.lineno = number
    test.returns = None
    for argument in test.args.args:
        argument.annotation = None
    return Excerpt(call, call.trace.function.partition("::")[0], holder, test, request)


def bare(request: ast.Call | ast.Await) -> ast.Call:
    call = request.value if isinstance(request, ast.Await) else request
    assert isinstance(call, ast.Call)
    return call


def _statements(holder: ast.stmt) -> Iterator[ast.stmt]:
    for statement in (each for block in blocks(holder).values() for each in block):
        yield statement
        yield from _statements(statement)


def _bindings(helper: Function, call: ast.Call, last: ast.stmt) -> Iterator[ast.stmt]:
    """Assignments that give a helper's parameters what a call does."""
    names = [each.arg for each in helper.args.args if each.arg != "self"]
    if helper.args.vararg or any(isinstance(each, ast.Starred) for each in call.args):
        raise Unwritable
    given = dict(zip(reversed(names), reversed(helper.args.defaults), strict=False))
    only_named = dict(zip((each.arg for each in helper.args.kwonlyargs), helper.args.kw_defaults, strict=True))
    given |= {name: default for name, default in only_named.items() if default} | dict(
        zip(names, call.args, strict=False)
    )
    given |= {each.arg: each.value for each in call.keywords if each.arg and each.arg in (*names, *only_named)}
    if helper.args.kwarg:
        rest = [each for each in call.keywords if each.arg not in given]
        keys = [ast.Constant(each.arg) if each.arg else None for each in rest]
        given[helper.args.kwarg.arg] = ast.Dict(list(keys), [each.value for each in rest])
    used = mentioned(last).union(*map(mentioned, helper.body))
    for name, value in given.items():
        if name in used and ast.unparse(value) != name:
            yield ast.Assign([ast.Name(name, ast.Store())], value, lineno=0)


def _is_in_a_loop(test: Function) -> bool:
    return any(
        isinstance(each, ast.For | ast.AsyncFor | ast.While) and HERE in mentioned(each) for each in ast.walk(test)
    )


def _tidy(holder: ast.stmt, test: Function, needed: set[str]) -> None:
    """Drop docstrings and assertions, but not the requests within those, and the variables that served only them."""
    for block in blocks(holder).values():
        for statement in reversed(list(block)):
            _tidy(statement, test, needed)
            at = block.index(statement)
            if _asserts(statement):
                block[at : at + 1] = map(ast.Expr, _requests_in(statement))
            elif isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Name):
                is_read = any(
                    isinstance(each, ast.Name) and each.id == target.id and each is not target
                    for each in ast.walk(test)
                )
                if not (is_read or target.id in needed) and _is_idle(statement.value):
                    del block[at]
        if not block and block is getattr(holder, "body", None):
            block.append(ast.Pass())


def _asserts(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assert() | ast.Expr(ast.Constant()):
            return True
        case ast.Expr(ast.Call() as call):
            return name_of(call).startswith("assert")
    return False


def _requests_in(node: ast.AST) -> Iterator[ast.expr]:
    call = node.value if isinstance(node, ast.Await) else node
    if isinstance(call, ast.Call) and name_of(call) in ("post", "put", "patch", "delete", "invoke", "main"):
        assert isinstance(node, ast.expr)
        yield node
    else:
        for child in ast.iter_child_nodes(node):
            yield from _requests_in(child)


def _is_idle(value: ast.expr) -> bool:
    return all(name_of(each) in ("json", "get_json") for each in ast.walk(value) if isinstance(each, ast.Call))
