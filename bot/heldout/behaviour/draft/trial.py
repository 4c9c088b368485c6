"""Drafted cases, tried as a check would run them."""

from collections.abc import Collection, Sequence

from heldout.behaviour.draft.cases import DraftedCase
from heldout.behaviour.draft.writing import files_for, is_writable, render
from heldout.config.hidden import HiddenConfig
from heldout.hidden.cases.catalog import read_catalog
from heldout.hidden.run.all_files import run_cases
from heldout.hidden.run.prepared import prepare
from heldout.project.project import Project


def passing_files(
    project: Project, cases: Sequence[DraftedCase], policy: HiddenConfig, taken: Collection[str], jobs: int | None
) -> dict[str, dict[str, DraftedCase]]:
    """The cases by file and name, less any that does not pass as written."""
    files = files_for(list(filter(is_writable, cases)), taken)
    if not files:
        return {}
    catalog = read_catalog({name: render(named).encode() for name, named in files.items()})
    passed = {
        result.id for result in run_cases(project, prepare(catalog, policy, project, ""), jobs=jobs) if result.passed
    }
    return files_for(
        [case for file, named in files.items() for name, case in named.items() if f"{file}::{name}" in passed], taken
    )
