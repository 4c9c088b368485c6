"""Hidden cases that ask only what a public test asks already. It finds exact copies, not paraphrases."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from heldout.errors import UsageError
from heldout.hidden.cases.asked import asked_by, calls_in, literal_calls, repeats, shape_of, tests_in
from heldout.hidden.cases.catalog import Catalog
from heldout.hidden.cases.pytest_cases import Source
from heldout.hidden.results import Kind
from heldout.project.layout import is_test_code
from heldout.project.tree import walk_tree


def find_copies(catalog: Catalog, root: Path) -> dict[str, str]:
    """The public test that each copies, by the hidden case's id."""
    public: dict[str, str] = {}
    with_steps = {case.id: case.entry for case in catalog.cases if case.entry and case.entry.steps}
    copies: dict[str, str] = {}
    for source in _public_sources(root):
        for name, node in tests_in(source):
            made = Counter(calls_in(node))
            copies |= {case: f"{source.path}::{name}" for case, entry in with_steps.items() if repeats(entry, made)}
            for asked in (shape_of(node), *literal_calls(node)):
                public.setdefault(asked, f"{source.path}::{name}")
    hidden = {
        f"{path}::{name}": shape_of(node)
        for path in catalog.visible
        for name, node in tests_in(Source.parse(path, catalog.files[path]))
    }
    for case in catalog.cases:
        if case.kind is Kind.DATA and case.entry and case.entry.call:
            hidden[case.id] = asked_by(case.entry)
    return copies | {case: public[asked] for case, asked in hidden.items() if asked in public}


def _public_sources(root: Path) -> Iterator[Source]:
    for path, entry in walk_tree(root):
        if path.endswith(".py") and is_test_code(path) and entry.is_file(follow_symlinks=False):
            with contextlib.suppress(UsageError):  # a file that does not parse holds no test that runs
                yield Source.parse(path, Path(entry).read_bytes())
