"""The cases in a set's files, read without running anything. Every error here is a `PrivateError`."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from heldout.errors import PrivateError
from heldout.hidden.cases.counting import Count, count_tests
from heldout.hidden.cases.data_cases import Entry, is_case_file, read_entries
from heldout.hidden.cases.pytest_cases import Source
from heldout.hidden.results import Kind, Label
from heldout.project.layout import is_test_file
from heldout.worker.values import encode


@dataclass(frozen=True)
class Case:
    """A test function, with all its parameters, or one YAML entry."""

    id: str  # "file::name"
    file: str
    kind: Kind
    label: Label
    digest: str  # changes with the case, or with any file that it can use
    entry: Entry | None = None
    count: Count = field(default_factory=Count)  # the cases that a run reports for it


@dataclass(frozen=True)
class Catalog:
    files: Mapping[str, bytes]
    cases: tuple[Case, ...]
    visible: Mapping[str, frozenset[str]]  # for each pytest file, the files that enter the sandbox with it
    labels: frozenset[Label]  # every mark that the maintainers wrote

    def only(self, files: Collection[str]) -> "Catalog":
        """The cases of these files, with all that supports them."""
        cases = tuple(case for case in self.cases if case.file in files)
        return replace(self, cases=cases, visible={path: seen for path, seen in self.visible.items() if path in files})


def list_cases(files: Mapping[str, bytes]) -> tuple[Case, ...]:
    return read_catalog(files).cases


def count_cases(cases: Iterable[Case]) -> Count:
    """The one way in which cases are counted for people: as a run reports them."""
    return Count.total(case.count for case in cases)


def read_catalog(files: Mapping[str, bytes]) -> Catalog:
    sources = {path: Source.parse(path, files[path]) for path in sorted(files) if path.endswith(".py")}
    modules = {module_of(path): path for path in sources}
    entries = {
        path: read_entries(path, files[path], frozenset(modules))
        for path in sorted(files)
        if is_case_file(path, files[path])
    }
    references = {path for listed in entries.values() for entry in listed for path in _references(entry, modules)}
    oracle_side = _with_imports(references, sources, modules)
    tests = [path for path in sources if is_test_file(path)]
    common = {path for path in files if path not in entries and path not in tests and path not in oracle_side}

    cases, visible = [], {}
    for path in tests:
        conftests = [str(folder / "conftest.py") for folder in PurePosixPath(path).parents]
        imported = _with_imports([path, *filter(sources.__contains__, conftests)], sources, modules)
        if leaked := imported & references:
            raise PrivateError(
                f"{path} imports the reference {min(leaked)}, which the code under test could then read. "
                "Move what they share into a helper."
            )
        visible[path] = frozenset(common | imported)
        support = _digest(sources[path].shared_code, files_digest(files, visible[path] - {path}))
        counts = count_tests(sources[path], (sources[file] for file in conftests if file in sources))
        for test in sources[path].tests:
            digest = _digest(sources[path].text(test.lines), support)
            cases.append(Case(f"{path}::{test.name}", path, Kind.PYTEST, test.label, digest, count=counts[test.name]))
    for path, listed in entries.items():
        for entry in listed:
            used = _with_imports(_references(entry, modules), sources, modules) if entry.oracle else ()
            written = json.dumps(encode(_settings(entry)))
            digest = _digest(written, files_digest(files, used))
            cases.append(Case(f"{path}::{entry.name}", path, entry.kind, entry.label, digest, entry))
    labels = frozenset(label for source in sources.values() for label in source.labels)
    return Catalog(files, tuple(cases), visible, labels)


def altered_cases(before: Iterable[Case], after: Iterable[Case]) -> frozenset[str]:
    """Ids of the cases that were changed or dropped."""
    kept = {(case.id, case.digest, case.label.issue) for case in after}
    return frozenset(case.id for case in before if (case.id, case.digest, case.label.issue) not in kept)


def _settings(entry: Entry) -> dict[str, Any]:
    """An entry's settings, less the defaults, so that a new one changes no digest, and less the public words."""
    blank = vars(Entry(name="", category=entry.category, hint=entry.hint, regression=entry.regression))
    given = vars(entry) | {"steps": [step.settings for step in entry.steps]}
    return {key: value for key, value in given.items() if value != blank[key]}


def module_of(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _references(entry: Entry, modules: Mapping[str, str]) -> list[str]:
    return [modules[target.partition(":")[0]] for target in (entry.oracle, entry.inputs) if target]


def _with_imports(paths: Iterable[str], sources: Mapping[str, Source], modules: Mapping[str, str]) -> set[str]:
    found, pending = set(), list(paths)
    while pending:
        if (path := pending.pop()) not in found:
            found.add(path)
            beside = "".join(f"{folder}." for folder in path.split("/")[:-1])
            names = (prefix + name for name in sources[path].imports for prefix in ("", beside))
            pending += [modules[name] for name in names if name in modules]
    return found


def files_digest(files: Mapping[str, bytes], paths: Iterable[str]) -> str:
    return _digest(*(f"{path} {hashlib.sha256(files[path]).hexdigest()}" for path in sorted(paths)))


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
