"""How every hidden run begins: under `python -S`, with nothing of the project's run or importable yet."""

import importlib.util
import json
import os
import re
import site
import sys
import traceback
from typing import IO, Any

from .loaded import LoadedModules
from .obstacles import CaseWatch
from .outside import chain_of

MAX_DETAIL = 4000
# The only start-up code of an environment that is run: what installers write to make imports work.
_IMPORT_HOOK = re.compile(r"editable|_distutils_hack|module_from_spec|^import _virtualenv$")


def write_message(pipe: IO[bytes], message: dict[str, Any]) -> None:
    pipe.write(json.dumps(message).encode() + b"\n")
    pipe.flush()


def use_environment(prefix: str | None) -> None:
    if prefix:
        sys.prefix = sys.exec_prefix = prefix
        site.PREFIXES = [prefix]


class Connection:
    """The worker's end of the channel. From here on, stdin is empty and what is printed goes nowhere."""

    def __init__(self) -> None:
        self._reader, self._writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        nowhere = os.open(os.devnull, os.O_RDWR)
        os.dup2(nowhere, 0)
        os.dup2(nowhere, 1)
        os.close(nowhere)

    def receive(self) -> Any:
        line = self._reader.readline()
        if not line:
            os._exit(0)
        return json.loads(line)

    def send(self, **message: Any) -> None:
        write_message(self._writer, message)

    def close(self) -> None:
        self._reader.close()
        self._writer.close()


class Start:
    def __init__(self) -> None:
        """Do what `site` would, less `sitecustomize` and whatever else an install can make run at start-up."""
        self.connection = Connection()
        self.plan: dict[str, Any] = self.connection.receive()
        self.watch = CaseWatch(self.plan)
        self.loaded = LoadedModules(self.plan["product"])
        self._hooks: list[tuple[str, str]] = []
        self._recorder: Any = None
        use_environment(self.plan["environment"])
        site.setquit()
        for folder in self.plan["sites"]:
            sys.path.append(folder)
            for name in sorted(os.listdir(folder)):
                if name.endswith(".pth") and os.path.isfile(os.path.join(folder, name)):
                    self._read_paths(folder, name)

    def _read_paths(self, folder: str, name: str) -> None:
        with open(os.path.join(folder, name), encoding="utf-8-sig", errors="replace") as file:
            for line in map(str.rstrip, file):
                path = os.path.realpath(os.path.join(folder, line))
                # The project's own folders come later, and from this version's tree.
                is_projects = _within(path, self.plan["checkout"]) and not _within(path, sys.prefix)
                if line.startswith(("import ", "import\t")):
                    if _IMPORT_HOOK.search(line):
                        self._hooks.append((folder, line))
                elif line and os.path.exists(path) and not is_projects:
                    sys.path.append(path)

    def enter_project(self) -> None:
        """Put this version's code first on the path, and say which of its names would still come from elsewhere."""
        sys.path[:0] = [*self.plan["first"], *self.plan["roots"]]
        for folder in reversed(self.plan["helpers"]):
            self.add_test_folder(folder)
        os.environ["PYTHONPATH"] = os.pathsep.join([self.plan["for_commands"], *self.plan["roots"]])
        if self.plan.get("record"):
            from .reach import LineRecorder

            self._recorder = LineRecorder(self.plan["record"], self.plan["top"], self.plan["scratch"])
        own = {*self.plan["own"], *self.plan["product"]}
        # pytest itself may have imported an installed copy.
        for name in [name for name in sys.modules if name.partition(".")[0] in own]:
            del sys.modules[name]
        for sitedir, line in self._hooks:
            _run_hook(sitedir, line)
        self.connection.send(ready=True, foreign=[name for name in self.plan["watched"] if self._is_foreign(name)])

    def recorded(self, *, in_fork: bool = False) -> dict[str, Any]:
        """What an answer carries when the plan asks to record the lines that run."""
        return dict(self._recorder.news(in_fork=in_fork)) if self._recorder else {}

    def add_test_folder(self, folder: str) -> None:
        """Put a folder on the path after the product's, so that nothing in it can stand in for the product."""
        if folder not in sys.path:
            last_root = self.plan["roots"][-1]
            sys.path.insert(sys.path.index(last_root) + 1 if last_root in sys.path else len(sys.path), folder)

    def _is_foreign(self, name: str) -> bool:
        top, scratch = self.plan["top"], self.plan["scratch"]
        spec = importlib.util.find_spec(name)
        if spec is None or not spec.origin:
            return False
        return _within(spec.origin, *self.plan["sites"]) or not _within(spec.origin, top, scratch)

    def failed_on_import(self, error: BaseException) -> bool:
        """Whether a module of the project broke as it was loaded, rather than lacking a name."""
        for each in chain_of(error):
            for frame, _ in traceback.walk_tb(each.__traceback__):
                if frame.f_code.co_name == "<module>" and self._is_projects(frame.f_code.co_filename):
                    return True
            if isinstance(each, SyntaxError) and self._is_projects(each.filename or ""):
                return True
        return False

    def _is_projects(self, file: str) -> bool:
        """Whether a file is in the project's tree, or in an installed copy of it."""
        copies = (f"{folder}/{name}" for folder in self.plan["sites"] for name in self.plan["product"])
        return _within(file, self.plan["top"]) or _within(file.removesuffix(".py"), *copies)


def _run_hook(sitedir: str, line: str) -> None:
    """Run an import line of a .pth file. setuptools' namespace lines look for `sitedir` in their caller."""
    try:
        exec(line)
    except Exception:
        traceback.print_exc()


def _within(path: str, *folders: str) -> bool:
    return any(path == folder or path.startswith(folder.rstrip("/") + "/") for folder in folders)


def describe(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    worker = os.path.dirname(os.path.dirname(__file__))
    theirs = [frame for frame in frames if not frame.filename.startswith((worker, "<frozen"))]
    theirs = [frame for frame in theirs if not frame.filename.endswith("importlib/__init__.py")]
    lines = [*traceback.format_list(theirs[-5:]), *traceback.format_exception_only(type(error), error)]
    return "".join(lines).rstrip()[-MAX_DETAIL:]
