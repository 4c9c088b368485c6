"""What a statement is for, and whether another may do its job."""

import ast
import builtins
import re
from collections.abc import Iterator

from heldout.model.public_tests import Lost
from heldout.mutation.removed.statements import blocks, header, shape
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
_CHECKS = re.compile(
    r"(?i)check|valid|verif|ensure|require|assert|authori[sz]|authentic|abort|permi|raise_|guard|deny|exit"
)
# What a guard gives back in place of the work's result.
_REFUSAL = re.compile(
    r"None|False|-1|''|\[\]|\{\}|\(\)|.*(\b[45]\d\d\b|_[45]\d\d_).*"
    r"|(?i:.*(err|fail|forbid|denied|deny|invalid|bad_?req|not_?(found|allowed)|unauth|redirect|reject|refus|\(False,).*)"
)
_LOCKS = re.compile(r"(?i)(?<![a-z])r?lock|mutex|atomic|transaction")
# In the name of a base class, an attribute or a decorator's argument.
PROTECTS = re.compile(r"(?i)permi|auth|throttl|csrf|login|\wrequired|valid|secur|dependencies|passes_test|access")
# In a condition that lets work go ahead.
_ALLOWS = re.compile(
    r"(?i)user|owner|admin|staff|auth|permi|allow|active|valid|verif|role|can_|enabled|dry_run|confirm|safe"
)


def name_of(node: ast.expr) -> str:
    """The last name of what is called, applied or stored to."""
    match node:
        case ast.Subscript(_, ast.Constant(str(name))) | ast.Attribute(_, name) | ast.Name(name):
            return name
        case ast.Call(inner) | ast.Subscript(inner) | ast.Await(inner):
            return name_of(inner)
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
        is_for_another_python = any(map(_ANOTHER_PYTHON.fullmatch, mentioned(statement.test)))
        return is_for_another_python or all(map(is_harmless, (*statement.body, *statement.orelse)))
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or isinstance(statement, ast.Pass | ast.Import | ast.ImportFrom)


def is_harmless_decorator(decorator: ast.expr) -> bool:
    return bool(_HARMLESS_DECORATOR.fullmatch(name_of(decorator)))


def written_by(statement: ast.stmt) -> str:
    """The name of the call that a statement makes for its effect, or of the attribute or entry that it alters."""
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


def refuses(block: list[ast.stmt]) -> bool:
    """Whether it turns a caller or an item away. Giving another result is an ordinary branch."""
    match block[-1:]:
        case [ast.Raise() | ast.Continue() | ast.Return(None)]:
            return True
        case [ast.Return(ast.expr() as value)]:
            return bool(_REFUSAL.fullmatch(ast.unparse(value)))
        case [ast.Expr() as call]:
            return bool(_CHECKS.search(written_by(call)))
    return False


def kind_of(statement: ast.stmt) -> Lost | None:
    if is_harmless(statement) or isinstance(statement, Definition):
        return None
    if isinstance(statement, ast.Assert):  # one that only narrows a type guards nothing
        return None if re.search(r"is not None$|^isinstance\(|^\w+$", ast.unparse(statement.test)) else Lost.GUARD
    if isinstance(statement, ast.Raise | ast.Expr) and refuses([statement]):
        return Lost.GUARD
    if isinstance(statement, ast.If) and refuses(statement.body):
        return Lost.GUARD
    if written_by(statement):
        return Lost.WRITE
    inner = {kind_of(each) for block in blocks(statement).values() for each in block}
    return next((kind for kind in Lost if kind in inner), None)


def protects_its_work(wrapper: ast.stmt) -> bool:
    """Whether an `if` or a `with` around some work is there to keep it safe."""
    if not isinstance(wrapper, ast.If):
        return any(_LOCKS.search(ast.unparse(part)) for part in header(wrapper))
    is_guard = refuses(wrapper.body) or refuses(wrapper.orelse) or (not wrapper.orelse and allows(wrapper.test))
    return is_guard and not is_harmless(wrapper)


def allows(condition: ast.AST) -> bool:
    return any(map(_ALLOWS.search, mentioned(condition)))


def asked_by_filters(statement: ast.stmt) -> Iterator[set[str]]:
    """For each filter in it that lets only some callers' rows through: the names that say whose."""
    for node in (node for part in header(statement) for node in ast.walk(part)):
        conditions: list[ast.AST] = [*node.ifs] if isinstance(node, ast.comprehension) else []
        if isinstance(node, ast.Call) and name_of(node) in ("filter", "filter_by", "where", "get_object_or_404"):
            conditions = [*node.args, *node.keywords]
        named = (
            {term for term in terms(each) if isinstance(term, str) and _ALLOWS.search(term)} for each in conditions
        )
        yield from filter(None, named)


def called_in(node: ast.AST) -> set[str]:
    """Without Python's own functions, and those that log."""
    calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
    names = {name_of(each) for each in calls if not _HARMLESS_CALL.fullmatch(ast.unparse(each.func))}
    return names - vars(builtins).keys()


def terms(node: ast.AST) -> set[object]:
    """Its names and literals."""
    found = (each.value if isinstance(each, ast.Constant) else getattr(each, "arg", None) for each in ast.walk(node))
    return {*found, *mentioned(node)} - {None, "self"}


def does_the_job_of(new: ast.stmt, old: ast.stmt | ast.expr) -> bool:
    """Whether a statement may be another, or a condition, moved and reworded."""
    parts = [node for part in header(new) for node in ast.walk(part)]
    if isinstance(old, ast.expr):
        core = old.operand if isinstance(old, ast.UnaryOp) else old
        tests: list[ast.AST] = [node for node in parts if isinstance(node, ast.Compare | ast.BoolOp | ast.UnaryOp)]
        tests += header(new) if blocks(new) or isinstance(new, ast.Assert) else []
        is_inside = not isinstance(core, ast.Name) and ast.dump(core) in map(ast.dump, parts)
        return is_inside or any(shape(test) == shape(old) or terms(old) <= terms(test) for test in tests)
    if name := written_by(old):
        given = {each.arg for each in parts if isinstance(each, ast.keyword)} | {
            each.value for each in parts if isinstance(each, ast.Constant)
        }
        return name in (written_by(new), *given) or any(name in called_in(part) for part in header(new))
    if isinstance(old, ast.Raise):
        return isinstance(new, ast.Raise) and bool(old.exc and new.exc and name_of(old.exc) == name_of(new.exc))
    if isinstance(old, ast.If | ast.Assert) and kind_of(old) is Lost.GUARD and does_the_job_of(new, old.test):
        return True
    inner = (each for block in blocks(old).values() for each in block if kind_of(each) or _is_telling_return(each))
    return any(
        shape(each) == shape(new) or (not isinstance(each, ast.Raise) and does_the_job_of(new, each)) for each in inner
    )


def _is_telling_return(statement: ast.stmt) -> bool:
    """Any two functions may end in `return None`."""
    return isinstance(statement, ast.Return) and not re.fullmatch(r"return( [^\W\d]\w*)?", ast.unparse(statement))
