"""Reading the YAML that people type: no surprising scalars, and errors that name the key and the line."""

import base64
import difflib
import functools
import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import pydantic
import yaml
from yaml.reader import ReaderError

from heldout.errors import UsageError
from heldout.limited import TooLarge
from heldout.model.text import as_text

T = TypeVar("T")
Location = tuple[str | int, ...]

MAX_BYTES = 5_000_000
MAX_NODES, MAX_CHARACTERS = 1_000_000, 10_000_000  # after aliases are expanded
MAX_DIGITS = 100_000  # of one number, since arithmetic on them takes quadratic time
_STANDARD = "tag:yaml.org,2002:"
_DEEPEST_KEY = 10  # deeper than any setting
_NULL = r"~|null|Null|NULL|"
_BLANKS = re.compile(r"[ \t]*")
_LINE_ENDS = "\0\r\n\x85\u2028\u2029"


class BadValue(yaml.MarkedYAMLError):
    """Valid YAML that a loader will not take."""


class Loader(yaml.SafeLoader):
    """YAML 1.2's core schema: `NO`, `1:30` and `2024-01-02` are text, `1e3` is a number, `010` is ten."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def size_of(self, node: yaml.ScalarNode) -> int:
        """About how many characters its value takes. One that is too large to build is refused."""
        if node.tag in (f"{_STANDARD}int", f"{_STANDARD}float"):
            check_digits(node, len(node.value))
        return len(node.value)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        with _blaming(node):
            return super().construct_object(node, deep)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        with _blaming(node):  # its keys are hashed after `construct_object` has returned
            return super().construct_mapping(node, deep)

    def construct_integer(self, node: yaml.ScalarNode) -> int:
        text = self.construct_scalar(node)
        if text.startswith(("0x", "0o")):
            return int(text, 0)
        check_digits(node, sum(map(str.isdigit, text)), sys.get_int_max_str_digits() or MAX_DIGITS)
        return int(text)

    def construct_null(self, node: yaml.ScalarNode) -> None:
        if not re.fullmatch(_NULL, self.construct_scalar(node)):
            raise ValueError

    def construct_binary(self, node: yaml.ScalarNode) -> bytes:
        return base64.b64decode("".join(self.construct_scalar(node).split()), validate=True)

    def scan_to_next_token(self) -> None:
        """Also skip tabs, which YAML allows anywhere but in indentation and PyYAML does not."""
        super().scan_to_next_token()
        while self.peek() == "\t":
            blanks, ends_line = self._blanks()
            if not ends_line and not self.buffer[self.pointer - self.column : self.pointer].strip():
                return
            self.forward(len(blanks))
            super().scan_to_next_token()

    def scan_plain_spaces(self, indent: int, start_mark: yaml.Mark) -> Any:
        """Keep a tab between two words of an unquoted text."""
        blanks, ends_line = self._blanks()
        if "\t" not in blanks:
            return super().scan_plain_spaces(indent, start_mark)
        self.forward(len(blanks))
        return self.scan_plain_spaces(indent, start_mark) if ends_line else [blanks]

    def _blanks(self) -> tuple[str, bool]:
        """The spaces and tabs that come next, and whether at most a comment follows them."""
        found = _BLANKS.match(self.buffer, self.pointer)
        assert found
        return found[0], self.buffer[found.end()] in f"#{_LINE_ENDS}"


for _tag, _pattern, _first in (
    ("null", _NULL, [*"~nN", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", "tTfF"),
    ("int", r"[-+]?[0-9]+(_[0-9]+)*|0o[0-7]+|0x[0-9a-fA-F]+", "-+0123456789"),
    ("float", r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?", "-+.0123456789"),
    ("float", r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)", "-+."),
    ("merge", r"<<", "<"),
):
    Loader.add_implicit_resolver(_STANDARD + _tag, re.compile(rf"(?:{_pattern})\Z"), list(_first))
Loader.add_constructor(f"{_STANDARD}int", Loader.construct_integer)
Loader.add_constructor(f"{_STANDARD}null", Loader.construct_null)
Loader.add_constructor(f"{_STANDARD}binary", Loader.construct_binary)


def check_digits(node: yaml.Node, digits: float, most: int = MAX_DIGITS) -> None:
    if digits > most:
        raise BadValue(problem=f"this number has more than {most:,} digits", problem_mark=node.start_mark)


@contextmanager
def _blaming(node: yaml.Node) -> Iterator[None]:
    """Give the node's line to whatever PyYAML's constructors raise, since they take their text to be valid."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        problem = f"this is not a `{node.tag.replace(_STANDARD, '!!')}`"
        if isinstance(error, RecursionError):
            problem = "this is nested too deep"
        elif isinstance(node, yaml.MappingNode):
            problem = "a key here cannot be a key in Python"
        raise BadValue(problem=problem, problem_mark=node.start_mark) from None


@dataclass(frozen=True)
class Document:
    name: str
    data: Any
    root: yaml.Node | None

    def line(self, location: Location) -> int:
        """The line of the deepest key or item on the way to `location`."""
        return self._find(location)[1]

    def written(self, location: Location) -> str:
        """A scalar's text, before YAML gave it a type."""
        return str(getattr(self._find(location)[0], "value", ""))

    def _find(self, location: Location) -> tuple[yaml.Node | None, int]:
        node, line = self.root, 1
        for step in location:
            if isinstance(node, yaml.MappingNode):
                for key, value in node.value:
                    if key.value == str(step):
                        node, line = value, key.start_mark.line + 1
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
                line = node.start_mark.line + 1
        return node, line

    def error(self, location: Location, problem: str) -> UsageError:
        key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).lstrip(".")
        return UsageError(f"{self.name}, line {self.line(location)}: {f'`{key}`: ' if key else ''}{problem}")

    def validate(self, kind: Callable[..., T]) -> T:
        """Build `kind` from plain data. Nothing is coerced: `"5"` is not a number and `1` is not `true`."""
        adapter: pydantic.TypeAdapter[T] = _adapter(kind)
        try:
            return adapter.validate_json(_as_json(self.data), strict=True)
        except (TypeError, ValueError, RecursionError) as error:
            if not isinstance(error, pydantic.ValidationError) or error.errors()[0]["type"] == "json_invalid":
                raise self.error(*_not_plain(self.data)) from None
            # A mistyped key is also a missing one, and the mistyping is what to report.
            first = min(error.errors(), key=lambda found: found["type"] == "missing")
            location = first["loc"]
            if first["type"] in ("unexpected_keyword_argument", "extra_forbidden"):
                raise self.error(location, _unknown_key(location, adapter.json_schema())) from None
            problem = first["msg"].removeprefix("Value error, ").replace("a valid array", "a list")
            problem = problem.replace("Field required", "this key is required")
            problem = problem.replace("an object", "a mapping of keys to values").replace("Input should", "should")
            choices = re.findall(r"'([^']*)'", str(first.get("ctx", {}).get("expected", "")))
            advice = near_miss(str(first["input"]), choices) or _quoting(first["type"], first["input"])
            raise self.error(location, f"{problem}.{advice}") from None


def _as_json(data: Any) -> str:
    def spelt(value: Any) -> str:
        if isinstance(value, bytes | bytearray | set | frozenset):
            raise TypeError
        return str(value)

    return json.dumps(data, default=spelt)


def _is_plain(data: Any) -> bool:
    try:
        _adapter(Any).validate_json(_as_json(data))
    except (TypeError, ValueError, RecursionError):
        return False
    return True


def _not_plain(data: Any, at: Location = ()) -> tuple[Location, str]:
    """Where `data` holds what JSON cannot carry to the validator, and what to say of it."""
    if len(at) > _DEEPEST_KEY:
        return at, "this is nested too deep."
    parts = data.items() if isinstance(data, dict) else enumerate(data if isinstance(data, list) else ())
    for key, value in parts:
        if not _is_plain({key: None}):
            return at, "every key must be text."
        if not _is_plain(value):
            return _not_plain(value, (*at, str(key) if isinstance(data, dict) else key))
    return at, "give plain text, or a number of an ordinary size."


@functools.cache
def _adapter(kind: Any) -> pydantic.TypeAdapter[Any]:
    """Making one reads the class's source for its descriptions, which takes far longer than checking a file."""
    return pydantic.TypeAdapter(kind)


def _quoting(fault: str, value: Any) -> str:
    if isinstance(value, str) and "\xa0" in value:
        return " It has a no-break space: make that a plain one."
    if fault == "string_type" and isinstance(value, int | float):
        return " Put it in quotes."
    if fault in ("int_type", "float_type", "bool_type") and isinstance(value, str):
        return " Write it without quotes." if re.fullmatch(r"[\d.]+|true|false", value) else ""
    return " It is empty." if fault.endswith("_type") and value is None else ""


def near_miss(word: str, known: list[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f" Did you mean `{close[0]}`?" if close else ""


def _unknown_key(location: Location, schema: dict[str, Any]) -> str:
    def resolve(node: dict[str, Any]) -> dict[str, Any]:
        node = node.get("anyOf", [node])[0]
        return dict(schema["$defs"][node["$ref"].rpartition("/")[2]]) if "$ref" in node else node

    node = resolve(schema)
    for step in location[:-1]:
        node = resolve(node.get("items", {}) if isinstance(step, int) else node.get("properties", {}).get(step, {}))
    known = list(node.get("properties", {}))
    return "unknown key." + (near_miss(str(location[-1]), known) or f" Known here: {', '.join(known)}.")


def _check_nodes(root: yaml.Node, name: str, loader: Loader) -> None:
    pending, count, characters = [root], 0, 0
    while pending:
        node, count = pending.pop(), count + 1
        if count + len(pending) > MAX_NODES or characters > MAX_CHARACTERS:
            limit = f"{MAX_CHARACTERS:,} characters" if characters > MAX_CHARACTERS else f"{MAX_NODES:,} values"
            raise BadValue(problem=f"more than {limit} once its aliases are expanded", problem_mark=node.start_mark)
        if isinstance(node, yaml.ScalarNode):
            characters += loader.size_of(node)
        elif isinstance(node, yaml.SequenceNode):
            pending.extend(node.value)
        elif isinstance(node, yaml.MappingNode):
            seen: dict[tuple[str, str], int] = {}
            for key, value in node.value:
                pending += (key, value)
                if isinstance(key, yaml.ScalarNode):
                    line = key.start_mark.line + 1
                    if (key.tag, key.value) in seen:
                        first = seen[key.tag, key.value]
                        raise UsageError(f"{name}, line {line}: `{key.value}` is already set on line {first}.")
                    seen[key.tag, key.value] = line


def _problem(error: yaml.MarkedYAMLError) -> str:
    """An error's whole sentence, which PyYAML may start in `context` and end in `problem`."""
    if error.problem == "but found another document":
        return "a second document starts here, and a file can hold only one. Remove the `---`, or split the file"
    if error.problem == "second occurrence":
        return f"not valid YAML: {str(error.context).partition(';')[0]}"
    return f"not valid YAML: {error.problem}"


def _advice(text: str, problem: str) -> str:
    if "'\\t'" in problem:
        return " Indent with spaces, not tabs." if "any token" in problem else " Put a space in place of the tab."
    if re.fullmatch(r"expected ',' or '[\]}]', but got '[\[{]'", problem):
        return " Inside [ ] or { }, put quotes around text that holds a bracket."
    if text.lstrip().startswith("```"):
        return " Remove the Markdown fence around it."
    if found := re.search(r"(?m)(^ *|[:-])\xa0", text):
        return f" Line {text.count(chr(10), 0, found.end()) + 1} has a no-break space: make it a plain one."
    return ""


def read_yaml(content: bytes, name: str, loader_type: type[Loader] = Loader) -> Document:
    if len(content) > MAX_BYTES:
        raise TooLarge(name, MAX_BYTES)
    try:
        loader = loader_type(content)
        root = loader.get_single_node()
        if root is None:
            return Document(name, None, None)
        _check_nodes(root, name, loader)
        return Document(name, loader.construct_document(root), root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if isinstance(error, BadValue):
            raise UsageError(
                f"{name}, line {line}: {error.problem}{'' if str(error.problem)[-1] == '?' else '.'}"
            ) from None
        advice = _advice(loader.buffer.removeprefix("\ufeff"), str(error.problem))
        raise UsageError(f"{name}, line {line}: {_problem(error)}.{advice}") from None
    except ReaderError as error:
        if error.encoding != "unicode":
            line = content.count(b"\n", 0, error.position) + 1
            raise UsageError(f"{name}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None
        line = as_text(content).count("\n", 0, error.position) + 1
        raise UsageError(f"{name}, line {line}: not valid YAML: {str(error).splitlines()[0]}.") from None
    except (ValueError, OverflowError, RecursionError) as error:
        problem = "this is nested too deep" if isinstance(error, RecursionError) else "a number is out of range"
        raise UsageError(f"{name}, line {loader.line + 1}: not valid YAML: {problem}.") from None
