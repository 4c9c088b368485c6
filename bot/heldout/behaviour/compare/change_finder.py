"""From the changed files to the functions that are edited, or that use a value or a class which is."""

import ast
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher

from heldout.behaviour.compare.changes import BASE, HEAD, Changed, Hunk, names_used, parts_in
from heldout.behaviour.reading import Sources
from heldout.mutation.generate.changed import Statement, statements_of
from heldout.project.definitions import MODULE, Function, assigned, mentioned

_HEADERS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ExceptHandler, ast.match_case)
_Key = tuple[str, str]  # a path, and the dotted name of a function or a class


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
            names |= assigned(each.node) if isinstance(each.node, ast.stmt) and names & names_used(each) else set()
        is_used, holder = False, {key[1].rpartition(".")[2]} if key[1] else set()

        def takes_it(statement: Statement) -> bool:
            """As a route takes its schema."""
            return isinstance(statement.node, Function) and bool(holder & names_used(statement))

        for path in self._files_naming(names | holder, key[0]):
            old_path = self._old_path.get(path, path)
            for owner in self._owners(HEAD, path):
                versions = self._versions((old_path, owner), (path, owner))
                is_route = any(takes_it(each) and _is_route(each) for each in versions[HEAD])
                users = [
                    _running(
                        [s for s in side if (names & names_used(s) and _runs_later(s)) or (is_route and takes_it(s))],
                        side,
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
            changed.is_near |= _registers(hunk)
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
    parts = (node for side in hunk.statements for each in side for node in parts_in(each))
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
