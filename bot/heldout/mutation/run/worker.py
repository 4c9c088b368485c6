"""One copy of the project with a mutation worker in it. All that the worker says is untrusted."""

import json
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from heldout.mutation.run.blocked_writes import UsualWrites, WriteLog
from heldout.mutation.run.trials import COLLECTING, LISTS, Edit, End, Stage, Trial, TrialResult
from heldout.project.copy import ProjectCopy, open_copy
from heldout.project.project import Project
from heldout.sandbox.channel import Channel, Message, WorkerLost
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.process import last_words
from heldout.worker import WorkerModule

NONSENSE = "The test process sent an answer that makes no sense."
_LARGEST_MESSAGE = 1 << 28
_OUTPUT_SHOWN = 1500


@dataclass(frozen=True)
class WorkerSpec:
    project: Project  # whose tree is never written to
    targets: tuple[str, ...]  # from the project's root
    pytest_args: tuple[str, ...]
    lock: Path  # an empty file that all workers share
    patience: float  # seconds that collection, or one test, may take with no mutant
    test_files: tuple[str, ...] | None = None  # from the project's root: collect no other
    usual_writes: UsualWrites = field(default_factory=UsualWrites)


class MutationWorker:
    """Runs trials, one at a time for each stage.

    Start it from a thread that outlives it: bubblewrap ends with the thread that started it.
    """

    copy: ProjectCopy

    def __init__(self, spec: WorkerSpec, *, trace: bool = False) -> None:
        self.spec, self._trace = spec, trace
        self._stack = ExitStack()
        self._channels: dict[Stage, Channel] = {}
        self._plan: Message = {}
        self._told: set[Stage] = set()
        self._collection: Message | None = None
        self._interrupted, self._is_used = threading.Event(), False
        self.renews_servers = False  # before each trial

    def start(self, files: Mapping[str, bytes] | None = None) -> None:
        """`files` are laid over the project, for `setup` and for every trial."""
        spec = self.spec
        if files:
            laid = self._stack.enter_context(open_copy(spec.project, files))
            spec = replace(spec, project=replace(spec.project, tree=laid.tree))
        self.copy = copy = self._stack.enter_context(open_copy(spec.project, cancel=self._interrupted))
        self._told, self._collection, self._is_used = set(), None, False
        self._writes, self._holds_mutants = self._stack.enter_context(WriteLog(copy)), bool(files)
        channels = {stage: self._stack.enter_context(Channel(largest=_LARGEST_MESSAGE)) for stage in Stage}
        far_ends = {stage: channel.far_end.fileno() for stage, channel in channels.items()}
        sandboxed = spec.project.isolation is Isolation.SANDBOX
        copies = any(spec.project.installed_copies(copy.tree / root) for root in spec.project.import_roots)
        setting = {
            "top": str(copy.top),
            "scratch": str(copy.scratch),
            "pristine": str(spec.project.tree),
            "lock": None if sandboxed else str(spec.lock),
            "targets": [str(copy.root / path) for path in spec.targets],
            "pytest_args": spec.pytest_args,
            "test_files": spec.test_files and [str(copy.root / path) for path in spec.test_files],
            "trace": self._trace,
            "redirected": copies or not spec.project.isolation.uses_bubblewrap,
            "blocked_writes": self._writes.setting,
            "has_servers": spec.project.environment.has_servers,
            "channels": far_ends,
        }
        (copy.scratch / "setting.json").write_text(json.dumps(setting))
        self._output = self._stack.enter_context((copy.scratch / "output").open("a+b"))
        process = copy.start_worker(
            WorkerModule.MUTATION,
            copy.suite_variables(),
            str(copy.scratch / "setting.json"),
            shown=[spec.project.tree] if sandboxed else [],
            stdout=self._output,
            stderr=self._output,
            pass_fds=list(far_ends.values()),
        )
        for channel in channels.values():
            channel.connect(process)
        self._channels = channels
        if self._interrupted.is_set():
            self.interrupt()

    def interrupt(self) -> None:
        """Stop the worker, from any thread. Whatever waits on it fails, and it ends what it started."""
        self._interrupted.set()
        self._hang_up()

    def _hang_up(self) -> None:
        for channel in self._channels.values():
            channel.hang_up()

    def close(self) -> None:
        # With no bubblewrap to end its processes, the worker needs a moment to do so itself.
        if self._channels and not self.spec.project.isolation.uses_bubblewrap:
            self._hang_up()
            with suppress(WorkerLost):
                for _ in range(2):  # an answer may still be on its way
                    self._channels[Stage.FRESH].receive(2)
        self._stack.close()
        self._channels, self._collection = {}, None

    def restart(self, files: Mapping[str, bytes] | None = None) -> None:
        if self._interrupted.is_set():
            raise WorkerLost("The run was interrupted.")
        self.close()
        self.start(files)

    @property
    def owns_servers(self) -> bool:
        """Whether a restart gives it new servers."""
        return bool(self.spec.project.environment.config.setup)

    def collection(self) -> Message:
        """What pytest collected. Waits for it. A worker that was closed starts again."""
        if not self._channels:
            self.restart()
        if self._collection is None:
            try:
                self._collection = self._channels[Stage.HOT].receive(self.spec.patience)
            except WorkerLost as error:
                raise WorkerLost(f"pytest did not get as far as running the tests. {self._tail() or error}") from None
            finally:
                self._check_writes(with_mutant=False)
        return self._collection

    def plan(self, plan: Message) -> None:
        """The tests' keys and limits, which later trials refer to."""
        self._plan, self._told = plan, set()

    def run(self, trial: Trial) -> TrialResult:
        """Raises `WriteBlocked` if a mutant tried to write where it may not."""
        if self.renews_servers and self._is_used:
            self.restart()
        self._is_used = True
        self.collection()
        if trial.tests is None and self._plan["partial"]:
            trial = replace(trial, tests=tuple(range(len(self._plan["keys"]))))
        if trial.stage not in self._told:
            preload = self._plan["preload"].get(trial.stage, [])
            self._ask(trial.stage, {**self._plan, "do": "plan", "preload": preload}, self.spec.patience)
            self._told.add(trial.stage)
        # The worker keeps the limits. This one is for a worker that has been stopped or subverted.
        tests = len(self._plan["keys"] if trial.tests is None else trial.tests)
        answer = self._ask(trial.stage, trial.message(), 600 + 10 * min(trial.total, (tests + 1) * self.spec.patience))
        if trial.kills:  # each has been judged by itself already
            self._writes.take()
        self._check_writes(with_mutant=bool(trial.edit or trial.plain))
        try:
            outcome = TrialResult(
                End(answer["end"]), int(answer["test"]), float(answer["seconds"]), list(answer["notes"])
            )
            if _is_sound(outcome, range(len(self._plan["keys"]))):
                return outcome
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
            pass
        raise WorkerLost(NONSENSE)

    def _check_writes(self, *, with_mutant: bool) -> None:
        if with_mutant or self._holds_mutants:
            self.spec.usual_writes.refuse_others(self._writes.take())
        else:
            self.spec.usual_writes.add(self._writes.take())

    def check(self, target: int, edits: Sequence[Edit]) -> Message:
        """Compile a file and its edits with the project's own Python, which may be newer than heldout's."""
        request = {"do": "check", "target": target, "edits": [edit.message() for edit in edits]}
        answer = self._ask(Stage.FRESH, request, self.spec.patience)
        if "error" not in answer and not (
            isinstance(results := answer.get("results"), list) and len(results) == len(edits)
        ):
            raise WorkerLost(NONSENSE)
        return answer

    def _ask(self, stage: Stage, request: Message, seconds: float) -> Message:
        try:
            return self._channels[stage].ask(request, seconds)
        except WorkerLost as error:
            raise WorkerLost(f"{error} {self._tail()}".strip(), late=error.late) from None

    def _tail(self) -> str:
        text = "" if self._output.closed else last_words(self._output, _OUTPUT_SHOWN)
        lines = text.replace("Traceback (most recent call last):", "").strip().splitlines()[-12:]
        return "It printed:\n" + "\n".join(f"  | {line}" for line in lines) if lines else ""


def _is_sound(outcome: TrialResult, tests: range) -> bool:
    measured = [note for note in outcome.notes if "test" in note]
    return (
        (outcome.test == COLLECTING or outcome.test in tests)
        and all(test == COLLECTING or test in tests for key in LISTS for test in outcome.listed(key))
        and all(place >= 0 for place in outcome.listed("spared") | outcome.listed("upheld"))
        and all(note["test"] in tests and {"outcome", "path"} <= note.keys() for note in measured)
    )
