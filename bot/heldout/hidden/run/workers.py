"""Starting a hidden run's worker, and proving that it will import this version's own code."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from heldout.hidden.results import CannotStart, Outcome
from heldout.hidden.run.fixtures import Fixtures
from heldout.hidden.run.provenance import Provenance
from heldout.project.copy import ProjectCopy, open_copy
from heldout.project.install import Installed
from heldout.project.layout import TEST_NAME
from heldout.project.own_code import absent_names, copied_names, provided_names
from heldout.project.project import Project
from heldout.sandbox.channel import Channel, WorkerLost
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.process import last_words
from heldout.worker import WorkerModule

MAX_DETAIL = 4000
START_SECONDS = 60
IMPORT_SECONDS = 10  # for importing the project, on top of a case's own time
_ENVIRONMENT = {"PYTHONPATH": "", "PYTHONOPTIMIZE": "", "PYTHONWARNINGS": "", "COLUMNS": "100"}


@dataclass(frozen=True)
class Recording:
    """Asks the workers to say, with each answer, which lines have run."""

    files: Sequence[str]  # from the repository's top
    note: Callable[[dict[str, Any]], None]  # is given every answer


@dataclass(frozen=True)
class CodeUnderTest:
    """One version of the project, as a hidden run sees it."""

    project: Project
    paths: tuple[str, ...]  # import roots ahead of the project's own, relative to its root
    own: frozenset[str]
    provenance: Provenance | None = None  # None: only references run here
    watched: frozenset[str] = frozenset()  # these must come from the tree
    absent: frozenset[str] = frozenset()  # these must not be found at all
    cancel: threading.Event = field(default_factory=threading.Event)
    recording: Recording | None = None
    pytest_options: tuple[str, ...] = ()
    watch_outside: bool = False  # trace the code, to learn whether the outside failed it

    @classmethod
    def of(
        cls, project: Project, paths: tuple[str, ...], other: Project | None, provenance: Provenance
    ) -> "CodeUnderTest":
        own = provided_names(project)
        if isinstance(project, Installed):
            return cls(project, paths, own, provenance)
        absent = absent_names(project, other) if other else frozenset()
        return cls(project, paths, own, provenance, own | copied_names(project), absent)

    @contextmanager
    def copy(self, cases: Mapping[str, bytes], fixtures: Fixtures | None = None) -> Iterator[ProjectCopy]:
        """Open a copy of the project, in which `cases` are the only hidden files that the code can read."""
        laid_over = self.provenance.laid_over if self.provenance else {}
        with open_copy(self.project, laid_over, bytecode=False, cancel=self.cancel) as copy:
            stubs = {f"{name}.py": f"raise ModuleNotFoundError(name={name!r})\n".encode() for name in self.absent}
            folders = {
                cases_folder(copy): cases,
                copy.scratch / "absent": stubs,
                # A command starts Python as usual, and the project's own start-up code must not run there either.
                copy.scratch / "for_commands": {"sitecustomize.py": b"", "usercustomize.py": b""},
            }
            for folder, files in folders.items():
                folder.mkdir()
                for path, content in files.items():
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (folder / path).write_bytes(content)
            if fixtures and self.provenance:
                fixtures.lay_over(copy.tree / self.project.folder, self.provenance.among_the_tests)
            yield copy

    def talk_to(
        self, copy: ProjectCopy, module: WorkerModule, errors: IO[bytes] | None
    ) -> AbstractContextManager[Channel]:
        # Even without the sandbox, what one side keeps in the home folder must not reach the other.
        variables = {"HOME": str(copy.scratch / "home"), **self.project.environment.variables, **_ENVIRONMENT}
        return copy.talk_to(module, variables, flags=["-S"], **({"stderr": errors} if errors else {}))

    @contextmanager
    def worker(
        self,
        copy: ProjectCopy,
        module: WorkerModule,
        first: Sequence[Path] = (),
        helpers: Sequence[Path] = (),
        **plan: Any,
    ) -> Iterator["HiddenWorker"]:
        """Start a worker. The folders in `first` come before the product on its path, and `helpers` after it."""
        interpreter = self.project.interpreter
        plan |= {
            "environment": interpreter.environment and str(interpreter.environment),
            "sites": list(map(str, interpreter.site_packages)),
            "checkout": str(self.project.top),
            "top": str(copy.top),
            "scratch": str(copy.scratch),
            "first": list(map(str, first)),
            "roots": [*(str(copy.root / path) for path in self.paths), *copy.import_roots, f"{copy.scratch}/absent"],
            "helpers": list(map(str, helpers)),
            "for_commands": f"{copy.scratch}/for_commands",
            "own": sorted(self.own),
            "product": sorted(self.provenance.packages) if self.provenance else [],
            "test_name": TEST_NAME,
            "watched": sorted(self.watched),
            "own_network": self.project.isolation is Isolation.SANDBOX,
            "watch_outside": self.watch_outside,
        }
        if self.recording:
            plan["record"] = self.recording.files
        with tempfile.TemporaryFile() as errors, self.talk_to(copy, module, errors) as channel:
            self._await_ready(channel, plan)
            yield HiddenWorker(channel, errors, self.provenance, self.recording)

    def _await_ready(self, channel: Channel, plan: dict[str, Any]) -> None:
        """Send the plan and check the reply. It only picks among names that heldout gave: no word is passed on."""
        installed = isinstance(self.project, Installed)
        python = "the project's environment" if installed else self.project.interpreter.executable
        try:
            answer = channel.ask(plan, START_SECONDS)
        except WorkerLost:
            raise CannotStart(f"The hidden run could not start in {python}. Check that pytest works there.") from None
        for name in ("pytest", *plan.get("plugins", ())):
            if answer.get("lacks") == name:
                what = name if name == "pytest" else f"The plugin `{name}`, which `hidden.plugins` names,"
                raise CannotStart(f"{what} is not installed in {python}, and the hidden cases need it. Install it.")
        foreign = answer.get("foreign")
        for name in sorted(self.watched):
            if isinstance(foreign, list) and name in foreign:
                raise CannotStart(
                    f"`import {name}` finds an installed copy, not the code being checked. "
                    "Install the project as editable (`pip install -e .`), or give --install."
                )


@dataclass(frozen=True)
class HiddenWorker:
    channel: Channel
    errors: IO[bytes]
    provenance: Provenance | None
    recording: Recording | None = None

    def ask(self, request: dict[str, Any], seconds: float) -> dict[str, Any]:
        return self._proven(self.channel.ask(request, seconds))

    def receive(self, seconds: float) -> dict[str, Any]:
        return self._proven(self.channel.receive(seconds))

    def _proven(self, answer: dict[str, Any]) -> dict[str, Any]:
        if self.provenance:
            self.provenance.check_loaded(answer.get("modules"))
        if self.recording:
            self.recording.note(answer)
        return answer

    def lost(self, error: WorkerLost, seconds: float) -> tuple[Outcome, str]:
        if error.late:
            return Outcome.TIMED_OUT, f"No result after {seconds:g} s."
        return Outcome.CRASHED, f"The process ended without a result.\n{last_words(self.errors, MAX_DETAIL)}".strip()


def cases_folder(copy: ProjectCopy) -> Path:
    return copy.scratch / "heldout_cases"


def reported(answer: Any) -> tuple[Outcome, str]:
    """The outcome and the detail in a worker's answer, whatever shape that has."""
    if not isinstance(answer, dict) or answer.get("outcome") not in list(Outcome):
        return Outcome.CRASHED, "The process gave an answer that cannot be read."
    detail = answer.get("detail")
    return Outcome(answer["outcome"]), detail[-MAX_DETAIL:] if isinstance(detail, str) else ""
