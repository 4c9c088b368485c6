"""The files that the product's code draws in from among the tests, docs or examples, which makes them product too."""

import ast
import os
import posixpath
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from heldout.project.layout import is_product
from heldout.project.project import Project
from heldout.project.syntax_trees import parsed

_SCRIPT_FOLDERS = ("bin", "ci", "dev", "script", "scripts", "tools")


@dataclass(frozen=True)
class Use:
    """An import statement, or a link."""

    path: str
    line: int


def drawn_into_product(project: Project) -> dict[str, list[Use]]:
    """Each such file with what draws it in. All paths are from the project's root, and nothing is run."""
    files = dict(project.files())
    outside = {path for path in files if not is_product(path)}
    roots = import_folders(project)
    # Parsing a whole project takes seconds, and few of its files even mention one of these.
    words = {first_foreign_part(path) for path in outside if path.endswith(".py")}
    mention = re.compile(os.fsencode(rf"\b({'|'.join(map(re.escape, words))})\b"))

    drawn: dict[str, list[Use]] = {}
    pending = [path for path in files if path not in outside and not is_in_script_folder(path, files)]
    while pending:
        path = pending.pop()
        found: list[tuple[str, int]] = []
        if files[path].is_symlink():
            target = os.path.relpath(os.path.realpath(files[path]), project.root.resolve())
            found = [(other, 1) for other in outside if f"{other}/".startswith(f"{target}/")]
        elif path.endswith(".py") and words and os.access(files[path], os.R_OK):
            content = (project.root / path).read_bytes()
            if path in outside or mention.search(content):
                found = [(file, line) for file, line in imported_files(path, content, roots) if file in outside]
        for file, line in found:
            if file not in drawn:
                pending.append(file)
            drawn.setdefault(file, []).append(Use(path, line))
    return drawn


def import_folders(project: Project) -> list[str]:
    return [posixpath.relpath(root, project.folder or ".") for root in project.import_roots]


def is_in_script_folder(path: str, files: Container[str]) -> bool:
    """A maintainer's script may use the tests' helpers without making them product."""
    top = path.partition("/")[0]
    return top in _SCRIPT_FOLDERS and f"{top}/__init__.py" not in files


def first_foreign_part(path: str) -> str:
    """The folder or module that any import of this file has to name."""
    parts = path.split("/")
    folders = (part for end, part in enumerate(parts[:-1], 1) if not is_product("/".join([*parts[:end], "x.py"])))
    return next(folders, parts[-1].removesuffix(".py"))


def imported_files(path: str, content: bytes, roots: list[str]) -> Iterator[tuple[str, int]]:
    """Every file that an import in `content` could mean, with the import's line."""
    for name, level, line in _imports(content):
        parts = name.split(".")
        for start in [posixpath.join(path, *[".."] * level)] if level else roots:
            for end in range(1, len(parts) + 1):
                module = posixpath.normpath(posixpath.join(start, *parts[:end]))
                yield f"{module}.py", line
                yield f"{module}/__init__.py", line


def _imports(content: bytes) -> Iterator[tuple[str, int, int]]:
    """Dotted names, each with its number of leading dots and its line."""
    for node in ast.walk(parsed(content)):
        match node:
            case ast.Import(names):
                yield from ((alias.name, 0, node.lineno) for alias in names)
            case ast.ImportFrom(module, names, level):
                yield from ((f"{module or ''}.{alias.name}".lstrip("."), level, alias.lineno) for alias in names)
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"),
                [ast.Constant(str(name)), *_],
            ):
                yield name.lstrip("."), len(name) - len(name.lstrip(".")), node.lineno
