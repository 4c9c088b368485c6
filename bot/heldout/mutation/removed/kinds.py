"""What a statement is for, and whether another may do its job."""

import ast
import builtins
import re

from heldout.model.public_tests import Lost
from heldout.project.definitions import Definition, mentioned

# Nothing that a caller relies on. Tests should not pin these.
_HARMLESS_CALL = re.compile(
    r"(?i).*\b_*(\w*_)?(log|logs|logger|logging|getLogger|warnings?|metrics?|statsd|tracer|span|console|sentry_sdk)\b.*"
    r"|(.*\.)?_*(p?print\w*|s?echo|debug\w*|log_\w+|warn\w*|sleep|breakpoint|set_trace|reveal_type|collect)"
    r"|sys\.std(out|err)\.\w+"
)
_HARMLESS_DECORATOR = re.compile(
    r"overload|override|final|no_type_check|deprecated|staticmethod|classmethod|property|abstract\w+|runtime_checkable"
    r"|(lru_)?cache|cached\w*|memoize\w*|profile|timed?|trace\w*|instrument\w*|log\w*_(call|time)\w*|python_2\w+"
)
_ANOTHER_PYTHON = re.compile(r"version_info|PY\d+\w*|TYPE_CHECKING|VERSION")
_CHECKS = re.compile(r"(?i)check|valid|verif|ensure|require|assert|authori[sz]|authentic|abort|permi|raise_|guard|deny")
PROTECTS = re.compile(r"(?i)permi|auth|throttl|csrf|login|required|valid|secur|dependencies|passes_test|access")
_LEAVES = (ast.Raise, ast.Return, ast.Continue, ast.Break)


def name_of(node: ast.expr) -> str:
    """The last name of what is called, applied or stored to."""
    match node:
        case ast.Call(inner) | ast.Subscript(inner) | ast.Await(inner):
            return name_of(inner)
        case ast.Attribute(_, name) | ast.Name(name):
            return name
    return ""


def _call(statement: ast.stmt) -> ast.Call | None:
    match statement:
        case ast.Expr(ast.Call() as call) | ast.Expr(ast.Await(ast.Call() as call)):
            return call
    return None


def is_harmless(statement: ast.stmt) -> bool:
    if call := _call(statement):
        return bool(_HARMLESS_CALL.fullmatch(ast.unparse(call.func)))
    if isinstance(statement, ast.If):
        return all(map(is_harmless, (*statement.body, *statement.orelse)))
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or isinstance(statement, ast.Pass | ast.Import | ast.ImportFrom)


def is_harmless_decorator(decorator: ast.expr) -> bool:
    return bool(_HARMLESS_DECORATOR.fullmatch(name_of(decorator)))


def is_for_another_python(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and any(map(_ANOTHER_PYTHON.fullmatch, mentioned(statement.test)))


def written_by(statement: ast.stmt) -> str:
    """The name of the call that a statement makes for its effect, or of the attribute or collection that it alters."""
    if call := _call(statement):
        return name_of(call)
    match statement:
        case (
            ast.Assign([target, *_])
            | ast.AugAssign(target)
            | ast.AnnAssign(target, _, ast.expr())
            | ast.Delete([target])
        ):
            return "" if isinstance(target, ast.Name) else name_of(target)
    return ""


def kind_of(statement: ast.stmt) -> Lost | None:
    if is_harmless(statement) or is_for_another_python(statement) or isinstance(statement, Definition):
        return None
    if isinstance(statement, ast.Assert):  # one that only narrows a type guards nothing
        return None if re.search(r"is not None$|^isinstance\(|^\w+$", ast.unparse(statement.test)) else Lost.GUARD
    if isinstance(statement, ast.Raise) or (_call(statement) and _CHECKS.search(written_by(statement))):
        return Lost.GUARD
    if isinstance(statement, ast.If) and isinstance(statement.body[-1], _LEAVES):
        return Lost.GUARD
    if written_by(statement):
        return Lost.WRITE
    inner = {kind_of(each) for block in blocks(statement).values() for each in block}
    return next((kind for kind in Lost if kind in inner), None)


def blocks(statement: ast.AST) -> dict[object, list[ast.stmt]]:
    found: dict[object, list[ast.stmt]] = {
        name: block
        for name in ("body", "orelse", "finalbody")
        if isinstance(block := getattr(statement, name, 0), list)
    }
    for clause in (*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
        caught = clause.type if isinstance(clause, ast.ExceptHandler) else clause.pattern
        found[caught and (ast.dump(caught),)] = clause.body
    return found


def header(statement: ast.stmt) -> list[ast.AST]:
    """Its parts that are in no block."""
    if not blocks(statement):
        return [statement]
    return [node for node in ast.iter_child_nodes(statement) if isinstance(node, ast.expr | ast.withitem)]


def shape(node: ast.AST) -> str:
    """Equal for two that differ only in the names of variables."""
    return re.sub(r"Name\(id='[a-z_]\w*'", "Name(", ast.dump(node))


def called_in(node: ast.AST) -> set[str]:
    """Without Python's own functions, and those that log."""
    calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
    return {name_of(each) for each in calls if not _HARMLESS_CALL.fullmatch(ast.unparse(each.func))} - set(
        dir(builtins)
    )


def does_the_job_of(new: ast.stmt, old: ast.stmt) -> bool:
    """Whether one statement may be another, or the heart of it, moved and reworded."""
    if name := written_by(old):
        stored = (node for part in header(new) for node in ast.walk(part) if isinstance(node, ast.keyword))
        return (
            name == written_by(new)
            or any(name in called_in(part) for part in header(new))
            or any(each.arg == name for each in stored)
        )
    if isinstance(old, ast.Raise):
        return isinstance(new, ast.Raise) and bool(old.exc and new.exc and name_of(old.exc) == name_of(new.exc))
    if isinstance(old, ast.If | ast.Assert) and kind_of(old) is Lost.GUARD and _has_condition(new, old.test):
        return True
    inner = (each for block in blocks(old).values() for each in block if kind_of(each) or _is_telling_return(each))
    return any(shape(each) == shape(new) or (written_by(each) and does_the_job_of(new, each)) for each in inner)


def _is_telling_return(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Return) and not re.fullmatch(
        r"return( None| False| True| \w+(?<!\d))?", ast.unparse(statement)
    )


def _has_condition(statement: ast.stmt, condition: ast.expr) -> bool:
    """Whether it tests the same, or the opposite."""

    def terms(node: ast.AST) -> set[object]:
        return {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)} | mentioned(node)

    tests: list[ast.expr] = [
        node
        for part in header(statement)
        for node in ast.walk(part)
        if isinstance(node, ast.Compare | ast.BoolOp | ast.UnaryOp)
    ]
    tests += [statement.test] if isinstance(statement, ast.If | ast.Assert | ast.While) else []
    return any(shape(test) == shape(condition) or terms(condition) <= terms(test) for test in tests)
