"""Projects for `grow` to work on, and mutants named by their edit."""

import textwrap

from heldout.model.mutants import Mutant, MutantStatus
from heldout.mutation.generate.source import SourceText
from heldout.project.interpreter import inspect_interpreter
from heldout.project.project import Project
from heldout.sandbox.isolation import Isolation


def write_project(folder, files, python):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text).lstrip("\n"))
    return Project(folder, folder, "", inspect_interpreter(python), Isolation.SANDBOX)


def survivor(project, original, replacement, path="shop.py"):
    source = SourceText.decode((project.root / path).read_bytes())
    assert source.text.count(original) == 1, original
    start = source.text.index(original)
    span = source.position(start), source.position(start + len(original))
    identifier = f"{original} -> {replacement}"
    return Mutant(identifier, path, "", "edit", *span, original, replacement, MutantStatus.SURVIVED)
