"""Whether the set would still catch, without a worn file, every mutant that it catches now.

- Only mutants of the files in `mutation.paths` are compared. A case can be worth more than they show.
- Cases outside the score catch nothing here. Reserve cases count although they are not calibrated yet.
- An oracle case cannot stand in for a worn one, since its inputs change with the seed. A new seed is not compared
  with the old.
- The guard only counts cases. It does not repeat the comparison.
"""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

from heldout.config import Config
from heldout.deadline import Deadline
from heldout.errors import MeasureError
from heldout.hidden.audit.trials import Failures, Trials
from heldout.hidden.results import Kind
from heldout.hidden.rotation.plan import RetirementEffect
from heldout.hidden.run.case_runner import CaseRunner
from heldout.mutation.engine import make_mutants
from heldout.mutation.generate.candidate import Candidate
from heldout.mutation.generate.scope import Scope, source_files
from heldout.mutation.options import MutationOptions, Progress
from heldout.mutation.run.schedule import spread
from heldout.project.project import Project

_BATCH = 200  # mutants. After a batch that shows a loss, the rest of the budget is of more use to the next file


@dataclass(frozen=True, repr=False)
class GatingCases:
    """The cases in use, or the reserve."""

    runner: CaseRunner
    gating: Collection[str]  # the listed cases that pass steadily, and whose failure refuses a change

    def results(self, files: Collection[str], *, lasting: bool = False) -> set[str]:
        """Ids of their results in `files`. What an oracle case catches is not `lasting`: its inputs change."""
        results = (result for result in self.runner.baseline if result.case in self.gating and result.file in files)
        return {result.id for result in results if not (lasting and result.kind is Kind.ORACLE)}


class Strength(ExitStack):
    """Nothing is run before the first comparison, and the budget starts with that."""

    def __init__(
        self, project: Project, config: Config, active: GatingCases, reserve: GatingCases, progress: Progress
    ) -> None:
        super().__init__()
        self._progress = progress
        self._project, self._config, self._active, self._reserve = project, config, active, reserve

    def compare(self, file: str, staying: Collection[str], spare: Sequence[str]) -> RetirementEffect:
        try:
            return self._compare(file, staying, spare)
        except MeasureError as error:
            return RetirementEffect(untold=str(error))

    def _compare(self, file: str, staying: Collection[str], spare: Sequence[str]) -> RetirementEffect:
        own = self._active.results([file])
        self._progress("Finding what a worn file reaches", 0, 0)
        if not (own and self._mutants):
            return RetirementEffect()
        measured = next((each for each in self._in_use.files if each.name == file), None)
        if measured is None or not own <= set(measured.cases):
            return RetirementEffect(untold="its cases do not all pass when it runs alone")
        at_stake = spread([each for each in self._mutants if measured.reaching(each)])
        others, reserve = self._active.results(staying, lasting=True), self._reserve.results(spare, lasting=True)
        bring, untried = set[str](), 0
        for start in range(0, len(at_stake), _BATCH):
            batch = at_stake[start : start + _BATCH]
            by_file = self._judge(self._in_use, batch, own)
            caught = [each for each in batch if by_file.get(each.mutant.id)]
            by_others = self._judge(self._in_use, caught, others)
            only_its = [each for each in caught if not by_others.get(each.mutant.id)]
            by_reserve = self._judge(self._spare, only_its, reserve, first=spare) if only_its else {}
            missed = [each.mutant for each in only_its if by_reserve.get(each.mutant.id) == frozenset()]
            if lost := [mutant for mutant in missed if mutant.id in by_others]:
                return RetirementEffect(lost=tuple(f"{mutant.path}:{mutant.start.line}" for mutant in lost))
            bring |= {min(failed).partition("::")[0] for failed in by_reserve.values() if failed}
            untried += len(batch) - len(by_file) + len(only_its) - sum(map(bool, by_reserve.values()))
        if untried:
            why = "`hidden.rotation.budget` was spent" if self._deadline.is_over else "their runs could not start"
            return RetirementEffect(
                untold=f"{untried:,} of the {len(at_stake):,} mutants that it reaches got no verdict, as {why}"
            )
        return RetirementEffect(bring=frozenset(bring))

    def _judge(self, trials: Trials, mutants: list[Candidate], cases: set[str], first: Sequence[str] = ()) -> Failures:
        if not cases:
            return dict.fromkeys((each.mutant.id for each in mutants), frozenset())
        trials.prefer(first)
        title = "Trying the mutants that it reaches"
        judged = trials.judge(
            mutants, cases, self._deadline, (), lambda done: self._progress(title, done, len(mutants))
        )
        return {id: failed & cases for id, failed in judged.items()}

    @cached_property
    def _deadline(self) -> Deadline:
        return Deadline.after(self._config.hidden.rotation.budget)

    @cached_property
    def _mutants(self) -> list[Candidate]:
        if not source_files(self._project, self._config.mutation):
            return []
        return make_mutants(self._project, Scope(), self._config.mutation, MutationOptions())

    @cached_property
    def _in_use(self) -> Trials:
        return self._trials(self._active)

    @cached_property
    def _spare(self) -> Trials:
        return self._trials(self._reserve)

    def _trials(self, side: GatingCases) -> Trials:
        steady = side.results(side.runner.suite.catalog.files)
        return self.enter_context(Trials(side.runner, steady, {each.mutant.path for each in self._mutants}))
