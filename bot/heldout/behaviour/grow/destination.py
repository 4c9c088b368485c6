"""Where grown tests are going: the public suite, the hidden reserve, or a comment."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from heldout.behaviour.grow.grown_file import GrownFile
from heldout.ci import in_ci
from heldout.errors import UsageError
from heldout.git.repo import PRIVATE_MARKER, Repo
from heldout.model.mutants import Mutant
from heldout.project.layout import is_test_code

_PROPOSED = "test_heldout_proposed.py"
_LARGEST = 20_000_000


@dataclass(frozen=True)
class Destination:
    grown: GrownFile = field(default_factory=GrownFile)
    path: str | None = None  # from the project's root, if the tests will lie in the project
    reserve: bool = False  # they will be hidden cases

    @classmethod
    def of(cls, out: Path, root: Path, *, reserve: bool) -> "Destination":
        """Check `--out` and read it. A file among hidden cases is for the reserve, even if the user does not say so."""
        if not (out.suffix == ".py" and out.stem.isidentifier()):
            raise UsageError(f"pytest could not import {out}. Give --out a name such as tests/test_grown.py.")
        file = out.resolve()
        reserve = reserve or is_hidden(file)
        if reserve and in_ci(os.environ):
            raise UsageError(
                "Tests for the reserve are not grown in CI, whose files others read. Grow them on your machine."
            )
        if reserve and file.is_relative_to(root.resolve()) and not is_hidden(file):
            raise UsageError(
                f"{out} is in the project, where it could be committed. "
                "Run `heldout hidden open DIR`, and give --out DIR/reserve/test_grown.py."
            )
        inside = file.is_relative_to(root.resolve()) and not reserve
        grown = GrownFile(Repo(root).read_working(str(file), _LARGEST) or b"", str(out))
        return cls(grown, file.relative_to(root.resolve()).as_posix() if inside else None, reserve)

    def place(self, root: Path, survivors: Sequence[Mutant]) -> str:
        """Where to try the tests: with no place of their own, beside the suite's, so that its conftest.py applies."""
        files = (PurePosixPath(test.partition("::")[0]) for mutant in survivors for test in mutant.tests)
        own = (file for file in files if not file.is_absolute() and ".." not in file.parts and is_test_code(str(file)))
        beside = next((file.with_name(_PROPOSED) for file in own if (root / file).is_file()), _PROPOSED)
        return self.path or str(beside)


def is_hidden(file: Path) -> bool:
    return any((folder / PRIVATE_MARKER).exists() for folder in file.resolve().parents)
