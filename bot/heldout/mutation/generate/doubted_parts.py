"""For each rule of `noise.py` that is not sure, the parts of a node that it covers."""

import re

import libcst as cst

from heldout.mutation.generate.noise_parts import Parts, called_name, is_wording, keyword_of
from heldout.mutation.generate.syntax import Syntax

_PRINTS = re.compile(r"(.*\.)?(print|pprint|s?echo|flash|write_line|stderr\.write|messages\.\w+|confirm|prompt)")
_FOR_PEOPLE = re.compile(r"detail|message|msg|error|reason|summary|label|metavar|prompt|show_default|short_help|tags")
_FEATURE = re.compile(
    r"(not )?[\w.]*(\b(feature_?flags?|FEATURE_\w+|DEBUG)\b|(flag|switch|feature)_(is_)?(active|enabled)).*"
)
_CACHE = re.compile(r"(?i)(?<![a-z])(cached?|memo)(?![a-z])")
_LEAST_ROWS = 8
_EMPTY = re.compile(r"""["']{2}|\{}|\[]|\(\)""")
_CLOCK = re.compile(r"\b(time|monotonic|perf_counter|now|utcnow)\(")
_DURATION = re.compile(r"(?i)(\w+_)?(timeout|delay|interval|ttl|seconds|minutes|hours)(_\w+)?")
_ELLIPSIS = re.compile(r"""\[:[^\]]+].*(\.\.\.|…)""")
_TEMPORARY = re.compile(r"(?i)te?mp_?(dir|file|path)|mk[sd]temp")


def usual_encoding(node: cst.Call, syntax: Syntax) -> Parts:
    """Only where it is the default everywhere. That of a file depends on the locale."""
    if called_name(node, syntax) in ("encode", "decode"):
        yield from (each for each in node.args if re.fullmatch(r"(?i).utf-?8.", syntax.text(each.value)))


def printed(node: cst.Call, syntax: Syntax) -> Parts:
    """Its text and style. A line of progress as a whole, but not the loss of one that gives a result."""
    if _PRINTS.fullmatch(syntax.text(node.func)):
        texts = [each for each in node.args if is_wording(each.value, syntax) or each.keyword]
        yield from texts
        is_fixed = all(isinstance(each.value, cst.SimpleString) or each.keyword for each in node.args)
        if len(texts) == len(node.args) and (is_fixed or re.search(r"\.\.\.|…|err=True|stderr", syntax.text(node))):
            yield node
    yield from (each for each in node.args if _FOR_PEOPLE.fullmatch(keyword_of(each)) and _is_prose(each, syntax))


def _is_prose(argument: cst.Arg, syntax: Syntax) -> bool:
    return keyword_of(argument) in ("show_default", "tags") or is_wording(argument.value, syntax)


def sentence(node: cst.BaseString, syntax: Syntax) -> Parts:
    texts = (each.cst for each in syntax[node].descendants())
    words = "|".join(each.value for each in texts if isinstance(each, cst.SimpleString | cst.FormattedStringText))
    if re.search(r"[A-Za-z]{2,} [a-z]{2,}", words):
        yield node


def fallback(node: cst.Call, syntax: Syntax) -> Parts:
    """An empty default of a look-up, which only stands in for None."""
    at = {"get": 1, "pop": 1, "getenv": 1, "getattr": 2}.get(called_name(node, syntax))
    if (
        at
        and len(node.args) == at + 1
        and re.fullmatch(f"{_EMPTY.pattern}|0|False|None", syntax.text(node.args[at].value))
    ):
        yield node.args[at]


def _guards(test: cst.BaseExpression, guarded: cst.CSTNode, syntax: Syntax) -> bool:
    """Whether it is `x`, `x is not None` or a test of x's type, and the guarded code uses x."""
    found = re.fullmatch(
        r"(?:isinstance|hasattr|callable)\(([\w.]+),?.*\)|([\w.]+)(?: is not None)?", syntax.text(test)
    )
    names = (each.cst for each in syntax[guarded].descendants() if isinstance(each.cst, cst.Name | cst.Attribute))
    return found is not None and any(
        syntax.text(each) == (found[1] or found[2]) and _is_value(each, syntax) for each in names
    )


def _is_value(name: cst.CSTNode, syntax: Syntax) -> bool:
    """As opposed to a keyword, or another object's attribute."""
    parent = syntax[name].parent
    return not parent or all(getattr(parent.cst, field, None) is not name for field in ("keyword", "attr"))


def defensive_test(node: cst.If | cst.IfExp, syntax: Syntax) -> Parts:
    """Where nothing else is done in its place."""
    is_alone = not (isinstance(node.orelse, cst.Call) if isinstance(node, cst.IfExp) else node.orelse)
    if is_alone and _guards(node.test, node.body, syntax):
        yield node.test


def defensive_operand(node: cst.BooleanOperation, syntax: Syntax) -> Parts:
    if isinstance(node.operator, cst.And) and _guards(node.left, node.right, syntax):
        yield node.operator


def feature_flag(node: cst.If, syntax: Syntax) -> Parts:
    if _FEATURE.fullmatch(syntax.text(node.test)):
        yield node.test


def cache_look_up(node: cst.If, syntax: Syntax) -> Parts:
    if _CACHE.search(test := syntax.text(node.test)) and not re.search(r"[<>]| and | or ", test):
        yield node.test


def cache_store(node: cst.Assign, syntax: Syntax) -> Parts:
    target = node.targets[0].target
    if isinstance(target, cst.Subscript) and _CACHE.search(syntax.text(target.value)):
        yield node


def cache_size(node: cst.Call, syntax: Syntax) -> Parts:
    yield from node.args if called_name(node, syntax) == "lru_cache" else ()


def table_rows(node: cst.Dict | cst.List | cst.Set | cst.Tuple, syntax: Syntax) -> Parts:
    """A test of each row would only copy the table. That the table is used at all has mutants of its own."""
    cells = [part for row in node.elements for part in (getattr(row, "key", row.value), row.value)]
    if len(node.elements) >= _LEAST_ROWS and all(isinstance(each, cst.SimpleString) for each in cells):
        yield from cells


def _numbers(node: cst.CSTNode) -> Parts:
    """Those that it is made of, by arithmetic alone."""
    if isinstance(node, cst.BaseNumber):
        yield node
    elif isinstance(node, cst.BinaryOperation):
        yield from (*_numbers(node.left), *_numbers(node.right))


def duration(node: cst.Arg | cst.Assign | cst.BinaryOperation, syntax: Syntax) -> Parts:
    if isinstance(node, cst.BinaryOperation):
        yield from _numbers(node.right) if _CLOCK.search(syntax.text(node.left)) else ()
        return
    name = keyword_of(node) if isinstance(node, cst.Arg) else syntax.text(node.targets[0].target).rpartition(".")[2]
    yield from _numbers(node.value) if _DURATION.fullmatch(name) else ()


def instant(node: cst.Comparison, syntax: Syntax) -> Parts:
    """`<` for `<=`, where one side is the time."""
    operators = (each.operator for each in node.comparisons if _CLOCK.search(syntax.text(node)))
    yield from (each for each in operators if syntax.text(each).strip() in ("<", "<=", ">", ">="))


def cut_short(node: cst.If | cst.IfExp, syntax: Syntax) -> Parts:
    """The exact length at which a text gets an ellipsis."""
    if isinstance(node.test, cst.Comparison) and _ELLIPSIS.search(syntax.text(node.body)):
        yield node.test.comparisons[0]
        yield from (each.cst for each in syntax[node.body].descendants() if isinstance(each.cst, cst.Index | cst.Slice))


def enum_numbers(node: cst.ClassDef, syntax: Syntax) -> Parts:
    lines = node.body.body if any(syntax.text(each.value).endswith("Enum") for each in node.bases) else ()
    statements = (line.body[0] for line in lines if isinstance(line, cst.SimpleStatementLine))
    yield from (
        each.value for each in statements if isinstance(each, cst.Assign) and isinstance(each.value, cst.Integer)
    )


def for_debugging(node: cst.FunctionDef, syntax: Syntax) -> Parts:
    if node.name.value == "__repr__":
        yield node.body


def temporary_name(node: cst.SimpleStatementLine, syntax: Syntax) -> Parts:
    if _TEMPORARY.search(syntax.text(node.body[0])):
        yield node.body[0]


def closing(node: cst.Expr, syntax: Syntax) -> Parts:
    if re.fullmatch(r"(await )?[\w.]+\.(a?close|dispose)\(\)", syntax.text(node.value)):
        yield node


def usual_default(node: cst.Arg, syntax: Syntax) -> Parts:
    if re.fullmatch(r"\w+=None|type=(str|click\.Path\(\))", f"{keyword_of(node)}={syntax.text(node.value)}"):
        yield node


def placeholder_argument(node: cst.Arg, syntax: Syntax) -> Parts:
    if node.keyword and _EMPTY.fullmatch(syntax.text(node.value)):
        yield node


def placeholder_attribute(node: cst.Assign | cst.AnnAssign, syntax: Syntax) -> Parts:
    """None or an empty text, with which an object starts."""
    functions = (each.cst.name.value for each in syntax[node].ancestors() if isinstance(each.cst, cst.FunctionDef))
    if node.value and syntax.text(node.value) in ("None", '""', "''") and next(functions, "") == "__init__":
        yield node
