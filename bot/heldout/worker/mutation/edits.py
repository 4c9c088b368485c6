"""A mutant's text: spliced, compiled, and written to the worker's copy of the project."""

import __future__

import ast
import contextlib
import functools
import itertools
import os
import tokenize
import warnings
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from .setting import Message, Setting

REACHED = "__heldout_reached__"  # a built-in name, for a list that the watched statement fills
# Python trusts bytecode whose source has the same size and second, so each mutant gets a second of its own.
_SECONDS = itertools.count(10**8 + os.getpid() % 1000 * 10**6)


def compiled(text: str, path: str, flags: int = 0, watched_line: int | None = None) -> CodeType:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        source = text if watched_line is None else _with_probe(ast.parse(text), watched_line)
        code: CodeType = compile(source, path, "exec", flags, dont_inherit=True)
    return code


def _with_probe(tree: ast.Module, line: int) -> ast.Module:
    """Have the innermost statement that holds this line say when it runs."""
    blocks = (block for node in ast.walk(tree) for _, block in ast.iter_fields(node) if isinstance(block, list))
    statements = ((block, each) for block in blocks for each in block if isinstance(each, ast.stmt))
    *_, (block, statement) = (found for found in statements if found[1].lineno <= line <= (found[1].end_lineno or 0))
    probe = ast.parse(f"{REACHED}.append(1) if not {REACHED} else None").body[0]
    for node in ast.walk(probe):
        ast.copy_location(node, statement)
    block.insert(block.index(statement), probe)
    return tree


class TargetFile:
    """A target file. An edit gives `start`, `end` and `text`, and the `unit` around it that compiles by itself."""

    def __init__(self, path: str, original: str) -> None:
        self.path = path
        with open(original, "rb") as file:
            self.encoding = tokenize.detect_encoding(file.readline)[0]
            file.seek(0)
            self.content = file.read()
        self.text = self.content.decode(self.encoding)

    @functools.cached_property
    def code(self) -> CodeType:
        return compiled(self.text, self.path)

    def compile_unit(self, edit: Message, *, mutated: bool = True, watched_line: int | None = None) -> CodeType:
        unit = edit["unit"]
        middle = edit["text"] if mutated else self.text[edit["start"] : edit["end"]]
        body = self.text[unit["start"] : edit["start"]] + middle + self.text[edit["end"] : unit["end"]]
        text = "\n" * (unit["line"] - 1 - unit["header"].count("\n")) + unit["header"] + body
        return compiled(text, self.path, self.code.co_flags & __future__.annotations.compiler_flag, watched_line)

    def check(self, edits: list[Message]) -> Message:
        """For each edit: does it compile, and to anything different?"""
        try:
            _ = self.code
        except (SyntaxError, ValueError) as error:
            return {"error": getattr(error, "msg", str(error)), "line": getattr(error, "lineno", None) or 1}
        originals: dict[int, object] = {}
        results = []
        for edit in edits:
            try:
                edit["text"].encode(self.encoding)
                if edit["unit"]["start"] not in originals:
                    originals[edit["unit"]["start"]] = _essence(self.compile_unit(edit, mutated=False))
                same = _essence(self.compile_unit(edit)) == originals[edit["unit"]["start"]]
                results.append("same" if same else "different")
            except (SyntaxError, ValueError):
                results.append("invalid")
        return {"results": results}

    @contextlib.contextmanager
    def mutated(self, edit: Message) -> Iterator[None]:
        """Have a mutant on the disk for the block. The original comes back with its times and bytecode."""
        folder, name = os.path.split(self.path)
        cached = [
            f"{folder}/__pycache__/{entry}"
            for entry in (os.listdir(f"{folder}/__pycache__") if os.path.isdir(f"{folder}/__pycache__") else ())
            if entry.startswith(name[:-2]) and entry.endswith(".pyc")
        ]
        before = os.stat(self.path)
        for path in cached:
            os.rename(path, f"{path}~")
        self._write((self.text[: edit["start"]] + edit["text"] + self.text[edit["end"] :]).encode(self.encoding))
        os.utime(self.path, (next(_SECONDS),) * 2)
        yield
        with contextlib.suppress(OSError):  # the trial removed the folder, which is then restored whole
            self._write(self.content)
            os.utime(self.path, ns=(before.st_atime_ns, before.st_mtime_ns))
            for path in cached:
                os.rename(f"{path}~", path)

    def _write(self, content: bytes) -> None:
        if not os.access(self.path, os.W_OK):
            os.chmod(self.path, 0o644)
        # Not O_TRUNC: on ext4 that forces the new content out to the disk.
        descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o644)
        try:
            os.write(descriptor, content)
            os.ftruncate(descriptor, len(content))
        finally:
            os.close(descriptor)


TargetFiles = Callable[[int], TargetFile]  # by number; each is read once, when it is first asked for


def target_files(setting: Setting) -> TargetFiles:
    def read(target: int) -> TargetFile:
        path = setting.targets[target]
        return TargetFile(path, setting.pristine + path.removeprefix(setting.top))

    return functools.cache(read)


def _essence(value: Any) -> object:
    """A code object without its positions."""
    if isinstance(value, CodeType):
        constants = [_essence(constant) for constant in value.co_consts]
        return value.co_code, value.co_flags, value.co_names, value.co_varnames, value.co_freevars, constants
    return repr(value)
