"""`hidden.rotation`: when cases are worn, and what becomes of them."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Le

from heldout.config.section import Section


@dataclass(frozen=True)
class RotationConfig(Section):
    """When a case is worn, and what becomes of it."""

    days: Annotated[int, Ge(1), Le(36_500)] = 90
    """A case is worn after more days in use than this."""
    evaluations: Annotated[int, Ge(1)] = 200
    """A case is worn after more evaluations than this."""
    publish: str | None = None
    """A folder, such as `tests/retired`, in which to offer retired cases as public tests. Default: they stay sealed."""

    def __post_init__(self) -> None:
        parts = (self.publish or "").rstrip("/").split("/")
        if self.publish is not None and any(not part or part.startswith(".") for part in parts):
            raise ValueError("`publish` should be a plain folder within the project, such as tests/retired")
