"""Trying a folder of cases that has not been sealed."""

from collections.abc import Sequence
from pathlib import Path

from heldout.errors import UsageError
from heldout.git.repo import Repo
from heldout.hidden.cases.catalog import Catalog, read_catalog
from heldout.hidden.edit.editor import SetEditor
from heldout.hidden.edit.folder import read_folder
from heldout.hidden.edit.privacy import check_folder, protect_folder
from heldout.hidden.grading import Terms, grade
from heldout.hidden.results import CaseResult, Repeat
from heldout.hidden.run.all_files import run_cases
from heldout.hidden.run.prepared import PreparedCases
from heldout.hidden.sealed.contents import CaseSet, now
from heldout.hidden.sealed.keys import load_keys
from heldout.model.reasons import Reason, ReasonCode
from heldout.model.report import Report, Signal
from heldout.model.score import Score
from heldout.model.text import plural
from heldout.project.project import Project
from heldout.verdict import decide


def read_trial(repo: Repo, folder: Path, *, reserve: bool) -> Catalog:
    """Read a folder's cases. One in the repository is hidden from git and the code under test, as by sealing."""
    check_folder(repo, folder)
    cases = CaseSet("", now()).with_layout(read_folder(folder), now())
    catalog = read_catalog(cases.usable_reserve if reserve else cases.active)
    if not catalog.cases and not catalog.visible:
        where = folder / "reserve" if reserve else folder
        raise UsageError(f"{where} holds no cases. Put them in files named test_*.py or *.yml.")
    if folder.resolve().is_relative_to(repo.top):
        protect_folder(folder)
    return catalog


def unmeasured_once_sealed(
    results: Sequence[CaseResult], project: Project, suite: PreparedCases, jobs: int | None
) -> list[CaseResult]:
    """The failures that nothing would excuse in a check which had this version for its base."""

    def run(repeat: Repeat | None) -> Sequence[CaseResult]:
        return run_cases(project, suite, repeat=repeat, jobs=jobs) if repeat else results

    terms = Terms(shares_server=bool(suite.environment.config.ports), repeats=0)
    return list(grade(run, run, terms).unless_none_passes().unmeasured)


def trial_report(results: Sequence[CaseResult]) -> Report:
    """Report on a trial. A case tied to an issue refuses nothing: it is written to fail until that is fixed."""
    failing = sum(not result.passed and result.reached and result.label.issue is None for result in results)
    unreached = sum(not result.reached for result in results)
    reasons: tuple[Reason, ...] = ()
    if failing:
        message = f"{plural(failing, 'hidden case')} failed on the working tree."
        reasons += (Reason(ReasonCode.HIDDEN_REGRESSION, message),)
    if unreached:
        reasons += (Reason(ReasonCode.HIDDEN_NOT_RUN, f"{plural(unreached, 'hidden case')} never reached the code."),)
    return Report(
        verdict=decide(reasons),
        reasons=reasons,
        hidden=Score(sum(result.passed for result in results), len(results)),
        not_run=dict.fromkeys((Signal.PUBLIC, Signal.MUTANTS, Signal.GUARD), "`hidden run` runs only hidden cases."),
    )


def sealed_seed(editor: SetEditor) -> str | None:
    """The seed that a check would use, if there is a set and its key is at hand."""
    return editor.current().cases.seed if editor.has_set and load_keys(editor.env) else None
