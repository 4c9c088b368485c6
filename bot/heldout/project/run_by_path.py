"""The files that a project's code runs by their paths, and its scripts. Their names do not show them to be source."""

import ast
import glob
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from heldout.project.layout import is_product, is_python_script, is_test_file, may_be_script
from heldout.project.path_patterns import Module, PathPatterns
from heldout.project.product_imports import first_foreign_part, imported_files, is_in_script_folder
from heldout.project.syntax_trees import parsed

_RUNS_A_FILE = re.compile(r"exec|.*\b(run_path|spec_from_file_location|SourceFileLoader|load_source)")
_RUNS_A_MODULE = re.compile(r".*\b(run_module|import_module|__import__)")
_RUNS_A_COMMAND = re.compile(r"subprocess\.\w+|os\.(system|popen|exec\w+|\w*spawn\w*)|asyncio\.create_subprocess_\w+")
_OPENS_A_FOLDER = re.compile(r"(sys\.path|__path__)\.(insert|append|extend)|site\.addsitedir")
_LISTS_A_FOLDER = re.compile(r"pkgutil\.(iter_modules|walk_packages)")
_MAY_RUN = re.compile(
    rb"\bexec\s*\(|runpy|importlib|load_source|__import__|subprocess|sys\.path|__path__|addsitedir|pkgutil"
    rb"|\bos\b.*(system|popen|exec|spawn)"
)
_NAMES_PYTHON = re.compile(r"(?i)python|interpreter|\buv\b")
_PROSE = (".md", ".rst")
_DATA = (".json", ".toml", ".yml", ".yaml", ".ini")
_WORD = re.compile(r"[\w./*@+-]+")
_PACKAGING = ("pyproject.toml", "setup.cfg", "setup.py")
_PACKAGED_SCRIPTS = re.compile(r"(?:\bscripts\s*=|\bscript-files\s*=|\bshared-scripts\])([^\]]*)")


@dataclass(frozen=True)
class Files:
    """One version's plain files, by path from the project's root."""

    paths: frozenset[str]
    read: Callable[[str], bytes]
    roots: list[str]  # the folders that imports start from

    @cached_property
    def scripts(self) -> frozenset[str]:
        return frozenset(path for path in self.paths if may_be_script(path) and is_python_script(path, self.read(path)))

    @cached_property
    def packaged(self) -> frozenset[str]:
        """The files that an install puts on the PATH as they are."""
        texts = (self.read(name).decode(errors="replace") for name in _PACKAGING if name in self.paths)
        lists = " ".join(found for text in texts for found in _PACKAGED_SCRIPTS.findall(text))
        return frozenset(self.matching(_WORD.findall(lists)))

    @cached_property
    def _mention(self) -> re.Pattern[bytes]:
        code = [path for path in self.paths if path.endswith(".py") and not _is_for_pytest(path)]
        words = {first_foreign_part(path) for path in code if not is_product(path)}
        tools = (path for path in code if is_in_script_folder(path, self.paths))
        words |= {path.partition("/")[0] for path in (*self.scripts, *tools)}
        either = "|".join(map(re.escape, words)) or "(?!)"
        return re.compile(rf"""["'/ ]({either})(["'/]|\.[\w{{"'])""".encode(errors="replace"))

    def names_other_code(self, path: str) -> bool:
        """Whether a file may name a script, or a place outside the product that has Python."""
        return bool(self._mention.search(self.read(path)))

    def may_matter(self, path: str) -> bool:
        """Whether a change to this file could be to one that is run by path, or make another one so."""
        if path.endswith(_PROSE) or _is_for_pytest(path):
            return False
        is_plain = path.endswith(".py") and is_product(path)
        return not is_plain or self.names_other_code(path) or bool(_MAY_RUN.search(self.read(path)))

    def is_maintainers(self, script: str) -> bool:
        """Whether it is a tool for working on the project. `bin/` is where products keep their commands."""
        return is_in_script_folder(script, self.paths) and not script.startswith("bin/")

    def matching(self, patterns: Iterable[str]) -> set[str]:
        found: set[str] = set()
        for pattern in set(patterns):
            parts = posixpath.normpath(re.sub(r"^(\*/|\.\.?/)+", "/", pattern)).lstrip("/").split("/")
            if "*" not in pattern:
                found |= self.paths & {"/".join(parts)}
            elif "*" not in parts[0]:  # or it could be any file
                found |= {path for path in self.paths if path.startswith(parts[0]) and _fits(path.split("/"), parts)}
        return found


def _fits(names: list[str], parts: list[str]) -> bool:
    for at, part in enumerate(parts):
        if "**" in part:
            return len(names) > at and _fits(names[-1:], [parts[-1].replace("**", "*")])
        if at == len(names) or not fnmatchcase(names[at], "*".join(map(glob.escape, part.split("*")))):
            return False
    return len(names) == len(parts)


def run_by_path(files: Files, code: Collection[str], is_left_out: Callable[[str], bool]) -> set[str]:
    """What the files `code` run by path, with what that runs or imports in turn. Tests are not among them."""
    sources = {path: files.read(path) for path in code}
    pending = [path for path in code if not path.endswith(".py")]
    while True:
        found = _Finder(files, sources).find()
        for path in pending:
            roots = [*files.roots, posixpath.dirname(path)]
            imported = (file for file, _ in imported_files(path, sources[path], roots) if file in files.paths)
            found |= {file for file in imported if not is_in_script_folder(path, files.paths) or is_product(file)}
        pending = [path for path in found - sources.keys() if not (is_left_out(path) or _is_for_pytest(path))]
        if not pending:
            return sources.keys() - code
        sources |= {path: files.read(path) for path in pending}


def _is_for_pytest(path: str) -> bool:
    return is_test_file(path) or posixpath.basename(path) == "conftest.py"


class _Finder:
    def __init__(self, files: Files, sources: dict[str, bytes]) -> None:
        self._files, self._sources = files, sources
        self._runners = sorted(path for path, content in sources.items() if _MAY_RUN.search(content))
        # Parsing a whole project takes seconds, and few of its files run anything or name a place that has such code.
        near = [path for path in sources if self._runners and files.names_other_code(path)]
        self._patterns = PathPatterns(sources, near)

    def find(self) -> set[str]:
        modules = map(self._patterns.module, self._runners)
        calls = ((module, name, call) for module in modules for name, each in module.calls.items() for call in each)
        return {path for module, name, call in calls for path in self._run_by(module, name, call)}

    def _run_by(self, module: Module, name: str, call: ast.Call) -> Iterable[str]:
        given = [*call.args, *(each.value for each in call.keywords)]
        if not given:
            return ()
        if _RUNS_A_FILE.fullmatch(name):
            return self._code(self._patterns.of(module, *(given[:1] if name.endswith(("exec", "run_path")) else given)))
        if _RUNS_A_MODULE.fullmatch(name):
            return self._code(_module_files(self._patterns.of(module, given[0])))
        if _RUNS_A_COMMAND.fullmatch(name):
            return self._run_by_command(module, call)
        if _OPENS_A_FOLDER.fullmatch(name) or _LISTS_A_FOLDER.fullmatch(name):
            folders = self._patterns.of(module, *given)
            offered = self._files.matching(f"{folder}/{end}" for folder in folders for end in ("*.py", "*/__init__.py"))
            imports_any = any(map(_RUNS_A_MODULE.fullmatch, module.calls))
            return offered if imports_any or _LISTS_A_FOLDER.fullmatch(name) else filter(self._is_imported, offered)
        return ()

    def _run_by_command(self, module: Module, call: ast.Call) -> Iterable[str]:
        options = {each.arg: each.value for each in call.keywords}
        command = call.args or [value for name, value in options.items() if name == "args"]
        words = {word for text in self._patterns.of(module, *command) for word in _WORD.findall(text)}
        folders = self._patterns.of(module, options["cwd"]) if "cwd" in options else ()
        patterns = words | (_module_files(words) if "-m" in words else set())
        named = self._files.matching(patterns | {f"{folder}/{each}" for folder in folders for each in patterns})
        python = {path for path in named if path.endswith(".py") or path in self._files.scripts}
        if _NAMES_PYTHON.search(" ".join([*words, *map(ast.unparse, command)])):
            return python
        # Another program, such as git, only reads the files that it is given.
        match command:
            case [ast.List([first, *_]) | ast.Tuple([first, *_]), *_] if not folders:
                python &= self._files.matching(self._patterns.of(module, first))
        return (path for path in python if self._files.read(path).startswith(b"#!"))

    def _code(self, patterns: Collection[str]) -> Iterator[str]:
        """The Python among the files that fit. A file of settings stands for the Python that it names."""
        by_name = self._files.matching(pattern for pattern in patterns if not pattern.endswith("*"))
        for path in by_name | self._files.matching([*patterns, *(f"{each}/__main__.py" for each in patterns)]):
            if path.endswith(".py") or path in self._files.scripts:
                yield path
            elif path in by_name and path not in _PACKAGING:
                content = self._files.read(path)
                words = _WORD.findall(content.decode(errors="replace"))
                if named := [file for file in self._files.matching(words) if file.endswith(".py")]:
                    yield from named
                elif not path.endswith(_DATA) and not all(isinstance(each, ast.Expr) for each in parsed(content).body):
                    yield path

    def _is_imported(self, path: str) -> bool:
        name = posixpath.basename(path.removesuffix("/__init__.py").removesuffix(".py"))
        statement = re.compile(rf"(?m)^\s*(from|import|import .*,) +{re.escape(name)}\b".encode(errors="replace"))
        return any(map(statement.search, self._sources.values()))


def _module_files(names: Iterable[str]) -> set[str]:
    return {name.replace(".", "/") + end for name in names for end in (".py", "/__init__.py", "/__main__.py")}
