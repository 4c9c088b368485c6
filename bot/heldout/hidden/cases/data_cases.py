"""Data and oracle cases, as a `*.yml` file of the hidden folder gives them."""

import functools
import itertools
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Annotated, Any

from annotated_types import Ge, Gt, Le, MaxLen, MinLen

from heldout.config.section import Section
from heldout.errors import UsageError, private_errors
from heldout.hidden.cases.steps import (
    DOTTED,
    MAX_STEPS,
    VALUES,
    SetupStep,
    StepEntry,
    check_values,
    outline,
    read_steps,
    references,
)
from heldout.hidden.cases.values import Tolerance, ValueLoader
from heldout.hidden.results import Kind, Label
from heldout.worker.scenario import NAME
from heldout.yamlfile import Document, Location, near_miss, read_yaml

MAX_STEPS_IN_ALL = 100_000  # of a file's written cases, or of one oracle case
_ANY_CASE = {"name", "category", "hint", "issue", "regression", "timeout"}
# The key that says what kind of case an entry is, and the keys that go with it. The first that is present decides.
_SHAPES = {
    "command": {"stdin", "files", "stdout", "stderr", "exit_code", "expect_files"},
    "steps": {"tolerance", "relative_tolerance"},
    "oracle": {"call", "inputs", "examples", "methods", "length", "clock", "tolerance", "relative_tolerance"},
    "raises": {"call", "args", "kwargs", "message"},
    "expect": {"call", "args", "kwargs", "tolerance", "relative_tolerance"},
}


@dataclass(frozen=True, kw_only=True)
class Entry(Section):
    """One case: a `call` with `expect`, `raises` or `oracle`; or `steps`; or a `command`."""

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

    steps: Annotated[list[StepEntry], MaxLen(MAX_STEPS)] = field(default_factory=list)
    """Calls and reads, of which a later one can use an earlier one's result."""

    oracle: str | None = None
    """The reference implementation, as `module:function` in the hidden folder."""
    inputs: str | None = None
    """A Hypothesis strategy for the arguments, as `module:name`. Default: from the reference's type hints."""
    examples: Annotated[int, Ge(1), Le(10_000)] = 100
    """How many inputs to generate."""
    methods: list[str] = field(default_factory=list)
    """Where `call` and `oracle` are classes: the methods to call and the attributes to read, in generated orders."""
    length: Annotated[int, Ge(1), Le(MAX_STEPS)] = 30
    """How many of those each example has."""
    clock: str | None = None
    """How the class learns the time: a parameter of its constructor or methods, or a function such as `time.time`."""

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
    def all_steps(self) -> list[StepEntry]:
        """The steps of a case that is written out. A single call is one step."""
        if self.oracle or not self.call:
            return self.steps
        step = StepEntry(call=self.call, args=self.args, kwargs=self.kwargs)
        return [
            replace(step, raises=self.raises, message=self.message)
            if self.raises
            else replace(step, expect=self.expect)
        ]

    @property
    def own_steps(self) -> list[StepEntry]:
        """Its steps, without the file's `setup`."""
        return [step for step in self.all_steps if not isinstance(step, SetupStep)]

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
    def run_as_main(self) -> list[str]:
        """The modules that its command names with `-m`."""
        return [word for option, word in itertools.pairwise(self.words) if option == "-m"]

    @property
    def words(self) -> list[str]:
        return shlex.split(self.command) if isinstance(self.command, str) else list(self.command or ())


@dataclass(frozen=True)
class CaseFile(Section):
    """Hidden data and oracle cases for heldout."""

    cases: list[Entry]
    setup: Annotated[list[StepEntry], MaxLen(MAX_STEPS)] = field(default_factory=list)
    """Steps that come first in each case of this file that has `steps`."""


def is_case_file(path: str, content: bytes) -> bool:
    """Whether it holds data cases. `.yaml` is left for the pytest cases' own data, unless it plainly holds cases."""
    if path.endswith(".yaml"):
        return bool(re.search(rb"(?m)^(\xef\xbb\xbf)?cases:", content))
    return path.endswith(".yml")


@functools.lru_cache(maxsize=1024)  # a check reads the set as it stood before each amendment
@private_errors()
def read_entries(path: str, content: bytes, modules: frozenset[str]) -> Sequence[Entry]:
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
    file = replace(document, data=outline(document.data)).validate(CaseFile)
    if sum(len(file.setup) + len(entry.steps) for entry in file.cases if entry.steps) > MAX_STEPS_IN_ALL:
        raise document.error(("cases",), f"these have more than {MAX_STEPS_IN_ALL:,} steps in all. Split the file.")
    setup = read_steps(document, ("setup",), document.data.get("setup", []), file.setup)
    setup = [SetupStep(**vars(step)) for step in setup]
    if setup and not any(entry.steps for entry in file.cases):
        raise document.error(("setup",), "this is for the cases that have `steps`, and the file has none.")

    entries: list[Entry] = []
    first_lines: dict[str, int] = {}
    for index, (keys, entry) in enumerate(zip(document.data["cases"], file.cases, strict=True)):
        entries.append(_read_entry(document, ("cases", index), keys, entry, setup))
        _check_names(document, ("cases", index), entry, modules)
        if entry.name in first_lines:
            raise document.error(("cases", index, "name"), f"line {first_lines[entry.name]} has a case of this name.")
        first_lines[entry.name] = document.line(("cases", index))
    return entries


def _read_entry(document: Document, at: Location, keys: dict[str, Any], entry: Entry, setup: list[StepEntry]) -> Entry:
    """Check a validated entry, and give it its values back."""
    _check_keys(document, at, keys)
    check_values(document, at, keys)
    _check_methods(document, at, keys, entry)
    for key, target in references(keys):
        if ":" not in target.partition("[")[0]:
            raise document.error((*at, key), "only a case with `steps` has earlier results to refer to.")
    if not entry.steps:
        return replace(entry, **{key: keys[key] for key in VALUES if key in keys})
    if not any({"expect", "raises"} & step.keys() for step in keys["steps"]):
        raise document.error((*at, "steps"), "no step has `expect` or `raises`, so wrong answers would pass.")
    steps = read_steps(document, (*at, "steps"), keys["steps"], entry.steps, setup)
    return replace(entry, steps=steps)


def _check_methods(document: Document, at: Location, keys: dict[str, Any], entry: Entry) -> None:
    for key in ("methods", "length", "clock"):
        if key in keys and not entry.methods:
            raise document.error((*at, key), "list the methods to call under `methods`.")
    for index, name in enumerate(entry.methods):
        if not re.fullmatch(NAME, name):
            raise document.error((*at, "methods", index), "give only the name of a method or an attribute.")
    if entry.clock is not None and not re.fullmatch(DOTTED, entry.clock):
        raise document.error((*at, "clock"), "give a parameter's name, or a function's such as `time.monotonic`.")
    if entry.methods and entry.examples * entry.length > MAX_STEPS_IN_ALL:
        raise document.error((*at, "examples"), f"`examples` times `length` may be at most {MAX_STEPS_IN_ALL:,}.")


def _check_command(document: Document, at: Location, command: Any) -> None:
    """Check a command's type before the validator, which would speak of each form that a command may take."""
    words = command if isinstance(command, list) else [command]
    if command is not None and not all(isinstance(word, str) for word in words):
        raise document.error(at, "should be text, or a list of texts. Put a number in quotes.")


def _check_keys(document: Document, at: Location, keys: dict[str, Any]) -> None:
    shape = next((key for key in _SHAPES if key in keys), None)
    if shape is None or (shape not in ("command", "steps") and not keys.get("call")):
        raise document.error(
            at, "a case needs a `call` with `expect`, `raises` or `oracle`; or `steps`; or a `command`."
        )
    if shape != "expect" and not keys[shape]:
        raise document.error((*at, shape), "this is empty.")
    if "issue" in keys and keys["issue"] is None:
        raise document.error((*at, "issue"), "give the number alone: to YAML, `#` starts a comment.")
    for key in keys:
        if key not in _ANY_CASE | _SHAPES[shape] | {shape}:
            raise document.error((*at, key), f"this does not go with `{shape}`.")


def _check_names(document: Document, at: Location, entry: Entry, modules: frozenset[str]) -> None:
    for key, target in (("call", entry.call), ("oracle", entry.oracle), ("inputs", entry.inputs)):
        if target is not None and not re.fullmatch(f"{DOTTED}:{DOTTED}", target):
            raise document.error((*at, key), "write this as `package.module:name`, with a colon before the name.")
        if target and key != "call" and (module := target.partition(":")[0]) not in modules:
            raise document.error((*at, key), f"the hidden folder has no {module.replace('.', '/')}.py.")
    for key, files in (("files", entry.files), ("expect_files", entry.expect_files)):
        for name in files:
            if str(PurePosixPath(name)) != name or name.startswith("/") or {"..", "."} & set(name.split("/")):
                raise document.error((*at, key, name), "give a plain path inside the command's folder.")
    try:
        if entry.command and not entry.words:
            raise ValueError("it names no program")
    except ValueError as error:
        raise document.error((*at, "command"), f"{str(error).lower()}.") from None
