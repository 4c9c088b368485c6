"""Whether hidden cases catch one mutant: they fail twice with it, and pass without it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from heldout.hidden.audit.file_runner import Code, FileRunner, MeasuredFile
from heldout.hidden.results import CannotStart
from heldout.hidden.run.prepared import PreparedCases
from heldout.mutation.generate.candidate import Candidate


class _SpoiledServers(CannotStart):
    """Cases that passed on new servers now fail with no mutant."""


@dataclass(repr=False)
class Attempt:
    """One mutant's runs. They end as soon as it is caught, but for cases that have yet to catch anything."""

    runner: FileRunner
    suite: PreparedCases
    code: Code
    counted: Collection[str]  # the cases whose failure is a catch
    unproven: frozenset[str] = frozenset()
    renews_servers: bool = False  # before each run
    failed: set[str] = field(default_factory=set)

    def run(self, files: Sequence[MeasuredFile], candidate: Candidate) -> frozenset[str]:
        """The cases that were seen to fail with `candidate`, which `code` holds."""
        for file in files:
            reaching = file.reaching(candidate)
            try:
                self._try(file, reaching)
            except _SpoiledServers:
                if self.renews_servers or not self.suite.environment.config.setup:
                    raise
                self.renews_servers = True
                try:
                    self._try(file, reaching)
                finally:
                    self.runner.close()
        return frozenset(self.failed)

    def _try(self, file: MeasuredFile, reaching: set[str]) -> None:
        everything = set(file.cases)
        if not (reaching and self._of_interest(everything)):
            return
        first = everything if file.shares_state and file.is_quick else self._of_interest(reaching)
        failed = self._failures(file, first, patient=False) if first else set()
        # A case that never runs the mutant can still meet what an earlier one made with it.
        is_open = first != everything and (file.shares_state or (bool(first) and self.runner.touched))
        if failed:
            again = self._failures(file, failed, to_the_end=True)
            confirmed = again if again and self._pass_unmutated(file, again) else set()
            self.failed |= confirmed
            is_open |= confirmed != failed
        if is_open and self._of_interest(everything):
            self._try_in_order(file)

    def _try_in_order(self, file: MeasuredFile) -> None:
        """Run the file as a check would."""
        if failed := self._failures(file, file.cases):
            last = max(map(file.cases.index, failed))
            failed &= self._failures(file, file.cases[: last + 1], to_the_end=True)
            if failed and not self._pass_unmutated(file, file.cases[: last + 1]):
                raise _SpoiledServers("Hidden cases that passed steadily have begun to fail with no mutant.")
            self.failed |= failed

    def _of_interest(self, cases: set[str], failing: Collection[str] = ()) -> set[str]:
        is_caught = any(id in self.counted for id in (*self.failed, *failing))
        return {id for id in cases - self.failed if id in self.unproven or (id in self.counted and not is_caught)}

    def _failures(
        self, file: MeasuredFile, cases: Collection[str], *, patient: bool = True, to_the_end: bool = False
    ) -> set[str]:
        def enough(failed: set[str], waiting: set[str]) -> bool:
            return not (to_the_end or self._of_interest(waiting, failed))

        self._renew()
        return self.runner.failures(file, cases, self.code, patient=patient, enough=enough)

    def _pass_unmutated(self, file: MeasuredFile, cases: Collection[str]) -> bool:
        """Without servers every run starts alike, so the answer is kept."""
        key = frozenset(cases)
        if key not in file.passes_alone or self.suite.environment.has_servers:
            self._renew()
            passes = not self.runner.failures(file, cases, {})
            file.passes_alone[key] = passes
            return passes
        return file.passes_alone[key]

    def _renew(self) -> None:
        if self.renews_servers:
            self.runner.close()
