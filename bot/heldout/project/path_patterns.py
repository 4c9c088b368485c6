"""Which paths an expression in the source may stand for, as patterns. Nothing is run.

In a pattern `*` is an unknown name and `**` any folders. One that starts with `/` is from the project's root.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice, product

from heldout.project.syntax_trees import parsed

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_UNKNOWN = frozenset({"*"})
# Names lead all over a large project, and a path is made in few steps.
_MOST_PATTERNS, _LONGEST_PATTERN, _DEEPEST, _MOST_STEPS = 100, 200, 30, 400
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%(\(\w+\))?[sd]")


class Module:
    """A source file, with what each of its names is ever given."""

    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        self.calls: dict[str, list[ast.Call]] = defaultdict(list)  # by the function's dotted name
        self.imported: dict[str, str] = {}  # each name's dotted origin
        self.functions: dict[ast.AST, tuple[_Function, ...]] = {}  # those around a node, innermost first
        self.called_as: dict[_Function, str] = {}
        self.values: dict[tuple[_Function | None, str], list[ast.expr]] = defaultdict(list)
        pending: list[tuple[ast.AST, tuple[_Function, ...]]] = [(parsed(content), ())]
        while pending:
            node, around = pending.pop()
            self.functions[node] = around
            self._note(node, around[0] if around else None)
            inner = (node, *around) if isinstance(node, _Function) else around
            pending += [(child, inner) for child in ast.iter_child_nodes(node)]
        for node in self.functions:
            if isinstance(node, ast.Call):
                self.calls[self.origin(node.func)].append(node)

    def origin(self, node: ast.expr) -> str:
        """The dotted name of a function, with imports under other names undone."""
        if isinstance(node, ast.Attribute):
            return f"{self.origin(node.value)}.{node.attr}"
        return self.imported.get(node.id, node.id) if isinstance(node, ast.Name) else ""

    def calls_of(self, name: str) -> list[ast.Call]:
        """The calls of any function or method of this name."""
        return [call for origin, calls in self.calls.items() if origin.rpartition(".")[2] == name for call in calls]

    def _note(self, node: ast.AST, function: _Function | None) -> None:
        match node:
            case ast.Assign(targets, value):
                self._give(targets, value, function)
            case (
                ast.AnnAssign(target=target, value=ast.expr() as value)
                | ast.AugAssign(target=target, value=value)
                | ast.NamedExpr(target, value)
                | ast.For(target, value)
                | ast.comprehension(target, value)
                | ast.withitem(value, ast.expr() as target)
            ):
                self._give([target], value, function)
            case ast.Return(ast.expr() as value) | ast.Yield(ast.expr() as value) | ast.YieldFrom(value) if function:
                self.values[None, function.name].append(value)
            case ast.Call(ast.Attribute(holder, "append" | "add" | "extend"), [value]):
                self._give([holder], value, function)
            case ast.Import(names):
                self.imported |= {alias.asname: alias.name for alias in names if alias.asname}
            case ast.ImportFrom(module, names):
                self.imported |= {alias.asname or alias.name: f"{module}.{alias.name}" for alias in names}
            case ast.ClassDef(name, body=body):
                self.called_as |= {
                    each: name for each in body if isinstance(each, _Function) and each.name == "__init__"
                }

    def _give(self, targets: Iterable[ast.expr], value: ast.expr, function: _Function | None) -> None:
        for target in targets:
            match target:
                case ast.Name(name):
                    self.values[function, name].append(value)
                case ast.Attribute(attr=name):
                    self.values[None, name].append(value)
                case ast.Tuple(parts) | ast.List(parts):
                    self._give(parts, value, function)
                case ast.Subscript(holder):
                    self._give([holder], value, function)


class PathPatterns:
    """Follows names through assignments, loops, arguments and results, within a file and into the files `near`."""

    def __init__(self, sources: Mapping[str, bytes], near: Collection[str]) -> None:
        self._sources, self._near = sources, sorted(near)
        self._modules: dict[str, Module] = {}
        self._known: dict[ast.AST, frozenset[str]] = {}
        self._depth, self._start = 0, ""

    def module(self, path: str) -> Module:
        if path not in self._modules:
            self._modules[path] = Module(path, self._sources[path])
        return self._modules[path]

    def of(self, module: Module, *nodes: ast.AST) -> frozenset[str]:
        if not self._depth:
            self._known, self._start = {}, module.path
        for node in nodes:
            if node not in self._known and self._depth < _DEEPEST and len(self._known) < _MOST_STEPS:
                self._known[node] = _UNKNOWN  # for a name that is made from itself
                self._depth += 1
                found = (each for each in self._evaluate(module, node) if len(each) < _LONGEST_PATTERN)
                self._known[node] = frozenset(islice(dict.fromkeys(found), _MOST_PATTERNS))
                self._depth -= 1
        return frozenset().union(*(self._known.get(node, ()) for node in nodes)) or _UNKNOWN

    def _evaluate(self, module: Module, node: ast.AST) -> Iterable[str]:
        match node:
            case ast.Constant(str(text)):
                return [_PLACEHOLDER.sub("*", text)]
            case ast.Name("__file__"):
                return [f"/{module.path}"]
            case ast.Name(name):
                return self._variable(module, node, name)
            case ast.Attribute(ast.Name("sys"), "executable"):
                return ["python"]
            case ast.Attribute(value, "parent"):
                return self._joined(module, [value], "/..")
            case ast.Subscript(ast.Attribute(value, "parents"), ast.Constant(int(up))):
                return self._joined(module, [value], "/.." * min(up + 1, _DEEPEST))
            case ast.Attribute(attr="name" | "stem"):
                return _UNKNOWN
            case ast.Attribute(value, name):
                return [*sorted(self.of(module, value)), *self._anywhere(name)]
            case ast.BinOp(left, ast.Div(), right):
                return self._joined(module, [left, right])
            case ast.BinOp(left, ast.Add(), right) if not any(isinstance(each, ast.List) for each in (left, right)):
                return map("".join, self._combinations(module, [left, right]))
            case ast.JoinedStr(parts):
                return map("".join, self._combinations(module, parts))
            case ast.Call():
                return self._result(module, node)
            case ast.Subscript(value) | ast.ListComp(value) | ast.GeneratorExp(value) | ast.BinOp(value, ast.Mod()):
                return sorted(self.of(module, value))
            case ast.IfExp(_, one, other):
                return sorted(self.of(module, one, other))
        return sorted(self.of(module, *(each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))))

    def _result(self, module: Module, call: ast.Call) -> Iterable[str]:
        is_method = isinstance(call.func, ast.Attribute) and not re.match(
            r"(os|posixpath|pathlib|glob)\.", module.origin(call.func)
        )
        owner = [call.func.value] if isinstance(call.func, ast.Attribute) and is_method else []
        parts = [*owner, *call.args]
        match name := module.origin(call.func).rpartition(".")[2]:
            case "Path" | "PurePath" | "joinpath" | "glob" | "iglob":
                return self._joined(module, parts)
            case "join" if not owner:
                return self._joined(module, parts)
            case "dirname":
                return self._joined(module, parts, "/..")
            case "iterdir" | "scandir":
                return self._joined(module, parts, "/*")
            case "rglob" | "walk":
                return self._joined(module, parts[:1], "/**")
            case "with_name":
                return self._joined(module, [*owner, ast.Constant(".."), *call.args])
            case "with_suffix":
                return map("".join, self._combinations(module, parts))
            case "listdir" | "basename":
                return _UNKNOWN
        # Any other call may hand on what it was given, as `str`, `sorted` and `open` do.
        return [*sorted(self.of(module, *parts, *(each.value for each in call.keywords))), *self._anywhere(name)]

    def _combinations(self, module: Module, parts: Iterable[ast.expr]) -> Iterator[tuple[str, ...]]:
        return islice(product(*(sorted(self.of(module, part)) for part in parts)), _MOST_PATTERNS)

    def _joined(self, module: Module, parts: Iterable[ast.expr], end: str = "") -> Iterator[str]:
        return (("/".join(each) or ".") + end for each in self._combinations(module, parts))

    def _variable(self, module: Module, node: ast.AST, name: str) -> Iterable[str]:
        for function in module.functions[node]:
            values = module.values.get((function, name), [])
            parameters = function.args.posonlyargs + function.args.args + function.args.kwonlyargs
            if any(each.arg == name for each in parameters):
                # Callers from outside the project may give anything.
                return ["*", *sorted(self.of(module, *values)), *self._arguments(module, function, name)]
            if values:
                return sorted(self.of(module, *values))
        if values := module.values.get((None, name), []):
            return sorted(self.of(module, *values))
        return self._anywhere(module.imported[name].rpartition(".")[2]) if name in module.imported else ()

    def _arguments(self, module: Module, function: _Function, name: str) -> Iterator[str]:
        """A parameter's default, and what each call of a function of that name gives for it."""
        listed = function.args.posonlyargs + function.args.args
        defaults = [*zip(listed[::-1], function.args.defaults[::-1], strict=False)]
        keywords = zip(function.args.kwonlyargs, function.args.kw_defaults, strict=True)
        defaults += [(each, value) for each, value in keywords if value]
        yield from sorted(self.of(module, *(value for each, value in defaults if each.arg == name)))
        positions = [each.arg for each in listed if each.arg not in ("self", "cls")]
        called_as = module.called_as.get(function, function.name)
        for caller in self._mentioning(called_as):
            for call in caller.calls_of(called_as):
                given = [*zip(positions, call.args, strict=False), *((each.arg, each.value) for each in call.keywords)]
                yield from sorted(self.of(caller, *(value for each, value in given if each == name)))

    def _anywhere(self, name: str) -> Iterator[str]:
        """What any module gives to a global or an attribute of this name, or returns from such a function."""
        for module in self._mentioning(name):
            if values := module.values.get((None, name)):
                yield from sorted(self.of(module, *values))

    def _mentioning(self, name: str) -> Iterator[Module]:
        word = name.encode(errors="replace")
        paths = dict.fromkeys([self._start, *self._near]) if name and len(self._known) < _MOST_STEPS else ()
        return (self.module(path) for path in paths if word in self._sources[path])
