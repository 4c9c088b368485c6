"""Data and oracle cases, as a `*.yml` file of the hidden folder gives them."""

import re
import shlex
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Annotated, Any

from annotated_types import Ge, Gt, Le, MinLen

from heldout.config.section import Section
from heldout.errors import UsageError, private_errors
from heldout.hidden.cases.values import Tolerance, ValueLoader
from heldout.hidden.results import Kind, Label
from heldout.worker.values import NotPlain, encode
from heldout.yamlfile import Document, Location, near_miss, read_yaml

_DOTTED = r"[^\W\d]\w*(\.[^\W\d]\w*)*"
_VALUES = ("args", "kwargs", "expect")
_ANY_CASE = {"name", "category", "hint", "issue", "regression", "timeout"}
# The key that says what kind of case an entry is, and the keys that go with it. The first that is present decides.
_SHAPES = {
    "command": {"stdin", "files", "stdout", "stderr", "exit_code", "expect_files"},
    "oracle": {"call", "inputs", "examples", "tolerance", "relative_tolerance"},
    "raises": {"call", "args", "kwargs", "message"},
    "expect": {"call", "args", "kwargs", "tolerance", "relative_tolerance"},
}


@dataclass(frozen=True, kw_only=True)
class Entry(Section):
    """One case: a `call` with `expect`, `raises` or `oracle`; or a `command`."""

    name: Annotated[str, MinLen(1)]
    """Private, and unique in its file."""
    category: str | None = None
    """Public: shown with a count when the case fails."""
    hint: str | None = None
    """Public: shown when the case fails."""
    issue: Annotated[int, Ge(1)] | None = None
    """The case must pass in a pull request that claims to close this issue."""
    regression: bool | None = None
    """The case protects existing behaviour, so it needs no calibration."""
    timeout: Annotated[float, Gt(0), Le(86_400)] | None = None
    """Seconds that the case may take. Default: `hidden.timeout`."""

    call: str | None = None
    """What to call, as `package.module:function`."""
    args: list[Any] = field(default_factory=list)
    """Positional arguments."""
    kwargs: dict[str, Any] = field(default_factory=dict)
    """Keyword arguments."""
    expect: Any = None
    """The result, of the same type all the way down."""
    tolerance: Annotated[float, Ge(0), Le(1e308)] = 0
    """How far each number of the result may be off."""
    relative_tolerance: Annotated[float, Ge(0), Le(1e308)] = 0
    """The same, as a share of the expected number."""
    raises: str | None = None
    """The name of the exception, or of one of its bases."""
    message: str | None = None
    """Text that the exception's message must contain."""

    oracle: str | None = None
    """The reference implementation, as `module:function` in the hidden folder."""
    inputs: str | None = None
    """A Hypothesis strategy for the arguments, as `module:name`. Default: from the reference's type hints."""
    examples: Annotated[int, Ge(1), Le(10_000)] = 100
    """How many inputs to generate."""

    command: str | list[str] | None = None
    """A program and its arguments, run without a shell in an empty folder. `$PROJECT` is the project's root."""
    stdin: str = ""
    """The command's input."""
    files: dict[str, str] = field(default_factory=dict)
    """Files to put in that folder first."""
    stdout: str | None = None
    """All that the command prints. A final newline may be left out."""
    stderr: str | None = None
    """Text that the command's error output must contain."""
    exit_code: int = 0
    """The command's exit code."""
    expect_files: dict[str, str] = field(default_factory=dict)
    """Files that the folder must hold afterwards."""

    @property
    def kind(self) -> Kind:
        return Kind.ORACLE if self.oracle else Kind.DATA

    @property
    def label(self) -> Label:
        return Label(self.category, self.hint, self.issue, self.regression)

    @property
    def allowed(self) -> Tolerance:
        return Tolerance(self.tolerance, self.relative_tolerance)

    @property
    def words(self) -> list[str]:
        return shlex.split(self.command) if isinstance(self.command, str) else list(self.command or ())


@dataclass(frozen=True)
class CaseFile(Section):
    """Hidden data and oracle cases for heldout."""

    cases: list[Entry]


def is_case_file(path: str, content: bytes) -> bool:
    """Whether it holds data cases. `.yaml` is left for the pytest cases' own data, unless it plainly holds cases."""
    if path.endswith(".yaml"):
        return bool(re.search(rb"(?m)^(\xef\xbb\xbf)?cases:", content))
    return path.endswith(".yml")


@private_errors()
def read_entries(path: str, content: bytes, modules: frozenset[str]) -> list[Entry]:
    """Read and check a file of cases. `modules` are those of the hidden folder, where a reference must be."""
    document = read_yaml(content, path, ValueLoader)
    if document.data is None or document.data == {"cases": None}:
        return []
    if not isinstance(document.data, dict) or not any(near_miss(str(key), ["cases"]) for key in document.data):
        raise UsageError(
            f"{path}, line 1: a file of cases begins with `cases:`, and the list comes under that. "
            "If this is data for a pytest case, end its name in .yaml."
        )
    written = document.data.get("cases")
    for index, keys in enumerate(written if isinstance(written, list) else ()):
        _check_command(document, ("cases", index, "command"), keys.get("command") if isinstance(keys, dict) else None)
    outline = {**document.data, "cases": list(map(_outline, written))} if isinstance(written, list) else document.data
    entries = replace(document, data=outline).validate(CaseFile).cases

    first_lines: dict[str, int] = {}
    for index, keys in enumerate(document.data["cases"]):
        entry = entries[index] = replace(entries[index], **{key: keys[key] for key in _VALUES if key in keys})
        _check_keys(document, ("cases", index), keys)
        _check_values(document, ("cases", index), entry, modules)
        if entry.name in first_lines:
            raise document.error(("cases", index, "name"), f"line {first_lines[entry.name]} has a case of this name.")
        first_lines[entry.name] = document.line(("cases", index))
    return entries


def _outline(keys: Any) -> Any:
    """An entry without its values, which JSON could not carry to the validator."""
    if not isinstance(keys, dict):
        return keys
    outline = dict(keys)
    if "expect" in keys:
        outline["expect"] = None
    if isinstance(keys.get("args"), list):
        outline["args"] = []
    if isinstance(keys.get("kwargs"), dict):
        outline["kwargs"] = {}
    return outline


def _check_command(document: Document, at: Location, command: Any) -> None:
    """Check a command's type before the validator, which would speak of each form that a command may take."""
    words = command if isinstance(command, list) else [command]
    if command is not None and not all(isinstance(word, str) for word in words):
        raise document.error(at, "should be text, or a list of texts. Put a number in quotes.")


def _check_keys(document: Document, at: Location, keys: dict[str, Any]) -> None:
    shape = next((key for key in _SHAPES if key in keys), None)
    if shape is None or (shape != "command" and not keys.get("call")):
        raise document.error(at, "a case needs a `call` with `expect`, `raises` or `oracle`; or a `command`.")
    if shape != "expect" and not keys[shape]:
        raise document.error((*at, shape), "this is empty.")
    if "issue" in keys and keys["issue"] is None:
        raise document.error((*at, "issue"), "give the number alone: to YAML, `#` starts a comment.")
    for key in keys:
        if key not in _ANY_CASE | _SHAPES[shape] | {shape}:
            raise document.error((*at, key), f"this does not go with `{shape}`.")


def _check_values(document: Document, at: Location, entry: Entry, modules: frozenset[str]) -> None:
    for key, target in (("call", entry.call), ("oracle", entry.oracle), ("inputs", entry.inputs)):
        if target is not None and not re.fullmatch(f"{_DOTTED}:{_DOTTED}", target):
            raise document.error((*at, key), "write this as `package.module:name`, with a colon before the name.")
        if target and key != "call" and (module := target.partition(":")[0]) not in modules:
            raise document.error((*at, key), f"the hidden folder has no {module.replace('.', '/')}.py.")
    if entry.raises and not re.fullmatch(f"{_DOTTED}(:{_DOTTED})?", entry.raises):
        raise document.error((*at, "raises"), "give only the exception's name here, and its text under `message`.")
    for key, files in (("files", entry.files), ("expect_files", entry.expect_files)):
        for name in files:
            if str(PurePosixPath(name)) != name or name.startswith("/") or {"..", "."} & set(name.split("/")):
                raise document.error((*at, key, name), "give a plain path inside the command's folder.")
    for key in _VALUES:
        try:
            encode(getattr(entry, key))
        except NotPlain as error:
            raise document.error((*at, key), f"this is {error}.") from None
    if not all(isinstance(name, str) for name in entry.kwargs):
        raise document.error((*at, "kwargs"), "every name must be text.")
    try:
        if entry.command and not entry.words:
            raise ValueError("it names no program")
    except ValueError as error:
        raise document.error((*at, "command"), f"{str(error).lower()}.") from None
