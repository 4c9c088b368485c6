"""The steps of a data case as they are written, and the mistakes that can be made in them."""

import keyword
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import pydantic
from annotated_types import Ge, Le

from heldout.config.section import Section
from heldout.worker.scenario import NAME, Action, Step, parse_target
from heldout.worker.values import Formatted, NotPlain, Partial, Record, Ref, encode, parts_of
from heldout.yamlfile import Document, Location, near_miss

MAX_STEPS = 1000
DOTTED = rf"{NAME}(\.{NAME})*"
VALUES = ("args", "kwargs", "expect", "to")
_RETURNS = {"expect", "tolerance", "relative_tolerance"}
_RAISES = {"raises", "message"}
# The key that says what a step does, and the keys that go with it.
_ACTIONS = {
    "call": {"args", "kwargs", "enter", "as", *_RETURNS, *_RAISES},
    "get": {"enter", "as", *_RETURNS, *_RAISES},
    "set": {"to", *_RAISES},
    "exit": _RAISES,
}
_ABSENT: Any = object()  # `null` is a value


@dataclass(frozen=True, kw_only=True)
class StepEntry(Section):
    """One step: a `call`, `get`, `set` or `exit`. A target is `package.module:name`, or starts from an earlier `as`."""

    call: str | None = None
    """What to call. The result is awaited if it can be."""
    args: list[Any] = field(default_factory=list)
    """Positional arguments. `!ref NAME` is an earlier result."""
    kwargs: dict[str, Any] = field(default_factory=dict)
    """Keyword arguments."""
    get: str | None = None
    """An attribute, an item or a module's value to read."""
    set: str | None = None
    """An attribute or an item to assign."""
    to: Any = field(default_factory=lambda: _ABSENT)
    """The value for `set`."""
    enter: bool = False
    """The result is a context manager: enter it, until an `exit` or the end of the case."""
    exit: str | None = None
    """Leave the context manager that was entered last. Give its `as`, or its target if it has none."""
    name: Annotated[str | None, pydantic.Field(alias="as")] = None
    """A name for the result, by which later steps use it."""
    expect: Any = field(default_factory=lambda: _ABSENT)
    """The result, of the same type all the way down."""
    tolerance: Annotated[float, Ge(0), Le(1e308)] | None = None
    """How far each number of the result may be off. Default: the case's."""
    relative_tolerance: Annotated[float, Ge(0), Le(1e308)] | None = None
    """The same, as a share of the expected number."""
    raises: str | None = None
    """The name of the exception, or of one of its bases."""
    message: str | None = None
    """Text that the exception's message must contain."""

    @property
    def expects_value(self) -> bool:
        return self.expect is not _ABSENT

    @property
    def step(self) -> Step:
        """What it does, without what it expects."""
        if self.exit:
            return Step(Action.EXIT)
        if self.set:
            return Step(Action.SET, self.set, [self.to])
        action = Action.CALL if self.call else Action.GET
        name = self.name or ("_entered" if self.enter and self.expects_value else None)  # `with` has no other value
        return Step(action, self.call or self.get or "", self.args, self.kwargs, self.enter, name)

    @property
    def settings(self) -> dict[str, Any]:
        """Its keys, less the defaults, so that a new key changes no digest."""
        blank = vars(StepEntry())
        return {key: value for key, value in sorted(vars(self).items()) if value != blank[key]}


class SetupStep(StepEntry):
    """A step of a file's `setup`. If it fails, the case never reached what it is about."""


def outline(keys: Any) -> Any:
    """A case, a step or a list of them without the values, which JSON could not carry to the validator."""
    if isinstance(keys, list):
        return [outline(each) if isinstance(each, dict) else each for each in keys]
    if not isinstance(keys, dict):
        return keys
    emptied: dict[str, Any] = {key: None for key in ("expect", "to") if key in keys}
    emptied |= {key: kind() for key, kind in (("args", list), ("kwargs", dict)) if isinstance(keys.get(key), kind)}
    return keys | emptied | {key: outline(keys[key]) for key in ("cases", "setup", "steps") if key in keys}


def read_steps(
    document: Document, at: Location, written: list[Any], steps: Sequence[StepEntry], before: Sequence[StepEntry] = ()
) -> list[StepEntry]:
    """Check validated `steps`, and give them their values back. They follow the steps `before`, which are checked."""
    read, known = list(before), _Known()
    for step in before:
        known.note(step)
    for index, (keys, step) in enumerate(zip(written, steps, strict=True)):
        step, here = replace(step, **{key: keys[key] for key in VALUES if key in keys}), (*at, index)
        action = _check_keys(document, here, keys)
        check_values(document, here, keys)
        for key, problem in (*_unknown_names(keys, action, known), *_misnamed(step, known)):
            raise document.error((*here, key), problem)
        known.note(step)
        read.append(step)
    return read


@dataclass
class _Known:
    """What the steps so far have named and entered."""

    names: list[str] = field(default_factory=list)
    entered: list[str] = field(default_factory=list)

    def note(self, step: StepEntry) -> None:
        if step.name:
            self.names.append(step.name)
        if step.enter and not step.raises:
            self.entered.append(step.name or step.step.target)
        if step.exit:
            self.entered.pop()


def _check_keys(document: Document, at: Location, keys: dict[str, Any]) -> str:
    action = next((key for key in _ACTIONS if key in keys), None)
    if action is None:
        raise document.error(at, "a step needs `call`, `get`, `set` or `exit`.")
    for key in keys:
        if key != action and key not in _ACTIONS[action]:
            raise document.error((*at, key), f"this does not go with `{action}`.")
        if key in (action, "as", "raises") and not keys[key]:
            raise document.error((*at, key), "this is empty.")
        if "raises" in keys and key in (*_RETURNS, "as"):
            raise document.error((*at, key), "this does not go with `raises`: a step that raises has no result.")
        if key in (needs := {"message": "raises", **dict.fromkeys(_RETURNS, "expect")}) and needs[key] not in keys:
            raise document.error((*at, key), f"this needs `{needs[key]}`.")
    if action == "set" and "to" not in keys:
        raise document.error((*at, "set"), "give the value under `to`.")
    return action


def check_values(document: Document, at: Location, keys: dict[str, Any]) -> None:
    """Check what a step, or a case of one call, gives and expects."""
    if keys.get("raises") and not re.fullmatch(f"{DOTTED}(:{DOTTED})?", keys["raises"]):
        raise document.error((*at, "raises"), "give only the exception's name here, and its text under `message`.")
    if not all(isinstance(name, str) for name in keys.get("kwargs", ())):
        raise document.error((*at, "kwargs"), "every name must be text.")
    for key in filter(keys.__contains__, VALUES):
        try:
            encode(keys[key])
        except NotPlain as error:
            raise document.error((*at, key), f"this is {error}.") from None
        for part in parts_of(keys[key]):
            if key == "expect" and isinstance(part, Ref | Formatted):
                problem = "write the value itself. With `!ref` or `!format`, the code would supply its own answer."
                raise document.error((*at, key), problem)
            if key != "expect" and (isinstance(part, Partial) or (isinstance(part, Record) and not part.type)):
                raise document.error((*at, key), "`!partial` and `!object` describe a result, so only under `expect`.")


def references(keys: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The targets that a step's values refer to, each with its key."""
    return ((key, part.target) for key in VALUES for part in parts_of(keys.get(key)) if isinstance(part, Ref))


def _unknown_names(keys: dict[str, Any], action: str, known: _Known) -> Iterator[tuple[str, str]]:
    for key, text in [*([(action, keys[action])] if action != "exit" else ()), *references(keys)]:
        try:
            target = parse_target(text)
        except ValueError:
            target = None
        if target is None or target.module == "":
            yield key, "write `package.module:name`, or an earlier `as`, and after it only `.attribute` or `[key]`."
        elif target.module is None and target.name not in known.names:
            advice = near_miss(target.name, known.names) or " To import it, write `package.module:name`, with a colon."
            yield key, f"no earlier step has `as: {target.name}`.{advice}"
        elif key == "set" and target.module is None and not target.path:
            yield key, "give an attribute or an item to set. Only `as` binds a name."


def _misnamed(step: StepEntry, known: _Known) -> Iterator[tuple[str, str]]:
    if step.name and (not re.fullmatch(NAME, step.name) or keyword.iskeyword(step.name)):
        yield "as", "give one word that Python would take as a variable's name."
    if step.exit and step.exit not in known.entered:
        yield "exit", f"no step with `enter: true` and `as: {step.exit}` is still open."
    elif step.exit and step.exit != known.entered[-1]:
        yield "exit", f"`{known.entered[-1]}` was entered later, so exit that first."
