"""What a path says of a file: whether it is a test, the product's code, or neither."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

TEST_NAME = r"test_.*|tests?|conftest"  # of a module or a package that holds tests or serves them
_COLLECTED_NAME = r"test_.*|.*_test"  # of a file that pytest collects by default
_TEST_FOLDERS = frozenset({"test", "tests"})
# At the project's root only: inside a package these names are source like any other.
_NOT_PRODUCT = frozenset(
    {"benchmark", "benchmarks", "build", "dist", "doc", "docs", "example", "examples", "noxfile.py", "setup.py"}
)
_SCRIPT_ENDINGS = ("cgi", "fcgi", "wsgi", "pyw")
_SHEBANG = re.compile(rb"#!.*\b(python[\d.]*|pypy[\d.]*|uv run .*--script|pipx run)(\s|$)")
_LONGEST_SHEBANG = 256
_MODULE = re.compile(r"(\w+(?:/\w+)*?)(?:/__init__)?(?:\.pyc?|(?:\.[\w-]+)?\.so)")


def in_test_folder(path: str) -> bool:
    folders = path.split("/")[:-1]
    return not _TEST_FOLDERS.isdisjoint(folders) or folders[:1] == ["testing"]


def is_test_code(path: str) -> bool:
    """Whether it is a test, or a file that serves tests."""
    return _is_named(path, f"{TEST_NAME}|.*_tests?") or in_test_folder(path)


def is_test_file(path: str, *, django: bool = False) -> bool:
    """Whether pytest collects it by default. With `django`, a `tests.py` counts too."""
    return _is_named(path, _COLLECTED_NAME) or (django and _is_named(path, "tests"))


def _is_named(path: str, pattern: str) -> bool:
    return bool(re.fullmatch(rf"({pattern})\.py", path.rpartition("/")[2], re.DOTALL))


def may_be_script(path: str) -> bool:
    """Whether its name leaves open that it is Python with no `.py`. Other endings, as of a template, say otherwise."""
    ending = PurePosixPath(path).suffix[1:]
    return ending in _SCRIPT_ENDINGS or not ending[:1].isalpha()


def is_python_script(path: str, content: bytes) -> bool:
    return may_be_script(path) and bool(_SHEBANG.match(content))


def is_python_file(file: Path) -> bool:
    if file.suffix == ".py" or not file.is_file():
        return file.suffix == ".py"
    with file.open("rb") as stream:
        return is_python_script(file.name, stream.readline(_LONGEST_SHEBANG))


def is_beside_product(path: str) -> bool:
    """Whether it belongs to the docs, the examples, the build or a tool."""
    top = path.partition("/")[0]
    return top in _NOT_PRODUCT or top.startswith(".")


def is_product(path: str) -> bool:
    return not (is_test_code(path) or is_beside_product(path))


def module_name(path: str, root: str) -> str | None:
    """The name that imports a source, bytecode or compiled file from the folder `root`, if any does."""
    prefix = "" if root in ("", ".") else f"{root}/"
    found = _MODULE.fullmatch(path, len(prefix)) if path.startswith(prefix) else None
    return found[1].replace("/", ".") if found else None


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern names the file or a folder above it. `*` crosses slashes, and `**/` may stand for nothing."""
    names = [path, *map(str, PurePosixPath(path).parents)]
    cleaned = (str(PurePosixPath(pattern.replace("\\", "/"))) for pattern in patterns)
    return any(
        name == pattern or fnmatchcase(name, pattern) or fnmatchcase(name, pattern.replace("**/", ""))
        for pattern in cleaned
        for name in names
    )
