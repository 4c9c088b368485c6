"""What the product's source says of the fields of its requests and answers."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from heldout.behaviour.boundary.wording import is_secret
from heldout.behaviour.reading import Sources
from heldout.project.definitions import Function, assigned, mentioned
from heldout.project.layout import is_product
from heldout.project.migrations import is_migration
from heldout.project.syntax_trees import parsed

_LARGEST_LIMIT, _MOST_LIMITS, _MOST_FLAGS = 10**9, 4, 20
_IN_ANY_CLASS = {"id", "created", "updated", "created_at", "updated_at"}
_FLAG = re.compile(r"--(?!help|version|verbose|debug)[a-z][a-z-]+")


class Product:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._words: set[str] = set()
        self._limits: dict[str, Counter[int]] = defaultdict(Counter)
        self._declared: set[str] = set()  # parameters and fields
        self._classes: dict[str, set[str]] = defaultdict(set)  # the fields of each, by its name
        contents = sources.contents(filter(is_product, sources.paths))
        trees = [parsed(content) for path, content in contents if not is_migration(path, content)]
        self._constants = {name: value for tree in trees for name, value in _whole_constants(tree)}
        for node in (node for tree in trees for node in ast.walk(tree)):
            self._read(node)

    def _read(self, node: ast.AST) -> None:
        match node:
            case ast.Constant(str(text)):
                self._words.add(text)
            case ast.ClassDef():
                inherited = (name for base in node.bases for name in self._classes.get(ast.unparse(base), ()))
                self._classes[node.name] |= {*inherited, *(name for each in node.body for name in assigned(each))}
            case ast.Assign(value=ast.Call()) | ast.AnnAssign():
                self._note(assigned(node), node)
                self._declared |= assigned(node)
            case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE(), *_]):
                texts = {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
                self._note({*mentioned(node), *(each for each in texts if isinstance(each, str))}, node)
            case ast.Dict():
                for key, value in zip(node.keys, node.values, strict=True):
                    if isinstance(key, ast.Constant) and isinstance(value, ast.Dict | ast.Call):
                        self._note([str(key.value)], value)
            case ast.arg(name, ast.Subscript() as annotation):
                self._note([name], annotation)
        if isinstance(node, Function):
            self._words |= {node.name, node.name.replace("_", "-")}
            self._declared |= {each.arg for each in (*node.args.args, *node.args.kwonlyargs)}
            for argument, default in zip(reversed(node.args.args), reversed(node.args.defaults), strict=False):
                self._note([argument.arg] if isinstance(default, ast.Call) else [], default)

    def _note(self, names: Collection[str], node: ast.AST) -> None:
        values = [getattr(each, "value", None) for each in ast.walk(node)]
        values += map(self._constants.get, mentioned(node))
        for name in names:
            self._limits[name].update(each for each in values if type(each) is int and 0 < each <= _LARGEST_LIMIT)

    def limits(self, field: str) -> list[int]:
        """The numbers that it is declared or compared with, anywhere. Only a request can tell which of them apply."""
        return [number for number, _ in self._limits[field].most_common(_MOST_LIMITS)]

    def has_word(self, text: str) -> bool:
        """Whether the code spells it out, so that it may mean something there."""
        return text in self._words

    def has_parameter(self, name: str) -> bool:
        return name in self._words or name in self._declared

    def flags(self) -> list[str]:
        return sorted(each for each in self._words if _FLAG.fullmatch(each))[:_MOST_FLAGS]

    def is_program(self, name: str) -> bool:
        names = {part for path in self.sources.paths for part in path.removesuffix(".py").split("/")}
        return re.split(r"\.", name)[0].replace("-", "_") in names

    def secrets_beside(self, fields: Collection[str]) -> list[str]:
        """The likes of a password's hash, in the classes that have most of these fields."""
        telling = set(fields) - _IN_ANY_CLASS
        near = (each for each in self._classes.values() if 2 * len(each & telling) >= len(telling) > 0)
        return sorted({name for each in near for name in each if name.islower() and is_secret([name])} - set(fields))


def _whole_constants(tree: ast.Module) -> Iterator[tuple[str, int]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AnnAssign) and type(value := getattr(node.value, "value", None)) is int:
            yield from ((name, value) for name in assigned(node) if name.isupper())
