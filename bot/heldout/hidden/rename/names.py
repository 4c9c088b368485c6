"""The old name and the new."""

import keyword
import re
from dataclasses import dataclass

from heldout.errors import UsageError
from heldout.hidden.cases.steps import DOTTED

_BUILT_IN = (dict, list, set, str)


@dataclass(frozen=True)
class Name:
    module: str
    member: str  # empty for the module itself; `Till.refund` for a method

    @classmethod
    def parse(cls, text: str) -> "Name":
        if not re.fullmatch(f"{DOTTED}(:{DOTTED})?", text) or any(map(keyword.iskeyword, re.split("[.:]", text))):
            raise UsageError(f"{text!r} is not a name. Write `package.module`, `module:name` or `module:Class.method`.")
        module, _, member = text.partition(":")
        return cls(module, member)

    def __str__(self) -> str:
        return f"{self.module}:{self.member}" if self.member else self.module

    @property
    def dotted(self) -> str:
        return str(self).replace(":", ".")

    @property
    def owner(self) -> str:
        return self.dotted.rpartition(".")[0]

    @property
    def last(self) -> str:
        return self.dotted.rpartition(".")[2]


@dataclass(frozen=True)
class Rename:
    old: Name
    new: Name

    def __post_init__(self) -> None:
        old, new = self.old, self.new
        if old == new:
            raise UsageError("The two names are the same.")
        if bool(old.member) != bool(new.member):
            raise UsageError("Give two modules, or two names that each have a colon after their module.")
        if "." in old.member + new.member and old.owner != new.owner:
            raise UsageError("A method must stay in its class. Rename the class first, and then the method.")
        if self.is_of_attribute and any(hasattr(kind, old.last) for kind in _BUILT_IN):
            raise UsageError(
                f"Python's own objects have `{old.last}` too, so its uses cannot be told apart. "
                "Edit the cases with `heldout hidden open`, and seal them with a reason."
            )

    @property
    def is_of_attribute(self) -> bool:
        """Whether it renames a method or an attribute of a class, which cases reach through objects."""
        return "." in self.old.member

    def moved(self, dotted: str) -> str | None:
        """The new path of the old name, or of anything inside it."""
        inside = f"{dotted}.".startswith(f"{self.old.dotted}.")
        return self.new.dotted + dotted.removeprefix(self.old.dotted) if inside else None
