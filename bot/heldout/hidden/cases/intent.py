"""What a case's own text says of the modules that it is about, and of the skips that its writer planned."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from heldout.hidden.cases.data_cases import Entry
from heldout.hidden.cases.pytest_cases import Function, Source
from heldout.worker.scenario import modules_of

# A condition on the platform, or on whether a feature exists yet. Any other may be asking for a service.
_PLANNED = re.compile(r"hasattr\(|sys\.platform|os\.name|platform\.|version_info")
_PYTESTS_FIXTURES = frozenset({"self", "tmp_path", "tmpdir", "monkeypatch", "capsys", "capfd", "caplog", "request"})


@dataclass(frozen=True, repr=False)
class Intent:
    """What a case is about, which tells a missing dependency from code that is yet to be written."""

    about: frozenset[str]  # packages that a case can only be testing
    uses: frozenset[str]  # those, and any other that a test's own lines use
    planned_skips: frozenset[str] = frozenset()  # by their reasons

    @classmethod
    def of_entry(cls, entry: Entry) -> "Intent":
        modules = entry.run_as_main
        modules += [entry.call] if entry.call else modules_of(tuple(written.step for written in entry.steps))
        packages = frozenset(re.split(r"[.:]", target)[0] for target in modules)
        # Steps that use several packages may be testing any one of them, and need the others installed.
        is_plain = not entry.steps or len(packages - sys.stdlib_module_names) == 1
        return cls(packages if is_plain else frozenset(), packages)

    @classmethod
    def of_file(cls, source: Source, visible: Iterable[Source], product: frozenset[str]) -> "Intent":
        """Read a file's intent. A test is about a package if no name or fixture leads it to the `product`."""
        bound = dict(_bindings(source.tree))
        about: set[str] = set()
        uses: set[str] = set()
        for test in ast.walk(source.tree):
            if isinstance(test, Function) and test.name.startswith("test"):
                names = (node.id for line in test.body for node in ast.walk(line) if isinstance(node, ast.Name))
                packages = {bound[name] for name in names if name in bound}
                uses |= packages
                if packages.isdisjoint(product) and not _takes_fixtures(test):
                    about |= packages
        skips = frozenset(reason for each in visible for reason in _planned_skips(each.tree))
        return cls(frozenset(about), frozenset(uses), skips)


def _bindings(tree: ast.Module) -> Iterator[tuple[str, str]]:
    """Each imported name with its top-level package."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                for alias in names:
                    package = alias.name.partition(".")[0]
                    yield alias.asname or package, package
            case ast.ImportFrom(str(module), names, 0):
                yield from ((alias.asname or alias.name, module.partition(".")[0]) for alias in names)
            case ast.Assign(
                [ast.Name(name)], ast.Call(ast.Attribute(attr="importorskip"), [ast.Constant(str(module))])
            ):
                yield name, module.partition(".")[0]


def _takes_fixtures(test: Function) -> bool:
    marks = " ".join(map(ast.unparse, test.decorator_list))
    parameters = (argument.arg for argument in test.args.args if argument.arg not in _PYTESTS_FIXTURES)
    return any(not re.search(rf"\b{name}\b", marks) for name in parameters)


def _reason_of_plain_skip(decorator: ast.expr) -> str | None:
    match decorator:
        case ast.Call(ast.Name("skip") | ast.Attribute(attr="skip"), [ast.Constant(str(reason))]):
            return reason
    return None


def _planned_skips(tree: ast.Module) -> Iterator[str]:
    """The reasons given with `@skip(...)`, `skipif(CONDITION, ...)`, or with `skip(...)` under `if CONDITION:`."""
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(decorator_list=marks) | ast.ClassDef(decorator_list=marks):
                yield from filter(None, map(_reason_of_plain_skip, marks))
                continue
            case ast.Call(function, [condition, *_]) if "skip" in ast.unparse(function):
                parts: list[ast.AST] = [*node.args[1:], *node.keywords]
            case ast.If(condition, [first, *_]) if "skip" in ast.unparse(first):
                parts = [first]
            case _:
                continue
        if _PLANNED.search(ast.unparse(condition)):
            constants = (inner for part in parts for inner in ast.walk(part) if isinstance(inner, ast.Constant))
            yield from (constant.value for constant in constants if isinstance(constant.value, str))
