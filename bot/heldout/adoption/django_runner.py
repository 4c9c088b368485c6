"""What a Django project's own TEST_RUNNER does, which pytest-django does not use."""

import ast
import re
import textwrap
from pathlib import Path

from heldout.model.text import read_text
from heldout.project.definitions import Function, definitions, mentioned
from heldout.project.django import settings_files
from heldout.project.syntax_trees import parsed

_RUNNER = re.compile(r"""(?m)^\s*TEST_RUNNER\s*=\s*["']([\w.]+)\.(\w+)["']""")


def runner_advice(root: Path) -> str:
    """Empty if it has none, or a conftest.py already sets what that sets."""
    found = next(filter(None, (_RUNNER.search(read_text(file)) for file in settings_files(root))), None)
    if not found or found[1].startswith(("django.", "pytest_django.")):
        return ""
    said = f"pytest does not use this project's TEST_RUNNER, {found[1]}.{found[2]}."
    names = (found[1].replace(".", "/") + ending for ending in (".py", "/__init__.py"))
    files = (file for name in names for pattern in (name, f"*/{name}") for file in root.glob(pattern))
    module = parsed(read_text(file).encode()) if (file := next(files, None)) else ast.Module([], [])
    if not isinstance(runner := definitions(module).get(found[2]), ast.ClassDef):
        return f"{said} Whatever that sets up, the tests and hidden cases need from `pytest_configure` in conftest.py."
    settings = [each for each in ast.walk(runner) if _sets_a_setting(each)]
    lines = [said]
    if not all(ast.unparse(each).partition(" =")[0] in read_text(root / "conftest.py") for each in settings):
        used = {name for each in settings for name in mentioned(each)}
        imports = [each for each in module.body if isinstance(each, ast.Import | ast.ImportFrom)]
        imports = [each for each in imports if used & {name.asname or name.name for name in each.names}]
        body = textwrap.indent("\n".join(map(ast.unparse, settings)), "    ")
        source = "\n".join([*map(ast.unparse, imports), "", "def pytest_configure():", body])
        lines += [
            "That changes settings, which tests and hidden cases need too. Have in conftest.py:",
            textwrap.indent(source, "    "),
        ]
    if others := [each.name for each in runner.body if isinstance(each, Function) and _does_more(each)]:
        lines.append(f"Nothing runs its {', '.join(others)}. Do what the tests need of that in conftest.py.")
    return "\n".join(lines) if lines[1:] else ""


def _sets_a_setting(node: ast.AST) -> bool:
    return isinstance(node, ast.Assign | ast.AugAssign) and ast.unparse(node).startswith("settings.")


def _does_more(method: Function) -> bool:
    return not all(_sets_a_setting(each) or "super" in mentioned(each) or not mentioned(each) for each in method.body)
