"""Code whose mutants nobody would write a test for: the one table of rules, each with its reason."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import libcst as cst

from heldout.model.mutants import DEFENSIVE
from heldout.mutation.generate import doubted_parts as doubted
from heldout.mutation.generate import noise_parts as parts
from heldout.mutation.generate.noise_parts import Parts
from heldout.mutation.generate.syntax import Syntax

SAME_BYTECODE = "compiles to the same bytecode"


@dataclass(frozen=True)
class Rule:
    reason: str
    nodes: tuple[type[cst.CSTNode], ...]
    parts: Callable[[Any, Syntax], Parts]
    only: str | None = None  # covers just the edit that puts this in a part's place
    operator: str | None = None  # covers just the edits of this one
    is_sure: ClassVar[bool] = True


class Doubt(Rule):
    """Its mutants are run and scored, and only kept out of view if they survive."""

    is_sure = False


RULES = (
    Rule("logging", (cst.Call,), parts.logging),
    Rule("logging", (cst.If,), parts.only_logs),
    Rule("message wording", (cst.Raise,), parts.raised_message),
    Rule("message wording", (cst.Assert,), parts.assert_message),
    Rule("message wording", (cst.Call,), parts.shown_message),
    Rule("message wording", (cst.Call,), parts.translated_text),
    Rule("only reaches a message", (cst.Call,), parts.reported_detail),
    Rule("type annotation", (cst.Annotation,), parts.annotation),
    Rule("type annotation", (cst.Call,), parts.typing_call),
    Rule("type annotation", (cst.AnnAssign, cst.TypeAlias), parts.type_alias),
    Rule("type annotation", (cst.Assign,), parts.implicit_alias),
    Rule("type annotation", (cst.FunctionDef,), parts.overload),
    Rule("only for type checkers", (cst.If,), parts.guarded_by(r"(\w+\.)?TYPE_CHECKING")),
    Rule("only run as a script", (cst.If,), parts.guarded_by(r"__name__\s*==\s*.__main__.|.__main__.\s*==\s*__name__")),
    Rule("only there to be overridden", (cst.Raise,), parts.placeholder),
    Rule("depends on what is installed", (cst.ExceptHandler,), parts.optional_import),
    Rule("a lock, which only a race can miss", (cst.With,), parts.lock),
    Rule("the same when the two sides are equal", (cst.If,), parts.clamp),
    Rule("one false value for another", (cst.Name,), parts.spelt("False"), only="None"),
    Rule("one false value for another", (cst.Name,), parts.spelt("None"), only='""'),
    Rule("only shows whether the callee needs it", (cst.Call,), parts.names_passed_on, only="None"),
    Rule("only skips an empty collection", (cst.If,), parts.emptiness_check, only="True"),
    Rule("only starts the base class", (cst.Expr,), parts.bare_super_init),
    Rule("only frees a name", (cst.Del,), parts.freed_name),
    Rule("a default that is never used", (cst.Call,), parts.default_of_get),
    Rule("version or package metadata", (cst.Assign, cst.AnnAssign), parts.metadata),
    Rule("a wait", (cst.Call,), parts.waiting),
    Rule("a counter for monitoring", (cst.Call,), parts.counting),
    Doubt("the usual encoding", (cst.Call,), doubted.usual_encoding),
    Doubt("printed wording", (cst.Call,), doubted.printed),
    Doubt("wording", (cst.SimpleString, cst.FormattedString, cst.ConcatenatedString), doubted.sentence),
    Doubt("only shown when debugging", (cst.FunctionDef,), doubted.for_debugging),
    Doubt("the name of a temporary file", (cst.SimpleStatementLine,), doubted.temporary_name, operator="f-string"),
    Doubt("where a text is cut short", (cst.If, cst.IfExp), doubted.cut_short),
    Doubt("a row of a long table of words", (cst.Dict, cst.List, cst.Set, cst.Tuple), doubted.table_rows),
    Doubt("the number of an enum's member", (cst.ClassDef,), doubted.enum_numbers, operator="number"),
    Doubt("a little more time", (cst.Arg, cst.Assign, cst.BinaryOperation), doubted.duration, operator="number"),
    Doubt("a little more time", (cst.Comparison,), doubted.instant),
    Doubt("an empty default", (cst.Call,), doubted.fallback, operator="argument"),  # not False to True, nor 0 to 1
    Doubt("an empty default", (cst.Call,), doubted.fallback, operator="string"),
    Doubt("the usual default, spelt out", (cst.Arg,), doubted.usual_default),
    Doubt("a placeholder", (cst.Arg,), doubted.placeholder_argument),
    Doubt("a placeholder", (cst.Assign, cst.AnnAssign), doubted.placeholder_attribute),
    Doubt("only frees a resource", (cst.Expr,), doubted.closing),
    Doubt(DEFENSIVE, (cst.If,), doubted.defensive_test, only="True"),
    Doubt(DEFENSIVE, (cst.IfExp,), doubted.defensive_test),
    Doubt(DEFENSIVE, (cst.BooleanOperation,), doubted.defensive_operand),
    Doubt("a feature flag", (cst.If,), doubted.feature_flag),
    Doubt("a cache", (cst.If,), doubted.cache_look_up),
    Doubt("a cache", (cst.Assign,), doubted.cache_store),
    Doubt("a cache", (cst.Call,), doubted.cache_size),
)
