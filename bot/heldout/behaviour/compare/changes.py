"""The functions whose behaviour a change may alter, with the lines that differ on each side."""

import ast
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import PurePosixPath
from typing import Any

from heldout.behaviour.reading import Sources, first_line, literals_in
from heldout.behaviour.subjects import Place
from heldout.mutation.generate.changed import Statement, statements_of
from heldout.project.definitions import MODULE, Function, assigned, mentioned
from heldout.worker.behaviour.conditions import Span, span_of

BASE, HEAD = SIDES = (0, 1)
_HEADERS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ExceptHandler, ast.match_case)
_Key = tuple[str, str]  # a path, and the dotted name of a function or a class


@dataclass(eq=False)
class Hunk:
    """Neighbouring statements that differ, or one that uses a value which does."""

    line: int  # on the head
    statements: tuple[list[Statement], list[Statement]]


@dataclass(eq=False)
class Changed:
    """A function. Or else a class or a constant that has changed, and that no function names."""

    paths: tuple[str, str]  # on each side
    name: str
    definitions: tuple[list[Function], list[Function]]  # on each side; a property has two
    hunks: list[Hunk] = field(default_factory=list)
    literals: list[Any] = field(default_factory=list)
    attributes: set[str] = field(default_factory=set)  # that the change brings in or drops, such as an enum's member
    names: list[str] = field(default_factory=list)  # on its changed lines: those that only one side has come first
    fields: dict[str, list[Any]] = field(default_factory=dict)  # or parameters that it edits, each with its literals
    is_near: bool = (
        False  # it is edited itself, or its signature names a changed class; else it only uses a changed name
    )
    acts_at_import: bool = False  # through a class or a value, which a framework may use without running any line

    def note(self, gone: Sequence[Statement], come: Sequence[Statement]) -> None:
        old, new = (
            {node.attr for each in side for node in _parts(each) if isinstance(node, ast.Attribute)}
            for side in (gone, come)
        )
        keys = _changed_keys([*gone, *come])
        self.literals += _literals(gone, come, [key.value for key in keys if isinstance(key, ast.Constant)])
        self.attributes |= (old ^ new) | {key.attr for key in keys if isinstance(key, ast.Attribute)}
        old, new = ({name for each in side for name in _names(each)} for side in (gone, come))
        self.names += [*sorted(old ^ new), *sorted(old & new)]
        for each in (*gone, *come):
            parameters = {node.arg for node in _parts(each) if isinstance(node, ast.arg)} & (old ^ new)
            is_in_class = each.owner and not each.in_function
            own = assigned(each.node) if is_in_class and isinstance(each.node, ast.stmt) else set()
            for name in sorted(parameters | own):
                self.fields.setdefault(name, []).extend(_literals([each], [], []))

    @property
    def stored(self) -> set[str]:
        """The attributes that it sets on the merge."""
        nodes = (node for each in self.definitions[HEAD] for node in ast.walk(each))
        return {node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}

    @property
    def words(self) -> set[str]:
        """Those of its name, its file's and the fields that it sets, as they may stand in a request."""
        own = re.findall(r"[A-Z]?[a-z]{3,}", f"{self.name} {PurePosixPath(self.paths[HEAD]).stem}")
        return {word.lower().removesuffix("s") for word in own} | {f"'{name}'" for name in self.fields}

    def conditions(self, side: int) -> list[Span]:
        """Those within its changed statements that the other side does not have."""
        own = (node for hunk in self.hunks for each in hunk.statements[side] for node in _conditions(each))
        known = {ast.dump(node) for hunk in self.hunks for each in hunk.statements[1 - side] for node in _parts(each)}
        return [span_of(node) for node in own if ast.dump(node) not in known]

    def lines(self, side: int) -> dict[Place, Hunk]:
        path = self.paths[side]
        return {(path, line): hunk for hunk in self.hunks for each in hunk.statements[side] for line in each.lines}

    def around(self, side: int) -> frozenset[Place]:
        spans = (range(first_line(node), (node.end_lineno or 0) + 1) for node in self.definitions[side])
        return frozenset((self.paths[side], line) for span in spans for line in span)

    def places(self, side: int) -> frozenset[Place]:
        return frozenset((self.paths[side], first_line(node)) for node in self.definitions[side])

    @property
    def is_function(self) -> bool:
        return any(self.definitions)


def find_changes(sides: Sequence[Sources], files: Sequence[tuple[str | None, str | None]]) -> list[Changed]:
    """`files` are the changed files, each by its path on both sides."""
    return _ChangeFinder(sides, files).find()


class _ChangeFinder:
    def __init__(self, sides: Sequence[Sources], files: Sequence[tuple[str | None, str | None]]) -> None:
        self._sides, self._files = sides, files
        self._read: list[dict[str, dict[str, list[Statement]]]] = [{}, {}]
        self._found: dict[_Key, Changed] = {}
        self._old_path = {new: old for old, new in files if old and new}

    def _owners(self, side: int, path: str | None) -> dict[str, list[Statement]]:
        if path and path not in self._read[side]:
            owners = self._read[side][path] = defaultdict(list)
            for statement in statements_of(self._sides[side].file(path).content) or ():
                if not _is_inert(statement.node):
                    owners[statement.owner].append(statement)
        return dict(self._read[side][path]) if path else {}

    def find(self) -> list[Changed]:
        before = {
            (new or old, name): (old, name) for old, new in self._files if old for name in self._owners(BASE, old)
        }
        after = [(new, name) for _, new in self._files if new for name in self._owners(HEAD, new)]
        departed = {key[1]: key for key in sorted(before.keys() - set(after)) if key[1]}
        for key in after:
            earlier = before.pop(key if key in before else departed.pop(key[1], key), None)
            self._compare(earlier or (self._old_path.get(key[0], key[0]), key[1]), key)
        for key, earlier in before.items():
            self._compare(earlier, (key[0] or "", key[1]))
        return list(self._found.values())

    def _versions(self, earlier: _Key, key: _Key) -> tuple[list[Statement], list[Statement]]:
        return self._owners(BASE, earlier[0]).get(earlier[1], []), self._owners(HEAD, key[0]).get(key[1], [])

    def _entry(self, earlier: _Key, key: _Key) -> Changed:
        if key not in self._found:
            old, new = ([s.node for s in side if isinstance(s.node, Function)] for side in self._versions(earlier, key))
            self._found[key] = Changed((earlier[0], key[0]), key[1], (old, new))
        return self._found[key]

    def _compare(self, earlier: _Key, key: _Key) -> None:
        old, new = self._versions(earlier, key)
        is_function = any(isinstance(each.node, Function) for each in (*old, *new))
        for tag, *bounds in SequenceMatcher(None, _meanings(old), _meanings(new), autojunk=False).get_opcodes():
            if tag == "equal":
                continue
            gone, come = old[bounds[0] : bounds[1]], new[bounds[2] : bounds[3]]
            line = new[min(bounds[2], len(new) - 1)].lines[0] if new else 1
            if is_function:
                changed = self._entry(earlier, key)
                changed.hunks.append(Hunk(line, (_running(gone, old), _running(come, new))))
                changed.is_near = True
                changed.note(gone, come)
            elif old and new:
                self._follow(earlier, key, Hunk(line, (gone, come)))

    def _follow(self, earlier: _Key, key: _Key, hunk: Hunk) -> None:
        """From changed values at the top of a module or a class to the statements that use them."""
        gone, come = hunk.statements
        names = {name for name in _rebound(gone, come) if not name.startswith("__") or key[1]}
        for each in (each for side in self._versions(earlier, key) for each in side):  # a table built from one, say
            names |= assigned(each.node) if isinstance(each.node, ast.stmt) and names & _used(each) else set()
        is_used, holder = False, {key[1].rpartition(".")[2]} if key[1] else set()

        def takes_it(statement: Statement) -> bool:
            """As a route takes its schema."""
            return isinstance(statement.node, Function) and bool(holder & _used(statement))

        for path in self._files_naming(names | holder, key[0]):
            old_path = self._old_path.get(path, path)
            for owner in self._owners(HEAD, path):
                versions = self._versions((old_path, owner), (path, owner))
                is_route = any(takes_it(each) and _is_route(each) for each in versions[HEAD])
                users = [
                    _running(
                        [s for s in side if (names & _used(s) and _runs_later(s)) or (is_route and takes_it(s))], side
                    )
                    for side in versions
                ]
                if users[HEAD]:
                    changed, is_used = self._entry((old_path, owner), (path, owner)), True
                    changed.hunks.append(Hunk(users[HEAD][0].lines[0], (users[BASE], users[HEAD])))
                    changed.is_near |= is_route or not key[1]
                    changed.acts_at_import |= bool(key[1]) or _has_options(hunk)
                    changed.note(gone, come)
        is_class = any(isinstance(each.node, ast.ClassDef) for each in (*gone, *come))
        if is_class or (names and not is_used and (key[1] or gone)) or (not is_used and _registers(hunk)):
            name = key[1] or min(names, default=MODULE)
            changed = self._entry((earlier[0], name), (key[0], name))
            changed.hunks.append(Hunk(hunk.line, ([], [])))
            changed.acts_at_import = True
            changed.note(gone, come)

    def _files_naming(self, names: set[str], own: str) -> Iterator[str]:
        """The file itself, and those that may import one of its names."""
        if not names:
            return
        yield own
        module = own.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2].encode()
        pattern = re.compile(rf"\b({'|'.join(names)})\b".encode())
        for path, content in self._sides[HEAD].contents(self._sides[HEAD].paths):
            if path != own and module in content and pattern.search(content):
                yield path


def _is_route(statement: Statement) -> bool:
    decorators = getattr(statement.node, "decorator_list", ())
    return any(re.search(r"\(['\"]/", ast.unparse(each)) for each in decorators)


def _registers(hunk: Hunk) -> bool:
    """Whether it may alter what an application is made of, as `app.add_middleware(...)` or an `if` around that does."""
    nodes = (each.node for side in hunk.statements for each in side)
    heads = (
        each.value if isinstance(each, ast.Expr) else each.test for each in nodes if isinstance(each, ast.Expr | ast.If)
    )
    return any(mentioned(head).isdisjoint({"__name__", "TYPE_CHECKING", "version_info"}) for head in heads)


def _has_options(hunk: Hunk) -> bool:
    """As `router = Router(dependencies=...)` has, which also holds for the routes of other files."""
    parts = (node for side in hunk.statements for each in side for node in _parts(each))
    return _registers(hunk) or any(isinstance(node, ast.keyword) for node in parts)


def _is_inert(node: ast.AST) -> bool:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Pass)


def _meanings(statements: Iterable[Statement]) -> list[tuple[str, ...]]:
    return [(each.meaning, *(block for _, block in each.place)) for each in statements]


def _runs_later(statement: Statement) -> bool:
    return statement.in_function or isinstance(statement.node, Function)


def _running(statements: Sequence[Statement], function: Sequence[Statement]) -> list[Statement]:
    """Statements that run when a function is called. The first of a block answers for a header that does not."""
    following = dict(itertools.pairwise(function))
    return list(
        dict.fromkeys(following.get(each, each) if isinstance(each.node, _HEADERS) else each for each in statements)
    )


def _header(statement: Statement) -> Iterator[ast.AST]:
    """Its parts, without its blocks."""
    return (
        part
        for part in ast.iter_child_nodes(statement.node)
        if not isinstance(part, ast.stmt | ast.ExceptHandler | ast.match_case)
    )


def _parts(statement: Statement) -> Iterator[ast.AST]:
    return (node for part in _header(statement) for node in ast.walk(part))


def _conditions(statement: Statement) -> Iterator[ast.expr]:
    for node in _parts(statement):
        yield from node.values if isinstance(node, ast.BoolOp) else [node.test] if isinstance(node, ast.IfExp) else []


def _used(statement: Statement) -> set[str]:
    return {name for part in _header(statement) for name in mentioned(part)}


def _names(statement: Statement) -> set[str]:
    """With those of its parameters and keywords."""
    given = (node.arg for node in _parts(statement) if isinstance(node, ast.arg | ast.keyword))
    return (_used(statement) | set(filter(None, given))) - {"self"}


def _literals(gone: Sequence[Statement], come: Sequence[Statement], keys: Sequence[Any]) -> list[Any]:
    """Those that only one side has, if there are any."""
    sides = (
        {
            repr(value): value
            for each in side
            if not isinstance(each.node, ast.Raise)
            for part in _header(each)
            for value in literals_in(part)
        }
        for side in (gone, come)
    )
    old, new = sides
    every = old | new
    return [*([every[text] for text in every if (text in old) != (text in new)] or every.values()), *keys][:40]


def _changed_keys(statements: Sequence[Statement]) -> list[ast.expr]:
    """The keys of the entries that differ between their tables, since such a key is the input that shows it."""
    tables = [
        [
            pair
            for node in _parts(each)
            if isinstance(node, ast.Dict)
            for pair in zip(node.keys, node.values, strict=True)
        ]
        for each in statements
    ]
    texts = [{ast.dump(key): ast.dump(value) for key, value in pairs if key} for pairs in tables]
    keys = (key for pairs in tables for key, _ in pairs if key)
    return [key for key in keys if len({each.get(ast.dump(key)) for each in texts}) > 1]


def _rebound(gone: Sequence[Statement], come: Sequence[Statement]) -> set[str]:
    """The names that these statements give another value."""
    old, new = ({name: source for each in side for name, source in _imports(each.node)} for side in (gone, come))
    names = {name for name in old.keys() & new.keys() if old[name] != new[name]}
    for node in (each.node for each in (*gone, *come) if isinstance(each.node, ast.stmt)):
        names |= assigned(node)
        if (
            isinstance(node, ast.Expr)
            and isinstance(node.value, ast.Call)
            and isinstance(node.value.func, ast.Attribute)
        ):
            names |= mentioned(node.value.func.value)  # such as TABLE.update(...)
    return names


def _imports(node: ast.AST) -> Iterator[tuple[str, str]]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield from ((each.asname or each.name, f"{getattr(node, 'module', '')}:{each.name}") for each in node.names)
