"""Grown tests as ordinary pytest."""

import hashlib
import textwrap
from collections.abc import Sequence

from heldout.behaviour.grow.pool import InputPool, TriedCall, taking_new_branches
from heldout.behaviour.grow.properties import Supported
from heldout.behaviour.grow.search import Pin
from heldout.behaviour.listing import WIDTH
from heldout.behaviour.subjects import Subject, snake_case
from heldout.model.grow import Claim, GrownTest
from heldout.spelling import Names

_ROWS = 8
_LEAST_ASSUMED = 0.4  # of drawn inputs must meet a test's assumptions, or Hypothesis would complain of them


def _test(
    names: Names, subject: Subject, name: str, claim: Claim, above: list[str], parameters: str, doc: str, body: str
) -> GrownTest:
    name = f"test_{snake_case(subject.title)}_{name}"
    inner = textwrap.indent(f'"""{doc}"""\n{body}', "    ")
    source = "\n".join([*above, f"def {name}({parameters}):", inner]) + "\n"
    imports = names.imports(source)
    return GrownTest(name, claim, imports, source, (), any("hypothesis" in line for line in imports))


def pinned_test(names: Names, pin: Pin) -> GrownTest:
    name = f"pinned_{hashlib.sha256(pin.body.encode()).hexdigest()[:6]}"
    return _test(names, pin.subject, name, Claim.PINNED, [], "", "Pins today's behaviour.", pin.body)


def property_test(
    pool: InputPool, supported: Supported, killers: Sequence[TriedCall], *, hypothesis: bool
) -> GrownTest:
    subject, signature, claim = pool.subject, pool.signature, supported.claim
    variables = ", ".join(map(signature.variable, pool.domain.usual))
    doc = f"Property: `{subject.title}` {claim.says}" + (f", when `{claim.when}`." if claim.when else ".")
    assumed = _assumptions(pool, supported) if hypothesis and supported.keeps_habits else None
    if assumed is None:
        usable = [trial for trial in pool.trusted if trial in supported.held]
        spread = usable[:: max(1, len(usable) // (4 * _ROWS))]  # over the plainest quarter
        short = [each for each in (*taking_new_branches(usable), *spread) if len(each.setup) < 120]
        trials = list(dict.fromkeys([*killers, *short]))[: max(_ROWS, len(killers))]
        rows = [", ".join(_texts(pool, trial).values()) for trial in trials]
        rows = [f"({row})" for row in rows] if len(pool.domain.usual) > 1 else rows
        listed = f"[{', '.join(rows)}]"
        if len(listed) > WIDTH - 8:
            listed = "[\n" + "".join(f"    {row},\n" for row in rows) + "]"
        above = [_decorator("pytest.mark.parametrize", [f'"{variables}"', listed])]
        return _test(signature.names, subject, claim.name, Claim.PROPERTY, above, variables, doc, claim.body)
    strategies = {name: pool.domain.shapes[name].near().source(signature.names) for name in pool.domain.usual}
    above = ["@settings(deadline=None, derandomize=True)"]
    for decorator, texts in (("given", strategies), *(("example", _texts(pool, each)) for each in killers)):
        above.append(_decorator(decorator, [f"{signature.variable(name)}={text}" for name, text in texts.items()]))
    body = "".join(f"assume({condition})\n" for condition in assumed) + claim.body
    return _test(
        signature.names, subject, claim.name, Claim.PROPERTY, above, variables, f"{doc} Needs Hypothesis.", body
    )


def _texts(pool: InputPool, trial: TriedCall) -> dict[str, str]:
    values = pool.subject.defaults | dict(trial.call.arguments)
    return {name: pool.signature.names.spell(values[name]) for name in pool.domain.usual}


def _assumptions(pool: InputPool, supported: Supported) -> list[str] | None:
    """What a Hypothesis test must assume of its inputs. None if it could draw one that the code is not meant for."""
    variable, orders = pool.signature.variable, pool.domain.orders
    ordered = [trial for trial in pool.near if not any(order.broken_by(trial.call) for order in orders)]
    if any(each.broken_habits.firm or not each.returned for each in ordered):
        return None
    numeric = all(
        type(each.call.arguments[name]) in (int, float)
        for each in pool.near
        for order in orders
        for name in vars(order).values()
    )
    if not numeric or sum(trial in supported.held for trial in ordered) <= _LEAST_ASSUMED * len(pool.near):
        return None
    conditions = [f"{variable(order.first)} <= {variable(order.second)}" for order in orders]
    return list(dict.fromkeys(filter(None, [supported.claim.when, *conditions])))


def _decorator(name: str, words: list[str]) -> str:
    line = f"@{name}({', '.join(words)})"
    if len(line) <= WIDTH and "\n" not in line:
        return line
    return f"@{name}(\n" + "".join(textwrap.indent(f"{word},\n", "    ") for word in words) + ")"
