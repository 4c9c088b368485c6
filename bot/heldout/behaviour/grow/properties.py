"""From the vocabulary to statements about one subject, and the attempt to refute them."""

import ast
import functools
import itertools
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from heldout.behaviour.grow.pool import InputPool, TriedCall
from heldout.behaviour.grow.refuted import RefutedProperties
from heldout.behaviour.grow.vocabulary import NUMBER, VOCABULARY, PropertyPattern
from heldout.behaviour.outcomes import Value
from heldout.behaviour.study import Study
from heldout.behaviour.subjects import Form, Subject, SubjectCall, snake_case
from heldout.behaviour.values.shapes import family
from heldout.sandbox.channel import Message
from heldout.worker.values import Record

LEAST_SUPPORT = 100  # different inputs on which a property was put to the test, and held
_MOST_INVERSES = 8


@dataclass(frozen=True)
class Property:
    name: str
    says: str
    body: str
    when: str
    related: tuple[Callable[[SubjectCall], SubjectCall], ...] = ()  # from a call to each other one that it makes

    @property
    def check(self) -> str:
        """The source that the input runner runs. It counts an input as support only if `applied` is set."""
        return f"if {self.when or True}:\n{textwrap.indent(self.body, '    ')}\n    applied = True"


@dataclass(frozen=True, eq=False)
class Supported:
    """A property that no input refuted."""

    claim: Property
    held: frozenset[TriedCall]  # less those whose related calls break a habit of the suite
    keeps_habits: bool  # no trusted input was left out for that


class _Binder(ast.NodeTransformer):
    def __init__(
        self, pool: InputPool, roles: Mapping[str, str], words: Mapping[str, str], results: list[TriedCall]
    ) -> None:
        self._pool, self._roles, self._words = pool, roles, words
        self._inexact = any(type(_result(each)) is float for each in results)
        self._lazy = any(each.is_lazy for each in results)

    def text(self, template: str) -> str:
        written = ast.unparse(self.visit(ast.parse(template)))
        return re.sub(r"all\(\((.*)\)\)", r"all(\1)", written)  # `unparse` brackets a generator twice

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.parse(self._words.get(node.id, node.id), mode="eval").body

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(ast.Tuple([*node.keywords]))  # type: ignore[list-item]
        if not (isinstance(node.func, ast.Name) and node.func.id == "f"):
            return self.generic_visit(node)
        signature = self._pool.signature
        texts = {name: signature.variable(name) for name in self._pool.domain.usual}
        texts |= {self._roles[each.arg or ""]: ast.unparse(each.value) for each in node.keywords}
        call = signature.call_text(texts)
        # `==` cannot compare a result that has no fixed order, or is an iterator.
        if signature.subject.unordered or self._lazy:
            call = f"{'sorted' if signature.subject.unordered else 'list'}({call})"
        return ast.parse(call, mode="eval").body

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if self._inexact and isinstance(node.ops[0], ast.Eq) and "before" not in ast.unparse(node):
            node.comparators = [ast.parse(f"pytest.approx({ast.unparse(node.comparators[0])})", mode="eval").body]
        return node


def _result(trial: TriedCall) -> Any:
    """What a call returned. Any object stands as a record."""
    return trial.outcome.value if isinstance(trial.outcome, Value) else Record("", {})


def _inverses(subject: Subject, others: Sequence[Subject], results: set[type]) -> list[Subject]:
    """Functions of the same module that the suite calls with one argument, of the kind that `subject` returns."""
    return [
        other
        for other in others
        if other is not subject and other.form is Form.FUNCTION and other.path == subject.path
        if (other.direct or other.is_public) and sum(each.required for each in other.parameters) == 1
        if any(type(call.arguments.get(other.parameters[0].name)) in results for call in other.calls)
    ][:_MOST_INVERSES]


def propose(pool: InputPool, others: Sequence[Subject]) -> list[Property]:
    """Make each vocabulary entry a property, in every way that fits the kinds of value the suite passed and got."""
    subject, signature = pool.subject, pool.signature
    if not (results := [each for each in pool.recorded if each.returned]):
        return []
    values = list(map(_result, results))
    result_kinds = set(map(type, values))
    kinds = {
        name: {type(each.call.arguments[name]) for each in results if name in each.call.arguments}
        for name in pool.domain.usual
    }
    numbers = [value for value in values if type(value) in NUMBER and family(value)] or [0]
    constants = {"least": signature.names.spell(min(numbers)), "most": signature.names.spell(max(numbers))}
    inverses = [signature.names.refer(other.key) for other in _inverses(subject, others, result_kinds)]
    proposed = {}
    for entry in (entry for entry in VOCABULARY if entry.result is None or result_kinds <= entry.result):
        for roles, inverse in itertools.product(_bindings(entry, kinds), inverses if "{g}" in entry.name else [""]):
            words = {role: signature.variable(name) for role, name in roles.items()} | constants | {"g": inverse or "g"}
            binder = _Binder(pool, roles, words, results)
            name = entry.name.format(**{role: snake_case(word) for role, word in words.items()})
            says = entry.says.format(
                **{role: f"`{word}`" if role not in constants else word for role, word in words.items()}
            )
            made = Property(name, says, binder.text(entry.check), binder.text(entry.when), _related(entry, roles))
            proposed[made.check] = made
    return list(proposed.values())


def _bindings(entry: PropertyPattern, kinds: Mapping[str, set[type]]) -> Iterator[dict[str, str]]:
    choose: Any = itertools.combinations if entry.symmetric else itertools.permutations
    # An entry whose name does not say which parameter it means is about the first.
    for names in choose(kinds if "{a}" in entry.name else list(kinds)[:1], len(entry.parameters)):
        if all(kinds[name] <= kind for name, kind in zip(names, entry.parameters, strict=True)):
            yield dict(zip("ab", names, strict=False))


def _related(entry: PropertyPattern, roles: Mapping[str, str]) -> tuple[Callable[[SubjectCall], SubjectCall], ...]:
    """Functions that give the other calls that an entry makes from the arguments alone.

    A result that is fed back is left out: it is the function's own idea of a value.
    """

    def make(changes: list[ast.keyword], call: SubjectCall) -> SubjectCall:
        values = {role: call.arguments[name] for role, name in roles.items()}
        for change in changes:  # the text is the vocabulary's
            call = call.but(roles[change.arg or ""], eval(ast.unparse(change.value), dict(values)))
        return call

    return tuple(
        functools.partial(make, node.keywords)
        for node in ast.walk(ast.parse(entry.check))
        if isinstance(node, ast.Call) and node.keywords
        if all(name.id in roles for each in node.keywords for name in ast.walk(each) if isinstance(name, ast.Name))
    )


def _keeps_habits(pool: InputPool, claim: Property, trial: TriedCall) -> bool:
    """Whether a property's related calls break no more firm habits of the suite than the trial does.

    Reversing a list that must be sorted, or an option's name, asks about input that the code is not meant for.
    """
    call = SubjectCall(pool.subject, pool.subject.defaults | dict(trial.call.arguments))
    try:
        return all(
            pool.domain.broken_habits(made(call)).firm <= pool.domain.broken_habits(call).firm for made in claim.related
        )
    except (TypeError, ArithmeticError):
        return False


def fits(pool: InputPool, trial: TriedCall) -> bool:
    """Whether the call is one that a property's own text would make."""
    usual = pool.domain.usual
    return trial.returned and trial.call.arguments.keys() <= {*usual}


def numbers_in(answer: Message, end: str) -> list[int]:
    listed = answer.get(end)
    return [number for number in listed if type(number) is int] if isinstance(listed, list) else []


def unrefuted(
    pool: InputPool, proposed: Sequence[Property], study: Study, refuted: RefutedProperties
) -> list[Supported]:
    """Keep the properties that hold on every input that the real code returns on, however far from the suite's."""
    subject, trials = pool.subject, [trial for trial in pool.trials if fits(pool, trial)]
    if not subject.path:
        return []
    file = study.sources.file(subject.path)
    digest = file.digest(subject.line)
    standing = [each for each in proposed if not refuted.has(subject.key, digest, each.check)]
    # A branch that no input took might be the very one that refutes.
    lines = {line for trial in trials for path, _, line in trial.arcs if path == subject.path}
    if not standing or len(trials) < LEAST_SUPPORT or file.unreached(subject.line, lines):
        return []
    answers = pool.check(study, trials, [each.check for each in standing])
    ends: dict[tuple[str, int], list[TriedCall]] = {}
    for trial, answer in zip(trials, answers, strict=False):
        for end in ("held", "failed", "broke", "dropped"):
            for number in numbers_in(answer, end):
                ends.setdefault((end, number), []).append(trial)
    supported, trusted = [], set(pool.trusted)
    for number, each in enumerate(standing):
        held, broke = ends.get(("held", number), []), ends.get(("broke", number), [])
        if failed := ends.get(("failed", number)):
            refuted.add(subject.key, digest, each.check, failed[0].setup)
        # The oddest inputs come last, so an attempt that was cut short proves little.
        elif len(answers) < len(trials) or ("dropped", number) in ends:
            continue
        elif trusted.isdisjoint(broke):
            unusual = {trial for trial in held if not _keeps_habits(pool, each, trial)}
            if len(held) - len(unusual) >= LEAST_SUPPORT and 2 * len(unusual & trusted) < len(
                trusted.intersection(held)
            ):
                supported.append(Supported(each, frozenset(held) - unusual, trusted.isdisjoint(unusual)))
    return supported
