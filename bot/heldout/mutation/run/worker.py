"""A bench: one room with a mutation worker in it. All that the worker says is untrusted."""

import json
import os
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from heldout.errors import MeasureError
from heldout.mutation.run.trials import COLLECTING, Edit, End, Message, Stage, Trial, TrialResult
from heldout.project.copy import ProjectCopy, open_copy
from heldout.project.project import Project
from heldout.sandbox.bubblewrap import Isolation, Mount

NONSENSE = "The test process sent an answer that makes no sense."
_LARGEST_MESSAGE = 1 << 28
_OUTPUT_SHOWN = 1500
# Defaults only. Thread pools of numerical libraries would make forking unsafe, and fight the other workers for cores.
_VARIABLES = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class WorkerLost(MeasureError):
    pass


@dataclass(frozen=True)
class WorkerSpec:
    project: Project  # whose tree is never written to
    targets: tuple[str, ...]  # from the project's root
    pytest_args: tuple[str, ...]
    lock: Path  # an empty file that all benches share
    patience: float  # seconds that collection, or one test, may take with no mutant


class MutationWorker:
    """Start it from a thread that outlives it: bubblewrap ends with the thread that started it."""

    copy: ProjectCopy

    def __init__(self, spec: WorkerSpec, *, trace: bool = False) -> None:
        self.spec, self._trace = spec, trace
        self._stack = ExitStack()
        self._channels: dict[Stage, socket.socket] = {}
        self._plan: Message = {}
        self._told: set[Stage] = set()
        self._collection: Message | None = None
        self._interrupted = False
        # The survey's thread and the catalogue's may share a worker, and each must get its own answer.
        self._turns = {stage: threading.Lock() for stage in Stage}

    def start(self) -> None:
        spec = self.spec
        self.copy = copy = self._stack.enter_context(open_copy(spec.project))
        self._told, self._collection = set(), None
        pairs = {stage: socket.socketpair() for stage in Stage}
        self._channels = {stage: self._stack.enter_context(ours) for stage, (ours, _) in pairs.items()}
        sandboxed = spec.project.isolation is Isolation.SANDBOX
        copies = any(spec.project.installed_copies(copy.tree / root) for root in spec.project.import_roots)
        setting = {
            "top": str(copy.top),
            "scratch": str(copy.scratch),
            "pristine": str(spec.project.tree),
            "lock": None if sandboxed else str(spec.lock),
            "targets": [str(copy.root / path) for path in spec.targets],
            "pytest_args": spec.pytest_args,
            "trace": self._trace,
            "redirected": copies or spec.project.isolation is Isolation.NONE,
            "channels": {stage: theirs.fileno() for stage, (_, theirs) in pairs.items()},
        }
        (copy.scratch / "setting.json").write_text(json.dumps(setting))
        inherited = {} if sandboxed else os.environ
        variables = {name: inherited.get(name, value) for name, value in _VARIABLES.items()}
        variables["PYTHONPATH"] = ":".join(filter(None, [*copy.import_roots, inherited.get("PYTHONPATH")]))
        # Cold trials would each compile every test file again without bytecode.
        variables |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": ""}
        # Kept open, and read by descriptor: the worker could put a link in the place of its name.
        self._output = self._stack.enter_context((copy.scratch / "output").open("a+b"))
        try:
            copy.start(
                [*copy.worker_command("mutation.main"), str(copy.scratch / "setting.json")],
                env=variables,
                mounts=[Mount(spec.project.tree, spec.project.tree)] if sandboxed else [],
                stdout=self._output.fileno(),
                stderr=self._output.fileno(),
                pass_fds=[theirs.fileno() for _, theirs in pairs.values()],
            )
        finally:
            for _, theirs in pairs.values():
                theirs.close()
        if self._interrupted:
            self.interrupt()

    def interrupt(self) -> None:
        """From any thread: whatever waits on the worker fails, and the worker ends what it started."""
        self._interrupted = True
        for channel in list(self._channels.values()):
            with suppress(OSError):
                channel.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        # With no bubblewrap to end its processes, the worker needs a moment to do so itself.
        if self._channels and self.spec.project.isolation is Isolation.NONE:
            for channel in self._channels.values():
                with suppress(OSError):
                    channel.shutdown(socket.SHUT_WR)
            with suppress(OSError):
                self._channels[Stage.FRESH].settimeout(2)
                while self._channels[Stage.FRESH].recv(1 << 16):
                    pass
        self._channels = {}
        self._stack.close()

    def restart(self) -> None:
        if self._interrupted:
            raise WorkerLost("The run was interrupted.")
        self.close()
        self.start()

    def collection(self) -> Message:
        """What pytest collected. Waits for it."""
        if self._collection is None:
            try:
                self._collection = self._receive(Stage.HOT, self.spec.patience)
            except WorkerLost as error:
                raise WorkerLost(f"pytest did not get as far as running the tests. {self._tail() or error}") from None
        return self._collection

    def plan(self, plan: Message) -> None:
        """The tests' keys and limits, which later trials refer to."""
        self._plan, self._told = plan, set()

    def run(self, trial: Trial) -> TrialResult:
        self.collection()
        if trial.stage not in self._told:
            preload = self._plan["preload"].get(trial.stage, [])
            self._ask(trial.stage, {**self._plan, "do": "plan", "preload": preload}, self.spec.patience)
            self._told.add(trial.stage)
        # The worker keeps the limits. This one is for a worker that has been stopped or subverted.
        tests = len(self._plan["keys"] if trial.tests is None else trial.tests)
        answer = self._ask(trial.stage, trial.message(), 600 + 10 * min(trial.total, (tests + 1) * self.spec.patience))
        try:
            outcome = TrialResult(
                End(answer["end"]), int(answer["test"]), float(answer["seconds"]), list(answer["notes"])
            )
            if _is_sound(outcome, range(len(self._plan["keys"]))):
                return outcome
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
            pass
        raise WorkerLost(NONSENSE)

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
        with self._turns[stage]:
            try:
                self._channels[stage].settimeout(seconds)
                self._channels[stage].sendall(json.dumps(request).encode() + b"\n")
            except (OSError, KeyError):
                raise WorkerLost(f"The test process has ended. {self._tail()}") from None
            return self._receive(stage, seconds)

    def _receive(self, stage: Stage, seconds: float) -> Message:
        data, deadline = bytearray(), time.monotonic() + seconds
        try:
            while not data.endswith(b"\n"):
                self._channels[stage].settimeout(max(0.001, deadline - time.monotonic()))
                chunk = self._channels[stage].recv(1 << 16)
                if not chunk or len(data) > _LARGEST_MESSAGE:
                    raise WorkerLost(f"The test process has ended. {self._tail()}")
                data += chunk
            return dict(json.loads(data))
        except TimeoutError:
            raise WorkerLost(f"The test process did not answer in {seconds:g} s.") from None
        except (OSError, KeyError, TypeError, ValueError, RecursionError):
            raise WorkerLost(f"The test process has ended. {self._tail()}") from None

    def _tail(self) -> str:
        with suppress(OSError, ValueError):
            size = os.fstat(self._output.fileno()).st_size
            text = os.pread(self._output.fileno(), _OUTPUT_SHOWN, max(0, size - _OUTPUT_SHOWN)).decode(errors="replace")
            lines = text.replace("Traceback (most recent call last):", "").strip().splitlines()[-12:]
            return "It printed:\n" + "\n".join(f"  | {line}" for line in lines) if lines else ""
        return ""


def _is_sound(outcome: TrialResult, tests: range) -> bool:
    measured = [note for note in outcome.notes if "test" in note]
    return (
        (outcome.test == COLLECTING or outcome.test in tests)
        and all(test == COLLECTING or test in tests for test in outcome.excused)
        and all(note["test"] in tests and {"outcome", "path"} <= note.keys() for note in measured)
    )
