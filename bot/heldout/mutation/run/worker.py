"""One copy of the project with a mutation worker in it. All that the worker says is untrusted."""

import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace

from heldout.deadline import NEVER, BudgetSpent, Deadline
from heldout.errors import MeasureError
from heldout.mutation.run.baseline import Baseline
from heldout.mutation.run.blocked_writes import UsualWrites, WriteLog
from heldout.mutation.run.trials import LISTS, Edit, End, Record, Trial, TrialResult
from heldout.project.copy import ProjectCopy, open_copy
from heldout.project.project import Project
from heldout.sandbox.channel import Channel, Message, WorkerLost
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.process import last_words
from heldout.worker import WorkerModule
from heldout.worker.mutation.setting import FINISHING, NEW_PROCESS

NONSENSE = "The test process sent an answer that makes no sense."
_LARGEST_MESSAGE = 1 << 28
_OUTPUT_SHOWN = 1500


@dataclass(frozen=True)
class WorkerSpec:
    project: Project  # whose tree is never written to
    targets: tuple[str, ...]  # from the project's root
    pytest_args: tuple[str, ...]
    patience: float  # seconds that collection, or one test, may take with no mutant
    test_files: tuple[str, ...] | None = None  # from the project's root: collect no other
    usual_writes: UsualWrites = field(default_factory=UsualWrites)


class MutationWorker:
    """Runs trials, one at a time, and compiles beside that.

    Start it from a thread that outlives it: bubblewrap ends with the thread that started it.
    """

    copy: ProjectCopy

    def __init__(self, spec: WorkerSpec, *, trace: bool = False) -> None:
        self.spec, self._trace = spec, trace
        self.pauses = {NEW_PROCESS}  # the steps that a trial can start from
        self._stack = ExitStack()
        self._channels: list[Channel] = []  # for trials, and for compiling
        self._plan = Baseline().plan()
        self._told: Message | None = None
        self._collection: Message | None = None
        self._interrupted = threading.Event()
        self._guest: MutationWorker | None = None

    def start(self, files: Mapping[str, bytes] | None = None) -> None:
        """`files` are laid over the project, for `setup` and for every trial."""
        spec = self.spec
        if self._interrupted.is_set():
            raise WorkerLost("The run was interrupted.")
        if files:
            laid = self._stack.enter_context(open_copy(spec.project, files))
            spec = replace(spec, project=replace(spec.project, tree=laid.tree, spare_trees=None))
        self.copy = copy = self._stack.enter_context(open_copy(spec.project, cancel=self._interrupted))
        self._writes, self._is_laid = self._stack.enter_context(WriteLog(copy)), bool(files)
        channels = [self._stack.enter_context(Channel(largest=_LARGEST_MESSAGE)) for _ in range(2)]
        far_ends = [channel.far_end.fileno() for channel in channels]
        sandboxed = spec.project.isolation is Isolation.SANDBOX
        copies = any(spec.project.installed_copies(copy.tree / root) for root in spec.project.import_roots)
        setting = {
            "top": str(copy.top),
            "scratch": str(copy.scratch),
            "pristine": str(spec.project.tree),
            "sandboxed": sandboxed,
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
            pass_fds=far_ends,
        )
        for channel in channels:
            channel.connect(process)
        self._channels = channels
        if self._interrupted.is_set():
            self.interrupt()

    def interrupt(self) -> None:
        """Stop the worker, from any thread. Whatever waits on it fails, and it ends what it started."""
        self._interrupted.set()
        for channel in self._channels:
            channel.hang_up()
        if guest := self._guest:
            guest.interrupt()

    def close(self) -> None:
        """End it. It starts again when it is next used."""
        # With no bubblewrap to end its processes, the worker needs a moment to do so itself.
        if self._channels and not self.spec.project.isolation.uses_bubblewrap:
            self._channels[0].hang_up(2)
        self._stack.close()
        self._channels, self._collection, self._told, self.pauses = [], None, None, {NEW_PROCESS}

    @property
    def owns_servers(self) -> bool:
        """Whether it gets new servers each time that it starts."""
        return bool(self.spec.project.environment.config.setup)

    @contextmanager
    def on_new_servers(self, files: Mapping[str, bytes]) -> Iterator["MutationWorker"]:
        """Another worker, whose `setup` has run with these files in place."""
        if self.spec.project.isolation is not Isolation.SANDBOX:  # the machine has each port only once
            self.close()
        with closing(MutationWorker(self.spec)) as guest:
            self._guest = guest
            if self._interrupted.is_set():
                guest.interrupt()
            guest.plan(self._plan)
            guest.start(files)
            yield guest

    def collection(self) -> Message:
        """What pytest collects. That leaves the first pauses."""
        if self._collection is None:
            result = self.run(Trial(NEW_PROCESS, record=Record.COLLECTION, each=self.spec.patience))
            if result.end in (End.NO_PYTEST, End.OLD_PYTEST):
                what = "has no pytest" if result.end is End.NO_PYTEST else "has a pytest older than 7"
                python = self.spec.project.interpreter.executable
                raise MeasureError(
                    f"{python} {what}. Install it there, or name the project's interpreter with --python."
                )
            if result.end is not End.PASSED or not result.notes:
                late = f"It did not finish collecting in {self.spec.patience:g} s." if result.end is End.SLOW else ""
                raise WorkerLost(f"pytest did not get as far as running the tests. {self._tail() or late}".strip())
            self._collection = result.notes[-1]
        return self._collection

    def plan(self, plan: Message) -> None:
        """What is known of the tests, which later trials refer to by number."""
        self._plan = plan

    def run(self, trial: Trial, deadline: Deadline = NEVER) -> TrialResult:
        """Raises `WriteBlocked` if a mutant tried to write where it may not, and `BudgetSpent` at the deadline."""
        deadline.need_time()
        if not self._channels:
            self.start()
        plan, self._told = None if self._told is self._plan else self._plan, self._plan
        request = {**trial.message(), "plan": plan, "is_laid": self._is_laid, "allowed": deadline.left}
        # The worker keeps the limits. This one is for a worker that has been stopped or subverted.
        seconds = min(trial.total, (len(self._plan["keys"]) + 1) * self.spec.patience)
        answer = self._ask(0, request, 600 + 10 * seconds)
        if trial.edit:
            self.spec.usual_writes.refuse_others(self._writes.take())
        else:
            self.spec.usual_writes.add(self._writes.take())
        with suppress(AttributeError, KeyError, OverflowError, TypeError, ValueError):
            result = TrialResult(End(answer["end"]), int(answer["test"]), list(answer["notes"]))
            self.pauses = {NEW_PROCESS, *map(int, answer["pauses"])}
            if result.end is End.CUT:
                raise BudgetSpent
            if _is_sound(result, len(self._plan["keys"])):
                return result
        raise WorkerLost(NONSENSE)

    def check(self, target: int, edits: Sequence[Edit]) -> Message:
        """Compile a file and its edits with the project's own Python, which may be newer than heldout's."""
        answer = self._ask(1, {"target": target, "edits": [edit.message() for edit in edits]}, self.spec.patience)
        results = answer.get("results")
        if "error" not in answer and not (isinstance(results, list) and len(results) == len(edits)):
            raise WorkerLost(NONSENSE)
        return answer

    def _ask(self, channel: int, request: Message, seconds: float) -> Message:
        try:
            return self._channels[channel].ask(request, seconds)
        except WorkerLost as error:
            raise WorkerLost(f"{error} {self._tail()}".strip(), late=error.late) from None

    def _tail(self) -> str:
        text = "" if self._output.closed else last_words(self._output, _OUTPUT_SHOWN)
        lines = text.replace("Traceback (most recent call last):", "").strip().splitlines()[-12:]
        return "It printed:\n" + "\n".join(f"  | {line}" for line in lines) if lines else ""


def _is_sound(result: TrialResult, tests: int) -> bool:
    named = {result.test}.union(*map(result.listed, LISTS))
    measured = (note for note in result.notes if "test" in note)
    return all(FINISHING <= test < tests for test in named) and all(
        FINISHING < note["test"] < tests and "outcome" in note for note in measured
    )
