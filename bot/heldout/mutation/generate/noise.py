"""Code whose mutants nobody would write a test for: the one table of rules, each with its reason."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import libcst as cst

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
    is_sure: bool = True  # else its mutants are run and scored, and only kept out of view if they survive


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
    Rule("the usual encoding", (cst.Call,), parts.usual_encoding, is_sure=False),
    Rule("printed wording", (cst.Call,), parts.printed, is_sure=False),
    Rule("wording", (cst.SimpleString, cst.FormattedString), parts.sentence, is_sure=False),
    Rule("a row of a long table of words", (cst.Dict, cst.List, cst.Set, cst.Tuple), parts.table_rows, is_sure=False),
    Rule("an empty default", (cst.Call,), parts.fallback, is_sure=False),
    Rule("a defensive test", (cst.If,), parts.defensive_test, only="True", is_sure=False),
    Rule("a defensive test", (cst.IfExp,), parts.defensive_test, is_sure=False),
    Rule("a defensive test", (cst.BooleanOperation,), parts.defensive_operand, is_sure=False),
    Rule("a feature flag", (cst.If,), parts.feature_flag, is_sure=False),
    Rule("a cache", (cst.If,), parts.cache_look_up, is_sure=False),
    Rule("a cache", (cst.Assign,), parts.cache_store, is_sure=False),
    Rule("a cache", (cst.Call,), parts.cache_size, is_sure=False),
)
