"""A rename in every case of a set."""

import re
from collections.abc import Iterator
from dataclasses import replace

from heldout.hidden.cases.catalog import list_cases, module_of, read_catalog
from heldout.hidden.cases.data_cases import is_case_file
from heldout.hidden.rename.in_python import renamed_python, renamed_reference
from heldout.hidden.rename.in_yaml import renamed_yaml
from heldout.hidden.rename.names import Rename
from heldout.hidden.sealed.contents import RESERVE, CaseSet, Files, now
from heldout.model.text import as_text


def renamed_set(cases: CaseSet, rename: Rename) -> CaseSet:
    """The set with the new name, in use and in reserve. Each case keeps its calibration, since it asks the same."""
    catalogs = (read_catalog(cases.active), read_catalog(cases.usable_reserve))
    with_tests = {path for catalog in catalogs for paths in catalog.visible.values() for path in paths}
    oracles = (case.entry for catalog in catalogs for case in catalog.cases if case.entry and case.entry.methods)
    references = {
        entry.oracle.partition(":")[0]
        for entry in oracles
        if entry.oracle and rename.is_of_attribute and rename.is_old(entry.call, rename.old.last)
    }

    def renamed(path: str, content: bytes) -> bytes:
        if is_case_file(path, content):
            return renamed_yaml(content, rename)
        if path.endswith(".py") and module_of(path.removeprefix(RESERVE)) in references:
            return renamed_reference(content, rename)
        is_test_code = path.endswith(".py") and path.removeprefix(RESERVE) in with_tests
        return renamed_python(content, rename) if is_test_code else content

    amended = cases.with_layout({path: renamed(path, content) for path, content in cases.layout.items()}, now())
    digests = {case.id: case.digest for case in list_cases(amended.active)}
    kept = {
        case: replace(result, digest=digests[case]) for case, result in cases.calibrated().items() if case in digests
    }
    return replace(amended, calibrations={**cases.calibrations, **kept})


def mentions(layout: Files, rename: Rename) -> Iterator[str]:
    """The lines that may still use the old name, as `path:line: text`."""
    old, new = rename.old, rename.new
    # What only moves keeps its last name, so the word alone shows nothing.
    owner = old.owner.rpartition(".")[2]
    name = re.compile(rf"\b{old.last}\b" if old.last != new.last else rf"\b{owner}\b.*\b{old.last}\b")
    renamed = re.compile(r"(?<![\w.])" + "[.:]".join(new.dotted.split(".")) + rf"\b(?![.:]{old.last}\b)")
    for path, content in sorted(layout.items()):
        if path.endswith(".py") or is_case_file(path, content):
            for number, line in enumerate(re.split(r"\r\n|\r|\n", as_text(content)), 1):
                if name.search(renamed.sub("", line)):
                    yield f"{path}:{number}: {line.strip()[:100]}"
