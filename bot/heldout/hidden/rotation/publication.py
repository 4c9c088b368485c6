"""Retired cases, written out as ordinary public tests.

Only cases whose retirement has merged are offered, and only if they pass as public tests with no hidden helper. A
case stays sealed while one in use or in reserve shares its name, body or call, or an input with its answer. Data
cases are rewritten as pytest, with their file's `setup`, except oracle cases and those that expect NaN or a set of
objects. A file whose calls must be awaited carries a few helpers for that.
"""

import ast
import contextlib
import inspect
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from heldout.errors import PrivateError
from heldout.hidden.cases.catalog import module_of
from heldout.hidden.cases.data_cases import Entry, read_entries
from heldout.hidden.cases.pytest_cases import Source
from heldout.hidden.rotation.assertions import assertions
from heldout.hidden.rotation.still_hidden import StillHidden
from heldout.hidden.run.questions import written_question
from heldout.hidden.sealed.contents import CaseSet, Retired, digest
from heldout.script import Script, indented
from heldout.worker import awaiting
from heldout.worker.values import NotPlain


def public_tests(cases: CaseSet, folder: str, *, awaits: bool = False) -> dict[str, bytes]:
    """Retired cases as test files, by path. Supporting files and references are still in use, so they stay out.

    A case does not say which of its calls are awaited. With `awaits` the tests find out as they run, but read worse.
    """
    still_hidden, tests = StillHidden.of(cases), {}
    for file in cases.archive:
        # The digest keeps apart files of one name, here and among the project's own tests.
        stem = _identifier(PurePosixPath(file.path).stem.removeprefix("test_"))
        if content := _as_pytest(file, cases, still_hidden, awaits):
            tests[f"{folder.rstrip('/')}/test_{stem}_{digest(file.content)[:8]}.py"] = content
    return tests


def _as_pytest(file: Retired, cases: CaseSet, still_hidden: StillHidden, awaits: bool) -> bytes:
    """A retired file as pytest source, less any case that is back in the set, under whatever name or file."""
    with contextlib.suppress(PrivateError):
        if file.path.endswith(".py"):
            source = Source.parse(file.path, file.content)
            sealed_lines = still_hidden.lines_of(source)
            return b"" if sealed_lines is None else _without_marks(source, sealed_lines)
        entries = read_entries(file.path, file.content, frozenset(map(module_of, cases.active)))
        return _from_entries([entry for entry in entries if not still_hidden.asks(file.path, entry)], awaits)
    return b""


def _without_marks(source: Source, left_out: set[int]) -> bytes:
    """The source without the lines `left_out` or the `heldout` marks, which the project's pytest does not know."""
    marks: list[ast.expr | ast.stmt] = [
        mark for node in ast.walk(source.tree) for mark in getattr(node, "decorator_list", ())
    ]
    marks += [node for node in source.tree.body if isinstance(node, ast.Assign)]
    dropped = left_out | {
        line
        for node in marks
        if re.match(r"(pytestmark = )?[\w.]*\.heldout\(", ast.unparse(node))
        for line in range(node.lineno - 1, node.end_lineno or node.lineno)
    }
    return b"".join(text + b"\n" for line, text in enumerate(source.lines) if line not in dropped)


def _from_entries(entries: list[Entry], awaits: bool) -> bytes:
    tests, script = {}, Script(awaits=awaits)
    for entry in entries:
        with contextlib.suppress(NotPlain, SyntaxError):
            body = list(_command(entry)) if entry.command else _steps(entry, script)
            name = f"test_{_identifier(entry.name)}"
            while name in tests:
                name += "_again"
            test = "\n".join([f"def {name}({'tmp_path' if entry.command else ''}):", *indented(body), ""])
            compile(test, name, "exec")
            tests[name] = test
    text = "\n\n".join(tests.values())
    imports = {line for line in script.imports(text) if "hypothesis" not in line}
    imports |= {f"import {name}" for name in ("subprocess", "sys") if f"{name}." in text}
    helpers = inspect.getsource(awaiting).split("\n", 2)[2] if awaits else ""
    return ("\n".join([*sorted(imports), helpers]) + "\n\n" + text).encode() if tests else b""


def _steps(entry: Entry, script: Script) -> list[str]:
    if entry.oracle:
        raise NotPlain
    question = written_question(entry)

    def check(number: int, lines: list[str]) -> list[str]:
        return list(assertions(lines, question.expected[number], script, eager=question.eager))

    lines = script.lines(question.scenario, check)
    return ["async def steps():", *indented(lines), "", "run_steps(steps())"] if script.awaits else lines


def _command(entry: Entry) -> Iterator[str]:
    if any("$PROJECT" in word for word in entry.words) or any("/" in name for name in entry.files):
        raise NotPlain
    words = ", ".join("sys.executable" if word == "python" else repr(word) for word in entry.words)
    yield from (f"(tmp_path / {name!r}).write_text({text!r}, 'utf-8')" for name, text in entry.files.items())
    yield f"done = subprocess.run([{words}], cwd=tmp_path, input={entry.stdin!r}, capture_output=True, text=True)"
    yield f"assert done.returncode == {entry.exit_code}"
    if entry.stdout is not None:
        expected = entry.stdout.removesuffix("\n")
        yield f"assert done.stdout.removesuffix('\\n') == {expected!r}"
    if entry.stderr:
        yield f"assert {entry.stderr!r} in done.stderr"
    for name, text in entry.expect_files.items():
        yield f"assert (tmp_path / {name!r}).read_text('utf-8') == {text!r}"


def _identifier(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_") or "case"
