"""The lines and branches of changed functions that no test runs, by coverage.py's analysis of the worker's arcs."""

import json
import shutil
import warnings
from pathlib import Path

import coverage

from heldout.model.mutants import FunctionCoverage, UnrunLines
from heldout.mutation.generate.candidate import FileCatalogue
from heldout.mutation.run.session import Session
from heldout.project.definitions import MODULE, text_of
from heldout.temporary import temporary_folder
from heldout.worker.mutation.observe.tracing import ANY_BRANCH

_LONGEST_GAP, _LINES_KEPT, _LONGEST_SOURCE = 10, 5, 600
Arcs = set[tuple[int, int]]
_NEVER_COUNTED = (r"^\s*if __name__ == .__main__.:", r"^\s*@(\w+\.)?overload\b")


def _missing(file: Path, arcs: Arcs) -> tuple[list[int], list[tuple[int, int]]]:
    # No config file: the project's could name plugins, which would be its code running in heldout's process.
    analyser = coverage.Coverage(data_file=None, config_file=False, branch=True)
    for pattern in _NEVER_COUNTED:
        analyser.exclude(pattern)
    with temporary_folder() as scratch, warnings.catch_warnings(action="ignore"):
        copy = shutil.copy(file, f"{scratch}/source.py")  # coverage.py cannot store every name that a file can have
        analyser.get_data().add_arcs({copy: arcs or {(-1, -1)}})
        analyser.json_report(morfs=[copy], outfile=f"{scratch}/analysis")
        (analysis,) = json.loads((scratch / "analysis").read_bytes())["files"].values()
    return analysis["missing_lines"], [(start, end) for start, end in analysis["missing_branches"]]


def function_coverage(root: Path, file: FileCatalogue, arcs: Arcs) -> list[FunctionCoverage]:
    """One entry for each function that holds a line in scope. Only statements with such a line count."""
    ran = {line for arc in arcs for line in arc}
    try:
        lines, branches = _missing(root / file.target.path, arcs)
    except (coverage.CoverageException, RecursionError):
        # Its syntax is newer than heldout's own Python, or nested too deep: go by the mutants' statements.
        lines, branches = sorted({c.lines[0] for c in file.candidates if ran.isdisjoint(c.lines)}), []
    owners = {line: definition for definition in file.definitions for line in definition.lines}
    scope = file.target.lines
    reaching_into_scope = {each.lines[0] for each in file.candidates if each.lines}
    # No tracer sees a compiled function run.
    compiled = {each.mutant.function for each in file.candidates if not each.traceable}
    untraceable = {line for line, owner in owners.items() if owner.name in compiled}

    def name(line: int) -> str:
        return owners[line].name if line in owners else MODULE

    # Nor does it see the import of a module that pytest itself needs.
    missed_import = bool(ran) and not any(start == -1 for start, _ in arcs)
    in_functions = {line for each in file.definitions if each.is_function for line in each.body}

    def counts(line: int) -> bool:
        is_seen = line not in untraceable and (line in in_functions or not missed_import)
        return is_seen and (scope is None or line in scope or line in reaching_into_scope)

    touched = {name(line) for line in scope} if scope is not None else {MODULE, *(d.name for d in file.definitions)}
    found = {each: FunctionCoverage(file.target.path, each, 1, each == MODULE and bool(ran)) for each in touched}
    for definition in reversed(file.definitions):
        if definition.name in found:
            entered = found[definition.name].entered or not ran.isdisjoint(definition.body)
            found[definition.name] = FunctionCoverage(file.target.path, definition.name, definition.lines[0], entered)
    missing_lines: dict[str, list[int]] = {}
    missing_branches: dict[str, list[tuple[int, int]]] = {}
    for line in filter(counts, lines):
        missing_lines.setdefault(name(line), []).append(line)
    for start, end in branches:
        # A branch from or to a line that never ran says nothing more than that line does.
        if counts(start) and start in ran and (ANY_BRANCH, start) not in arcs and (end < 0 or end in ran):
            missing_branches.setdefault(name(start), []).append((start, end))
    content = (root / file.target.path).read_bytes() if missing_lines else b""
    return [
        FunctionCoverage(
            each.path,
            each.function,
            each.line,
            each.entered,
            tuple(missing_lines.get(each.function, ())),
            tuple(missing_branches.get(each.function, ())),
            _ranges(missing_lines.get(each.function, []), ran, content),
        )
        for each in sorted(found.values(), key=lambda each: (each.line, each.function))
    ]


def _ranges(lines: list[int], ran: set[int], content: bytes) -> tuple[UnrunLines, ...]:
    """Statements with none between them that ran make one range."""
    spans: list[list[int]] = []
    for line in lines:
        if spans and line - spans[-1][1] <= _LONGEST_GAP and ran.isdisjoint(range(spans[-1][1], line)):
            spans[-1][1] = line
        else:
            spans.append([line, line])
    texts = (text_of(content, range(first, min(last + 1, first + _LINES_KEPT))) for first, last in spans)
    return tuple(UnrunLines(span[0], span[1], text[:_LONGEST_SOURCE]) for span, text in zip(spans, texts, strict=True))


def changed_functions(session: Session, files: list[FileCatalogue]) -> tuple[FunctionCoverage, ...]:
    return tuple(
        function
        for file in files
        if (file.candidates or not file.skipped) and not session.other_copy(file.target.path)
        for function in function_coverage(session.root, file, session.baseline.arcs.get(file.number, set()))
    )
