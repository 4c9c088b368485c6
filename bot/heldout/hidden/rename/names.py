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

    @property
    def keeps_owner(self) -> bool:
        return self.old.owner == self.new.owner

    def is_old(self, owner: str | None, name: str) -> bool:
        """Whether an attribute of what has the path `owner` is the old name. An object with no path may be any."""
        if name != self.old.last:
            return False
        if not self.is_of_attribute:
            return owner == self.old.owner
        # A class is also reached through the modules that import it.
        return owner is None or f".{owner}.{name}".replace(":", ".").endswith(f".{self.old.member}")

    def moved_module(self, module: str) -> str:
        """A module's name after the rename. A function that is named like its module does not take that along."""
        return module if self.old.member else self.moved(module)

    def moved(self, path: str) -> str:
        """A dotted path, which may have a colon after its module, as it reads after the rename."""
        old, new = self.old, self.new
        if self.is_of_attribute:
            return re.sub(
                r"(?<=\.)\w+",
                lambda part: new.last if self.is_old(path[: part.start() - 1], part[0]) else part[0],
                path,
            )
        if not f"{path}.".replace(":", ".").startswith(f"{old.dotted}."):
            return path
        start, rest = path[: len(old.dotted)], path[len(old.dotted) :]
        if ":" not in start:
            return path if new.member and ":" in rest else new.dotted + rest
        if new.member:
            return f"{new}{rest}"
        # A module that is reached as an attribute of its package.
        if rest:
            return f"{new.module}:{rest[1:]}"
        return f"{new.owner}:{new.last}" if new.owner else path
