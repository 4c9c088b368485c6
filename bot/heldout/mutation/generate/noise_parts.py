"""For each sure rule of `noise.py`, the parts of a node that it covers."""

import builtins
import re
from collections.abc import Callable, Iterator
from typing import Any

import libcst as cst

from heldout.mutation.generate.changed import typing_casts
from heldout.mutation.generate.syntax import Syntax

Parts = Iterator[cst.CSTNode]

_LOG_CALL = re.compile(
    r"(\w+(\(.*\))?\.)*(_*(\w+_)?log(ger|ging)?|(logging\.)?getLogger\(.*\))"
    r"\.(trace|debug|info|success|warn|warning|error|exception|critical|fatal|log)",
    re.IGNORECASE,
)
_TYPING_CALL = re.compile(r"((typing|typing_extensions|t)\.)?(TypeVar|ParamSpec|TypeVarTuple|NewType)")
_GENERIC = re.compile(
    r"(\w+\.)*(Callable|Union|Optional|Mapping|Sequence|Iterable|Iterator|Dict|List|Tuple|Type|dict|list|tuple|set)"
)
_METADATA = re.compile(
    r"__(version(_info|_tuple)?|author|email|license|copyright|credits|all|lazy_modules|docformat)__"
)
_RELEASE = re.compile(r"\d[.,]\s*\d")
_ERROR_CODE = re.compile(r"""code\s*=.*|(\w+\s*=\s*)?["']([A-Z]+|[a-zA-Z]+([_.-]\w+)+)["'],?\s*""", re.DOTALL)
_COLLECTION = re.compile(r"([\w.]*\.)?(?!_*(is|has|use|allow|should|can|with)_)\w*[^\Wsui]s(\[.*\])?")
_TRANSLATES = re.compile(r"_*[dnpu]*gettext(_lazy|_noop)?|[NPS]{0,2}_")  # with the customary short names
_NAMES_A_MESSAGE = re.compile(r"(\w+\.)*(?i:messages|msgs)\.[A-Z]\w*")
_TAKE_A_MESSAGE = ("AssertionError", "Exception", "NotImplementedError", "RuntimeError", "TypeError", "ValueError")
_LOCK = re.compile(r"[\w.]*(?<![a-z])(r?lock|mutex)", re.IGNORECASE)
_WAITS = re.compile(r"(?i)(\w+_)?(timeout|delay|backoff|poll_interval)(_\w+)?")
_COUNTS = re.compile(r"(?i).*(metric|statsd|stats|counter|gauge|histogram|span)\w*\b.*\.\w+")
_COUNTING = ("inc", "incr", "increment", "dec", "observe", "timing", "gauge", "set_attribute", "add_event")
_PROSE_ARGUMENTS = ("help", "description", "epilog", "doc", "help_text", "verbose_name")


def logging(node: cst.Call, syntax: Syntax) -> Parts:
    called = syntax.text(node.func)
    if _LOG_CALL.fullmatch(called):
        yield node
    elif called.rpartition(".")[2] in ("getLogger", "get_logger"):
        parent = syntax[node].parent
        yield (
            parent.cst
            if parent and isinstance(parent.cst, (cst.Assign, cst.AnnAssign)) and not parent.indents
            else node
        )


def _is_builtin(node: cst.Call, syntax: Syntax) -> bool:
    return hasattr(builtins, syntax.text(node.func))


def _is_translation(node: cst.Call, syntax: Syntax) -> bool:
    return bool(_TRANSLATES.fullmatch(syntax.text(node.func).rpartition(".")[2]))


def translated_text(node: cst.Call, syntax: Syntax) -> Parts:
    if _is_translation(node, syntax):
        has_text = any(isinstance(argument.value, cst.BaseString) for argument in node.args)
        yield from node.args if has_text else ()  # a count only chooses between the texts


def is_wording(node: cst.BaseExpression, syntax: Syntax) -> bool:
    """Whether it is text, perhaps formatted, joined or translated."""
    if isinstance(node, cst.BinaryOperation):
        return is_wording(node.left, syntax)
    if isinstance(node, cst.Call):
        if isinstance(node.func, cst.Attribute) and node.func.attr.value == "format":
            return is_wording(node.func.value, syntax)
        return _is_translation(node, syntax)
    return isinstance(node, cst.BaseString)


def _messages(arguments: Any, statement: cst.CSTNode, syntax: Syntax) -> Parts:
    """The arguments that are text, and the assignment just above that gives one its text."""
    for argument in arguments:
        if is_wording(argument.value, syntax):
            yield argument
        elif isinstance(argument.value, cst.Name):
            line = next(node for node in syntax[statement].ancestors() if isinstance(node.cst, cst.BaseStatement))
            block = line.parent.children if line.parent else [line]
            above = block[block.index(line) - 1].cst
            assignment = above.body[-1] if isinstance(above, cst.SimpleStatementLine) else None
            named = (
                isinstance(assignment, cst.Assign) and syntax.text(assignment.targets[0].target) == argument.value.value
            )
            if isinstance(assignment, cst.Assign) and named and is_wording(assignment.value, syntax):
                yield from (assignment, argument)


def raised_message(node: cst.Raise, syntax: Syntax) -> Parts:
    if isinstance(node.exc, cst.Call):
        is_own = not _is_builtin(node.exc, syntax)
        texts = (each for each in node.exc.args if not (is_own and _ERROR_CODE.fullmatch(syntax.text(each))))
        yield from _messages(texts, node, syntax)
        if syntax.text(node.exc.func) in _TAKE_A_MESSAGE:
            yield from node.exc.args


def assert_message(node: cst.Assert, syntax: Syntax) -> Parts:
    if node.msg:
        yield node.msg


def shown_message(node: cst.Call, syntax: Syntax) -> Parts:
    if syntax.text(node.func) in ("warn", "warnings.warn"):
        yield from _messages(node.args[:1], node, syntax)
        yield from (argument for argument in node.args if argument.keyword and argument.keyword.value == "stacklevel")
    for argument in node.args:
        if argument.keyword and argument.keyword.value in _PROSE_ARGUMENTS and is_wording(argument.value, syntax):
            yield argument


def reported_detail(node: cst.Call, syntax: Syntax) -> Parts:
    """What fills in a message that a call names first, as in `report(messages.Unused, name)`."""
    if node.args and _NAMES_A_MESSAGE.fullmatch(syntax.text(node.args[0].value)):
        yield from node.args[1:]


def annotation(node: cst.Annotation, syntax: Syntax) -> Parts:
    # What `Annotated[int, Field(gt=0)]` calls is behaviour.
    if "Annotated[" not in syntax.text(node) or "(" not in syntax.text(node):
        yield node


def typing_call(node: cst.Call, syntax: Syntax) -> Parts:
    called, parent = syntax.text(node.func), syntax[node].parent
    if _TYPING_CALL.fullmatch(called):
        yield parent.cst if parent and isinstance(parent.cst, cst.Assign) else node
    elif called.endswith("cast") and called in typing_casts(syntax.source.text) and node.args:
        yield node.args[0]


def type_alias(node: cst.AnnAssign | cst.TypeAlias, syntax: Syntax) -> Parts:
    if isinstance(node, cst.TypeAlias) or syntax.text(node.annotation).endswith("TypeAlias"):
        yield node


def implicit_alias(node: cst.Assign, syntax: Syntax) -> Parts:
    is_type = isinstance(node.value, cst.Subscript) and _GENERIC.fullmatch(syntax.text(node.value.value))
    if is_type and not syntax[node].indents:
        yield node


def overload(node: cst.FunctionDef, syntax: Syntax) -> Parts:
    if any(syntax.text(each.decorator).rpartition(".")[2] == "overload" for each in node.decorators):
        yield node


def guarded_by(pattern: str) -> Callable[[cst.If, Syntax], Parts]:
    def parts(node: cst.If, syntax: Syntax) -> Parts:
        if re.fullmatch(pattern, syntax.text(node.test)):
            yield from (node.test, node.body)

    return parts


def metadata(node: cst.Assign | cst.AnnAssign, syntax: Syntax) -> Parts:
    targets = [each.target for each in node.targets] if isinstance(node, cst.Assign) else [node.target]
    names = [syntax.text(target) for target in targets]
    # A VERSION such as 2 or "v1" is a format's or a protocol's, which is behaviour.
    is_release = not {"VERSION", "_VERSION"}.isdisjoint(names) and _RELEASE.search(syntax.text(node))
    if (is_release or any(map(_METADATA.fullmatch, names))) and not isinstance(node.value, cst.BaseNumber):
        yield node


def only_logs(node: cst.If, syntax: Syntax) -> Parts:
    parts = [
        part for line in node.body.body for part in (line.body if isinstance(line, cst.SimpleStatementLine) else [line])
    ]
    calls = [part.value if isinstance(part, cst.Expr) else None for part in parts]
    logs = all(isinstance(call, cst.Call) and _LOG_CALL.fullmatch(syntax.text(call.func)) for call in calls)
    if logs and not node.orelse:
        yield node.test


def placeholder(node: cst.Raise, syntax: Syntax) -> Parts:
    """A method that is only there to be overridden."""
    holders = [outer.cst for outer in syntax[node].ancestors() if isinstance(outer.cst, cst.BaseCompoundStatement)]
    if node.exc and syntax.text(node.exc).startswith("NotImplementedError") and holders:
        yield from [node] if isinstance(holders[0], cst.FunctionDef) else ()


def optional_import(node: cst.ExceptHandler, syntax: Syntax) -> Parts:
    if node.type and syntax.text(node.type) in ("ImportError", "ModuleNotFoundError"):
        yield node.type


def lock(node: cst.With, syntax: Syntax) -> Parts:
    if not node.asynchronous and all(_LOCK.fullmatch(syntax.text(each.item)) for each in node.items):
        yield node


def freed_name(node: cst.Del, syntax: Syntax) -> Parts:
    if re.fullmatch(r"[\w\s,]+", syntax.text(node.target)):
        yield node


def default_of_get(node: cst.Call, syntax: Syntax) -> Parts:
    is_get = isinstance(node.func, cst.Attribute) and node.func.attr.value == "get"
    if is_get and len(node.args) == 2 and syntax.text(node.args[1].value) == "None":
        yield node.args[1]


def clamp(node: cst.If, syntax: Syntax) -> Parts:
    """The comparison in `if a < b: a = b`, where equal sides give the same either way."""
    test = node.test
    if isinstance(test, cst.BooleanOperation) and isinstance(test.operator, cst.And):
        test = test.right
    match test:
        case cst.Comparison(left=left, comparisons=[cst.ComparisonTarget(operator=operator, comparator=right)]):
            a, b = syntax.text(left), syntax.text(right)
            orders = syntax.text(operator).strip() in ("<", "<=", ">", ">=")
            body = re.sub(r"#.*", "", syntax.text(node.body)).strip()
            if orders and not node.orelse and body in (f"{a} = {b}", f"{b} = {a}"):
                yield operator


def bare_super_init(node: cst.Expr, syntax: Syntax) -> Parts:
    if syntax.text(node.value) == "super().__init__()":
        yield node


def spelt(spelling: str) -> Callable[[cst.Name, Syntax], Parts]:
    def parts(node: cst.Name, syntax: Syntax) -> Parts:
        if node.value == spelling:
            yield node

    return parts


def names_passed_on(node: cst.Call, syntax: Syntax) -> Parts:
    """Variables given by position. Other mutants drop the argument, remove the call and alter the variable."""
    takes_anything = syntax.text(node.func).endswith(("wraps", "update_wrapper"))  # and so does nothing with None
    for argument in () if _is_builtin(node, syntax) or takes_anything else node.args:
        is_variable = isinstance(argument.value, cst.Name) and argument.value.value != "True"
        if is_variable and not (argument.keyword or argument.star):
            yield argument.value


def emptiness_check(node: cst.If, syntax: Syntax) -> Parts:
    """The condition in `if hooks:`, known by its plural."""
    if _COLLECTION.fullmatch(syntax.text(node.test)):
        yield node.test


def keyword_of(argument: cst.Arg) -> str:
    return argument.keyword.value if argument.keyword else ""


def called_name(node: cst.Call, syntax: Syntax) -> str:
    return syntax.text(node.func).rpartition(".")[2]


def _with_its_statement(call: cst.Call, syntax: Syntax) -> cst.CSTNode:
    """An `await` before it goes with it."""
    parent = syntax[call].parent
    return parent.cst if parent and isinstance(parent.cst, cst.Await) else call


def waiting(node: cst.Call, syntax: Syntax) -> Parts:
    if called_name(node, syntax) == "sleep":
        yield _with_its_statement(node, syntax)
    numeric = (each for each in node.args if isinstance(each.value, cst.BaseNumber))
    yield from (each for each in numeric if _WAITS.fullmatch(keyword_of(each)))


def counting(node: cst.Call, syntax: Syntax) -> Parts:
    if _COUNTS.fullmatch(syntax.text(node.func)) and called_name(node, syntax) in _COUNTING:
        yield _with_its_statement(node, syntax)
