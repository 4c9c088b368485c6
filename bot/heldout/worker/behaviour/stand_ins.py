"""What takes the place of an argument that is not plain data: a standard object, or a function of the tests' own."""

import ast
import builtins
import copy
import dataclasses
import datetime
import functools
import inspect
import io
import itertools
import linecache
import re
import types
from collections.abc import Callable
from typing import Any

from ..scenario import LAMBDA
from ..values import Record, Yielded, encode
from .callables import Callee

_KEYWORDS = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=...) for name in ("return_value", "side_effect")
]
_MOCK = "unittest.mock:Mock"
MAKE_MOCK = Callee(_MOCK, "function", "", None, _KEYWORDS)
SET_MOCK = Callee(
    _MOCK, "setter", "return_value", None, [inspect.Parameter("value", inspect.Parameter.POSITIONAL_ONLY)]
)
_COPYABLE = (
    "list_iterator",
    "tuple_iterator",
    "range_iterator",
    "str_iterator",
    "str_ascii_iterator",
    "bytes_iterator",
)
_LISTED = ("deque", "dict_keys", "dict_values", "dict_items")
_MOST_ITEMS = 200
_MOST_ANSWERS = 6


def standard_object(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A value of a standard or very common type as the call that makes it, or None."""
    kind = type(value)
    if kind is slice:
        return Record("builtins:slice", {"0": convert(value.start), "1": convert(value.stop), "2": convert(value.step)})
    if kind is re.Pattern:
        flags = int(value.flags & ~re.UNICODE)
        return Record("re:compile", {"0": convert(value.pattern), **({"1": flags} if flags else {})})
    if kind in (io.StringIO, io.BytesIO):
        return Record(f"io:{kind.__name__}", {"0": convert(value.getvalue()[value.tell() :])})
    if kind is ast.Module:
        return Record("ast:parse", {"0": convert(ast.unparse(value))})
    if kind is datetime.timezone:
        return Record("datetime:timezone", {"0": value.utcoffset(None)})
    if kind.__name__ in _COPYABLE:
        return Yielded(convert(list(itertools.islice(copy.copy(value), _MOST_ITEMS))))
    if kind.__name__ in _LISTED:
        return convert(list(value))
    if (kind.__module__, kind.__name__) == ("numpy", "ndarray") and value.size <= _MOST_ITEMS:
        return Record("numpy:array", {"0": convert(value.tolist()), "dtype": str(value.dtype)})
    return None


def as_lambda(thing: Any) -> Record | None:
    """A function that only returns an expression of its arguments, as the source of a lambda."""
    is_method = type(thing) is types.MethodType
    function = thing.__func__ if is_method else thing
    source = type(function) is types.FunctionType and _lambda_source(function.__code__, is_method)
    return Record(LAMBDA, {"0": source}) if source else None


@functools.lru_cache(maxsize=8)
def _functions_in(file: str) -> list[ast.Lambda | ast.FunctionDef]:
    tree = ast.parse("".join(linecache.getlines(file)))
    return [node for node in ast.walk(tree) if isinstance(node, (ast.Lambda, ast.FunctionDef))]


@functools.lru_cache(maxsize=1024)
def _lambda_source(code: types.CodeType, is_method: bool) -> str | None:
    found = [
        node
        for node in _functions_in(code.co_filename)
        if min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) == code.co_firstlineno
        if getattr(node, "name", "<lambda>") == code.co_name
    ]
    if len(found) != 1 or code.co_freevars or code.co_flags & inspect.CO_GENERATOR:
        return None
    node = copy.deepcopy(found[0])
    body = node.body if isinstance(node, ast.Lambda) else isinstance(node.body[0], ast.Return) and node.body[0].value
    node.args.args = node.args.args[is_method:]
    parameters = [each for each in ast.walk(node.args) if isinstance(each, ast.arg)]
    for parameter in parameters:
        parameter.annotation = None
    if not body:
        return None
    written = ast.Lambda(node.args, body)
    used = {each.id for each in ast.walk(written) if isinstance(each, ast.Name)}
    return ast.unparse(written) if used <= {*(each.arg for each in parameters), *vars(builtins)} else None


@dataclasses.dataclass(eq=False)
class Callback:
    """Any other callable of the tests', such as a fake clock. A mock that gives the same answers takes its place."""

    code: types.CodeType
    receiver: Any
    answers: list[Any] = dataclasses.field(default_factory=list)
    takes_arguments: bool = False
    has_state: bool = False  # it gave two answers to one question
    gives_back: bool = True  # its first argument, so far
    _answered: dict[tuple[int, ...], tuple[Any, Any]] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, thing: Any) -> "Callback | None":
        if not callable(thing) or isinstance(thing, type):
            return None
        bound = thing if type(thing) in (types.FunctionType, types.MethodType) else thing.__call__
        code = getattr(bound, "__code__", None)
        suspends = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
        if type(code) is not types.CodeType or code.co_flags & suspends:
            return None
        return cls(code, getattr(bound, "__self__", None))

    def hear(self, frame: types.FrameType, answer: Any) -> bool:
        """Note an answer. Says whether this is a clock that has moved."""
        given = inspect.getargvalues(frame)
        arguments = [given.locals.get(name) for name in given.args[self.receiver is not None :]]
        arguments += [*given.locals.get(given.varargs or "", ()), *given.locals.get(given.keywords or "", {}).values()]
        self.takes_arguments |= bool(arguments)
        self.gives_back &= [answer] == arguments[:1]
        self.has_state |= self._answered.setdefault(tuple(map(id, arguments)), (arguments, answer))[1] != answer
        moved = bool(self.answers) and self.answers[-1] != answer
        if moved or not self.answers:
            self.answers[_MOST_ANSWERS:] = [answer]
        return moved and not self.takes_arguments

    def mock_arguments(self) -> dict[str, Any]:
        if len(self.answers) > 1 and self.takes_arguments:
            if self.gives_back:
                return {"side_effect": encode(Record(LAMBDA, {"0": "lambda value, *_: value"}))}
            # Only if the test's own does, may the answer depend on how often it is called.
            if self.has_state and all(type(each) is int for each in self.answers):
                return {"side_effect": encode(range(self.answers[0], 1000))}
        return {"return_value": encode(next(iter(self.answers), None))}
