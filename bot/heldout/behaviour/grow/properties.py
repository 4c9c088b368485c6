"""From the vocabulary to statements about one subject, and the attack on them."""

import ast
import functools
import itertools
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from heldout.behaviour.grow.pins import comparable
from heldout.behaviour.grow.pool import InputRunners, Pool, Sample
from heldout.behaviour.grow.refuted import RefutedProperties
from heldout.behaviour.grow.vocabulary import NUMBER, VOCABULARY, PropertyPattern
from heldout.behaviour.outcomes import Returned
from heldout.behaviour.subjects import SELF, Call, Form, Subject, snake_case
from heldout.behaviour.values.shapes import family
from heldout.sandbox.channel import Message

LEAST_SUPPORT = 100  # different inputs on which a property was put to the test, and held
_MOST_INVERSES = 8


@dataclass(frozen=True)
class Property:
    name: str
    says: str
    body: str
    when: str
    related: tuple[Callable[[Call], Call], ...] = ()  # from a call to each other call that the property makes

    @property
    def check(self) -> str:
        """The source that the input runner runs. It counts an input as support only if `applied` is set."""
        return f"if {self.when or True}:\n{textwrap.indent(self.body, '    ')}\n    applied = True"


@dataclass(frozen=True, eq=False)
class Supported:
    """A property that withstood the attack."""

    claim: Property
    held: frozenset[Sample]  # less those whose related calls break a habit of the suite
    always_tame: bool  # no trusted input was left out for that


class _Binder(ast.NodeTransformer):
    def __init__(self, pool: Pool, roles: Mapping[str, str], words: Mapping[str, str], results: list[Returned]) -> None:
        self._pool, self._roles, self._words = pool, roles, words
        self._inexact = any(type(each.views.get("result")) is float for each in results)
        self._lazy = any(each.lazy for each in results)

    def text(self, template: str) -> str:
        written = ast.unparse(self.visit(ast.parse(template)))
        return re.sub(r"all\(\((.*)\)\)", r"all(\1)", written)  # `unparse` brackets a generator twice

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.parse(self._words.get(node.id, node.id), mode="eval").body

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(ast.Tuple([*node.keywords]))  # type: ignore[list-item]
        if not (isinstance(node.func, ast.Name) and node.func.id == "f"):
            return self.generic_visit(node)
        subject = self._pool.subject
        texts = {name: subject.variable(name) for name in self._pool.domain.usual}
        texts |= {self._roles[each.arg or ""]: ast.unparse(each.value) for each in node.keywords}
        call = comparable(subject.call_text(texts), unordered=self._pool.unordered, lazy=self._lazy)
        return ast.parse(call, mode="eval").body

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if self._inexact and isinstance(node.ops[0], ast.Eq) and "before" not in ast.unparse(node):
            node.comparators = [ast.parse(f"pytest.approx({ast.unparse(node.comparators[0])})", mode="eval").body]
        return node


def _inverses(subject: Subject, others: Sequence[Subject], results: set[type]) -> list[Subject]:
    """Functions of the same module that the suite calls with one argument, of the kind that `subject` returns."""
    return [
        other
        for other in others
        if other is not subject and other.form is Form.FUNCTION and other.path == subject.path
        if other.callable_from_tests and sum(each.required for each in other.parameters) == 1
        if any(type(call.arguments.get(other.parameters[0].name)) in results for call in other.calls)
    ][:_MOST_INVERSES]


def propose(pool: Pool, others: Sequence[Subject]) -> list[Property]:
    """Make each vocabulary entry a property, in every way that fits the kinds of value the suite passed and got."""
    subject = pool.subject
    returning = [(each.call, each.outcome) for each in pool.recorded if isinstance(each.outcome, Returned)]
    results = [outcome for _, outcome in returning]
    # A method that changes its object cannot be called twice in one statement and mean the same.
    if not results or subject.is_statement or (subject.form is Form.METHOD and any(each.changed for each in results)):
        return []
    values: list[Any] = [each.views.get("result") for each in results]
    result_kinds = set(map(type, values))
    kinds = {
        name: {type(call.arguments[name]) for call, _ in returning if name in call.arguments}
        for name in pool.domain.usual
        if name != SELF
    }
    numbers = [value for value in values if type(value) in NUMBER and family(value)] or [0]
    constants = {"least": subject.names.spell(min(numbers)), "most": subject.names.spell(max(numbers))}
    inverses = [subject.names.refer(other.key) for other in _inverses(subject, others, result_kinds)]
    proposed = {}
    for entry in (entry for entry in VOCABULARY if entry.result is None or result_kinds <= entry.result):
        for roles, inverse in itertools.product(_bindings(entry, kinds), inverses if "{g}" in entry.name else [""]):
            words = {role: subject.variable(name) for role, name in roles.items()} | constants | {"g": inverse or "g"}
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


def _related(entry: PropertyPattern, roles: Mapping[str, str]) -> tuple[Callable[[Call], Call], ...]:
    """Functions that give the other calls that an entry makes from the arguments alone.

    A result that is fed back is left out: it is the function's own idea of a value.
    """

    def make(changes: list[ast.keyword], call: Call) -> Call:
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


def _is_tame(pool: Pool, claim: Property, sample: Sample) -> bool:
    """Whether a property's related calls break no more firm habits of the suite than the sample does.

    Reversing a list that must be sorted, or an option's name, asks about input that the code is not meant for.
    """
    call = Call(pool.subject.defaults | dict(sample.call.arguments))
    try:
        return all(pool.domain.strays(made(call)).firm <= pool.domain.strays(call).firm for made in claim.related)
    except (TypeError, ArithmeticError):
        return False


def fits(pool: Pool, sample: Sample) -> bool:
    """Whether the call is one that a property's own text would make."""
    usual = pool.domain.usual
    return isinstance(sample.outcome, Returned) and not sample.call.steps and sample.call.arguments.keys() <= {*usual}


def numbers_in(answer: Message, end: str) -> list[int]:
    listed = answer.get(end)
    return [number for number in listed if type(number) is int] if isinstance(listed, list) else []


def attack(
    pool: Pool, proposed: Sequence[Property], runners: InputRunners, refuted: RefutedProperties
) -> list[Supported]:
    """Keep the properties that hold on every input that the real code returns on, however far from the suite's."""
    subject, samples = pool.subject, [sample for sample in pool.samples if fits(pool, sample)]
    if not subject.path:
        return []
    file = runners.file(subject.path)
    digest = file.digest(subject.line)
    standing = [each for each in proposed if not refuted.has(subject.key, digest, each.check)]
    # A branch that no input took might be the very one that refutes.
    lines = {line for sample in samples for path, _, line in sample.arcs if path == subject.path}
    if not standing or len(samples) < LEAST_SUPPORT or file.unreached(subject.line, lines):
        return []
    answers = runners.run(subject, [sample.script for sample in samples], checks=[each.check for each in standing])
    ends: dict[tuple[str, int], list[Sample]] = {}
    for sample, answer in zip(samples, answers, strict=False):
        for end in ("held", "failed", "broke", "dropped"):
            for number in numbers_in(answer, end):
                ends.setdefault((end, number), []).append(sample)
    supported, trusted = [], set(pool.trusted)
    for number, each in enumerate(standing):
        held, broke = ends.get(("held", number), []), ends.get(("broke", number), [])
        if failed := ends.get(("failed", number)):
            refuted.add(subject.key, digest, each.check, failed[0].script["setup"])
        # The wildest inputs come last, so an attack that was cut short proves little.
        elif len(answers) < len(samples) or ("dropped", number) in ends:
            continue
        elif trusted.isdisjoint(broke):
            wild = {sample for sample in held if not _is_tame(pool, each, sample)}
            if len(held) - len(wild) >= LEAST_SUPPORT and 2 * len(wild & trusted) < len(trusted.intersection(held)):
                supported.append(Supported(each, frozenset(held) - wild, trusted.isdisjoint(wild)))
    return supported
