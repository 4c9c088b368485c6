"""The arguments that are names, in the well-known calls that take them. Python and the steps of data cases share it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from heldout.hidden.cases.steps import DOTTED
from heldout.hidden.rename.edits import Edits, Span
from heldout.hidden.rename.names import Rename

Node = TypeVar("Node")

MODULES = "sys.modules"
# Each matches the end of a function's dotted path. `client.patch` and `requests.patch` are not among them.
_PATCH = r"(^|\bmock\.|mocker\.)patch"
_IMPORTS = r"\b(import_module|importorskip)"
_TAKES_A_PATH = (
    rf"{_PATCH}(\.dict|\.multiple|\.context_manager)?|{_IMPORTS}|\.(setattr|delattr)"
    r"|\b(__import__|run_module|find_spec|resolve_name|import_string|pydoc\.locate|pkgutil\.get_data|resources\.files)"
    r"|^sys\.modules\.(get|pop|setdefault)"
)
_TAKES_AN_ATTRIBUTE = rf"{_PATCH}\.object|mocker\.spy|\b((get|has|set|del)attr|getattr_static)"
_RUNS_A_COMMAND = r"^subprocess\.\w+|^os\.(system|popen)|\bcreate_subprocess_(exec|shell)"
_FIRST_PARAMETERS = ("target", "name", "modname", "mod_name", "in_dict", "dic", "obj")
_SECOND_PARAMETERS = ("attribute", "name", "values")

# What parts two words of a command, as a shell, a Python list or a YAML list writes them.
_GAP = r"""(?:[\s"',}]|-(?=\s))+"""
_OPTION = rf"(?:-[XW]{_GAP}[\w:=.]+|-[\w=-]+)"
_PYTHON = rf"(?i:python[\d.]*|executable\)?|coverage{_GAP}run)"
_RUN_AS_MODULE = re.compile(rf"{_PYTHON}{_GAP}(?:{_OPTION}{_GAP}){{0,8}}?-[bBdEiIOPqsSuv]*m(?:{_GAP})?({DOTTED})")


@dataclass(frozen=True)
class Argument(Generic[Node]):
    node: Node
    text: str | None = None  # if it is written as text
    path: str | None = None  # if it is something imported
    keys: Sequence["Argument[Node]"] = ()  # if it is written as a mapping


@dataclass(frozen=True)
class Call(Generic[Node]):
    function: str  # its dotted path, as far as that is known
    positional: Sequence[Argument[Node]]
    keywords: Sequence[tuple[Argument[Node], Argument[Node]]]

    @property
    def imported(self) -> str | None:
        """The module that it returns, if it imports one."""
        first = self._argument(0)
        return first.text if first and self._is(_IMPORTS) else None

    @property
    def runs_a_command(self) -> bool:
        return self._is(_RUNS_A_COMMAND)

    def paths(self) -> Iterator[Argument[Node]]:
        """The arguments that are the path of a module, or of something in one."""
        first, second = self._argument(0), self._argument(1)
        if first and self._is(_TAKES_A_PATH) and not self.function.startswith("builtins."):
            yield first
        if first and second and MODULES in (first.path, first.text):
            if self._is(r"\b(set|del|get)item"):
                yield second
            elif self._is(rf"{_PATCH}\.dict"):
                yield from second.keys
        if first and self.function == f"{MODULES}.update":
            yield from first.keys

    def attributes(self) -> Iterator[tuple[Argument[Node] | None, Argument[Node]]]:
        """The arguments that are the name of an attribute, each after the object that has it, if that is given."""
        first, second = self._argument(0), self._argument(1)
        if first and second and first.text is None and self._is(_TAKES_AN_ATTRIBUTE) and not self._sets_by_path:
            yield first, second
        elif first and self._is(rf"{_PATCH}\.multiple"):
            yield from ((first, key) for key, _ in self.keywords)
        elif self._is(r"^operator\.attrgetter"):
            yield from ((None, name) for name in self.positional)
        elif first and self._is(r"^operator\.methodcaller"):
            yield None, first

    @property
    def _sets_by_path(self) -> bool:
        """Whether it is `monkeypatch.setattr(path, value)`, whose second argument is no name."""
        has_third = len(self.positional) > 2 or any(key.text == "value" for key, _ in self.keywords)
        return self._is(r"\.setattr") and not has_third

    def _is(self, pattern: str) -> bool:
        return bool(re.search(rf"(?:{pattern})\Z", self.function))

    def _argument(self, place: int) -> Argument[Node] | None:
        if place < len(self.positional):
            return self.positional[place]
        given = {key.text: value for key, value in self.keywords}
        names = _SECOND_PARAMETERS if place else _FIRST_PARAMETERS
        return next((given[name] for name in names if name in given), None)


def rename_in_command(edits: Edits, span: Span, rename: Rename) -> None:
    """Rename the module after Python's own `-m`. That of git or pytest is followed by a value."""
    for found in _RUN_AS_MODULE.finditer(edits.text, *span):
        edits.replace(found.span(1), rename.moved_module(found[1]))
