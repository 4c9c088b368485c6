"""The `mutation` section."""

from dataclasses import dataclass
from typing import Annotated, Final, Literal

from annotated_types import Gt, MinLen

from heldout.config.section import Section

_DEFAULT_OPERATORS: Final = ("mutmut", "statements")


@dataclass(frozen=True)
class IgnoreRule(Section):
    """Mutants that are not worth a test. A mutant is ignored when it matches every field that is given."""

    reason: Annotated[str, MinLen(1)]
    """Why. It is shown in the report."""
    id: str | None = None
    """A mutant's id, in quotes."""
    path: str | None = None
    """A file, a folder or a glob."""
    function: str | None = None
    """A dotted name or a glob, such as `*.__repr__`."""
    operator: str | None = None
    """An operator's name, as the report gives it."""

    def __post_init__(self) -> None:
        if not (self.id or self.path or self.function or self.operator):
            raise ValueError("say what to ignore, with `id`, `path`, `function` or `operator`")


@dataclass(frozen=True)
class MutationConfig(Section):
    """What is mutated, and for how long."""

    paths: tuple[str, ...] = ()
    """Files, folders or globs to mutate. Default: all Python but tests, docs, examples and build scripts."""
    exclude: tuple[str, ...] = ()
    """Files, folders or globs never to mutate."""
    operators: Annotated[tuple[Literal["mutmut", "statements", "cosmic-ray"], ...], MinLen(1)] = _DEFAULT_OPERATORS
    """The sets of operators to use."""
    budget: Annotated[float, Gt(0)] = 600
    """Seconds to spend on mutants. Those left over are reported as not run."""
    test_timeout: Annotated[float, Gt(0)] = 300
    """Seconds that collection, or one test, may take with no mutant. A test that takes longer has failed."""
    ignore: tuple[IgnoreRule, ...] = ()
    """Mutants to leave out, each with its reason."""
    pytest_args: tuple[str, ...] = ()
    """Arguments for every run of the public tests."""
