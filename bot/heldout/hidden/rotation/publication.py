"""Retired cases, written out as ordinary public tests."""

import ast
import contextlib
import re
import textwrap
from collections.abc import Iterator
from pathlib import PurePosixPath

from heldout.errors import PrivateError
from heldout.hidden.cases.catalog import module_of
from heldout.hidden.cases.data_cases import Entry, read_entries
from heldout.hidden.cases.pytest_cases import Source
from heldout.hidden.rotation.still_hidden import StillHidden
from heldout.hidden.sealed.contents import CaseSet, Retired, digest
from heldout.spelling import Names
from heldout.worker.values import NotPlain, short_name


class _StandardTypes(Names):
    def refer(self, dotted: str) -> str:
        """Refuse the project's own types. A case compares those by their fields, which `==` may not."""
        raise NotPlain


def public_tests(cases: CaseSet, folder: str) -> dict[str, bytes]:
    """Retired cases as test files, by path. Supporting files and references are still in use, so they stay out."""
    still_hidden, tests = StillHidden.of(cases), {}
    for file in cases.archive:
        # The digest keeps apart files of one name, here and among the project's own tests.
        stem = _identifier(PurePosixPath(file.path).stem.removeprefix("test_"))
        if content := _as_pytest(file, cases, still_hidden):
            tests[f"{folder.rstrip('/')}/test_{stem}_{digest(file.content)[:8]}.py"] = content
    return tests


def _as_pytest(file: Retired, cases: CaseSet, still_hidden: StillHidden) -> bytes:
    """A retired file as pytest source, less any case that is back in the set, under whatever name or file."""
    with contextlib.suppress(PrivateError):
        if file.path.endswith(".py"):
            source = Source.parse(file.path, file.content)
            sealed_lines = still_hidden.lines_of(source)
            return b"" if sealed_lines is None else _without_marks(source, sealed_lines)
        entries = read_entries(file.path, file.content, frozenset(map(module_of, cases.active)))
        return _from_entries([entry for entry in entries if not still_hidden.asks(file.path, entry)])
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


def _from_entries(entries: list[Entry]) -> bytes:
    tests, modules = {}, set[str]()
    for entry in entries:
        with contextlib.suppress(NotPlain, SyntaxError):
            body = "\n".join(_command(entry) if entry.command else _call(entry))
            modules.update(line for line in Names().imports(body) if "hypothesis" not in line)
            name = f"test_{_identifier(entry.name)}"
            while name in tests:
                name += "_again"
            tests[name] = f"def {name}({'tmp_path' if entry.command else ''}):\n{textwrap.indent(body, '    ')}\n"
            if entry.call:
                modules.add(f"import {entry.call.partition(':')[0]}")
    text = "\n\n".join(tests.values())
    modules |= {f"import {name}" for name in ("subprocess", "sys") if f"{name}." in text}
    return ("\n".join(sorted(modules)) + "\n\n\n" + text).encode() if tests else b""


def _call(entry: Entry) -> Iterator[str]:
    if entry.oracle or not entry.call:
        raise NotPlain
    spell = _StandardTypes().spell
    if re.search(r'(?i)(float|decimal|complex)\("[^"]*nan', spell(entry.expect)):  # equal to itself only in a case
        raise NotPlain
    arguments = [*map(spell, entry.args), *(f"{name}={spell(value)}" for name, value in entry.kwargs.items())]
    call = f"{entry.call.replace(':', '.')}({', '.join(arguments)})"
    if entry.raises:
        yield from ("with pytest.raises(Exception) as raised:", f"    {call}")
        yield f"assert {short_name(entry.raises)!r} in [kind.__name__ for kind in raised.type.__mro__]"
        if entry.message:
            yield f"assert {entry.message!r} in str(raised.value)"
    elif entry.tolerance or entry.relative_tolerance:
        limits = f"abs={entry.tolerance!r}, rel={entry.relative_tolerance!r}"
        yield f"assert {call} == pytest.approx({spell(entry.expect)}, {limits})"
    else:
        same = "is" if entry.expect is None or isinstance(entry.expect, bool) else "=="
        yield f"assert {call} {same} {spell(entry.expect)}"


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
