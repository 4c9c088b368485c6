"""From the tests' requests and commands to cases: record, probe, probe again, and choose."""

import ast
import contextlib
import itertools
import random
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from heldout.behaviour.boundary.cases import WatchedCall
from heldout.behaviour.boundary.edits import fields_in
from heldout.behaviour.boundary.respelling import Unwritable
from heldout.behaviour.draft.boundary.choosing import BoundaryCase, Chooser, Family
from heldout.behaviour.draft.boundary.excerpt import Excerpt, excerpt_of
from heldout.behaviour.draft.boundary.expectations import keys_in
from heldout.behaviour.draft.boundary.files import Opening
from heldout.behaviour.draft.boundary.inventory import Reached
from heldout.behaviour.draft.boundary.probing import Probe, Prober
from heldout.behaviour.draft.boundary.product import Product
from heldout.behaviour.draft.boundary.requests import Asked, among_neighbours, at_limits, by_others, later_reads, own
from heldout.behaviour.draft.boundary.set_up import SuiteSource
from heldout.behaviour.values.shapes import interleave
from heldout.deadline import Deadline
from heldout.model.text import shorten

UNTESTED = "no passing test was seen to ask for them"
_UNWRITABLE = "the tests ask for them only in a loop, a fixture or another file's helper"
_UNSTEADY = "their answers differ from run to run"
_LATE = "time ran out; --budget gives more"
_MOST_READS, _MOST_WRITES = 4, 10  # tests, for one route
_MOST_FOR_OTHERS, _MOST_INPUTS, _MOST_WORDS = 2, 45, 12  # for one route
_SLOW = 2.0  # seconds of a case, beyond which cases share their fixtures as the tests do


@dataclass
class BoundaryDrafter:
    reached: Reached
    product: Product
    prober: Prober
    chance: random.Random
    left_out: dict[str, str] = field(default_factory=dict)  # routes, each with the reason

    def __post_init__(self) -> None:
        self._suite = SuiteSource(self.prober.project)
        self._siblings: dict[ast.ClassDef | None, list[Excerpt]] = defaultdict(list)  # by their class
        self._known = [*self.reached.calls, *self.reached.untested]

    def cases(self, routes: Sequence[str], deadline: Deadline) -> list[BoundaryCase]:
        """Each route's most useful case before the second of any."""
        families = self._families(routes, deadline.share(0.35))
        everyone = [family for each in families.values() for family in each]
        varying = deadline.share(0.65)
        self.prober.observe("Trying other callers and inputs", self._variations(families, varying), varying)
        for family in everyone:
            family.narrow()
        again = [probe for family in everyone for probe in family.successes]
        self.prober.observe("Looking for noise", again[::-1], deadline, hash_seed=1)
        chooser = Chooser(self.product, self.reached.is_ordered)
        cases = {route: list(chooser.cases(each)) for route, each in families.items()}
        self.left_out |= {route: _LATE if deadline.is_over else _UNSTEADY for route in cases if not cases[route]}
        return list(interleave(*cases.values()))

    def _families(self, routes: Sequence[str], deadline: Deadline) -> dict[str, list[Family]]:
        """Find for each chosen test a form in which it gives, as a hidden case, what it gave in the suite."""
        forms = [list(self._forms(route, excerpt)) for route in routes for excerpt in self._excerpts(route)]
        self.prober.observe("Trying the tests as hidden cases", [each[0] for each in forms], deadline.share(0.7))
        others = [probe for each in forms if not _will_do(each[0]) for probe in each[1:]]
        self.prober.observe("Trying them in other forms", others, deadline)
        families: dict[str, list[Family]] = {}
        for probes in forms:
            if chosen := next(filter(_will_do, probes), None) or next(filter(_is_faithful, probes), None):
                families.setdefault(chosen.route, []).append(Family(chosen))
        for last in (each[-1] for each in forms if each[0].route not in families):
            why = f"their tests fail as hidden cases: {shorten(last.failure, 150)}" if last.failure else _UNSTEADY
            self.left_out[last.route] = why if last.failure or not deadline.is_over else _LATE
        return families

    def _excerpts(self, route: str) -> list[Excerpt]:
        """Those of a few tests that ask differently or get different answers, the ones that show most first."""
        calls = [
            each for each in self.reached.calls[route] if each.original.answer and not each.original.answer.is_accident
        ]
        traits: dict[Excerpt, set[object]] = {}
        for call in calls:
            with contextlib.suppress(Unwritable):
                excerpt = excerpt_of(call, self._suite.tree(call.trace.function.partition("::")[0]))
                traits[excerpt] = _traits(call, self.product)
                self._siblings[excerpt.holder] += [excerpt] if excerpt.holder and _succeeds(call) else []
        chosen: list[Excerpt] = []
        covered: set[object] = set()
        while traits and len(chosen) < (_MOST_READS if route.startswith("GET") else _MOST_WRITES):
            best = max(traits, key=lambda each: _promise(each.call, traits[each] - covered))
            if chosen and not (_succeeds(best.call) and traits[best] - covered):
                break
            chosen.append(best)
            covered |= traits.pop(best)
        if not chosen:
            self.left_out[route] = _UNWRITABLE
        return chosen

    def _forms(self, route: str, excerpt: Excerpt) -> Iterator[Probe]:
        """With new texts or else its own, and with new fixtures or else shared ones."""
        shared, has_scopes = "", False
        with contextlib.suppress(Unwritable):
            case = Opening(excerpt, self._suite, True).case("test", [], [ast.unparse(excerpt.request)], [])
            shared = "\n".join([case.holder or "", *(piece.text for piece in case.set_up)])
            has_scopes = "scope=" in shared
        fresh = excerpt.refreshed(self.product, shared, self.chance)
        is_other = bool(fresh.fresh) or ast.dump(fresh.test) != ast.dump(excerpt.test)
        if crowded := among_neighbours(fresh):
            steps = [crowded, *later_reads(fresh, route, self._known)]
            yield Probe(route, Opening(fresh, self._suite, False), steps, self._words(fresh))
        for shares, each in itertools.product([False, True][: 1 + has_scopes], [fresh, excerpt][: 1 + is_other]):
            steps = [own(each), *later_reads(each, route, self._known)]
            yield Probe(route, Opening(each, self._suite, shares), steps, self._words(each))

    def _words(self, excerpt: Excerpt) -> list[str]:
        """Texts of the test and its class by which a page may show whose data it has."""
        set_up = [
            each for each in (excerpt.holder.body if excerpt.holder else ()) if "setUp" in getattr(each, "name", "")
        ]
        texts = (getattr(node, "value", None) for each in (excerpt.test, *set_up) for node in ast.walk(each))
        words = (each for each in texts if type(each) is str and len(each) > 5 and "/" not in each)
        return list(dict.fromkeys([*excerpt.fresh, *(each for each in words if not self.product.has_word(each))]))[
            :_MOST_WORDS
        ]

    def _variations(self, families: dict[str, list[Family]], deadline: Deadline) -> list[Probe]:
        """As many as there is time for: every route's callers, and then their inputs in turn."""
        timed = [each.own.seconds for some in families.values() for each in some if each.own.seconds]
        usual, prober = statistics.median(timed or [0.1]), self.prober
        seconds = (0.6 * deadline.left - 2 * prober.start_seconds) * prober.workers
        callers = (self._callers(some) for some in families.values())
        inputs = (self._inputs(some) for some in families.values())
        for family, place, group in itertools.chain(interleave(*callers), interleave(*inputs)):
            seconds -= len(group) * min(family.own.seconds or usual, 3 * usual)
            if seconds < 0:
                break
            place += (Probe(family.own.route, family.own.opening, [each], family.own.words) for each in group)
        return [probe for some in families.values() for each in some for probe in (*each.callers, *each.inputs)]

    def _callers(self, families: list[Family]) -> Iterator[tuple[Family, list[Probe], list[Asked]]]:
        fit = [each for each in families if _succeeds(each.own.opening.excerpt.call)] or families
        others = {
            each: list(by_others(excerpt := each.own.opening.excerpt, self._siblings[excerpt.holder])) for each in fit
        }
        asked: set[str] = set()
        for family in sorted(fit, key=lambda each: -len(others[each]))[:_MOST_FOR_OTHERS]:
            yield family, family.callers, [each for each in others[family] if each.words != "as nobody" or not asked]
            asked |= {each.words for each in others[family]}

    def _inputs(self, families: list[Family]) -> Iterator[tuple[Family, list[Probe], list[Asked]]]:
        def of(family: Family) -> Iterator[tuple[Family, list[Asked]]]:
            return ((family, group) for group in at_limits(family.own.opening.excerpt, self.product))

        tried: set[str] = set()
        for family, group in interleave(*(of(each) for each in families if _succeeds(each.own.opening.excerpt.call))):
            if len(tried) < _MOST_INPUTS and (new := [each for each in group if each.words not in tried]):
                tried |= {each.words for each in new}
                yield family, family.inputs, new


def _succeeds(call: WatchedCall) -> bool:
    return bool(call.original.answer and call.original.answer.is_success)


def _traits(call: WatchedCall, product: Product) -> set[object]:
    crossing, answer = call.original, call.original.answer
    assert answer
    fields = list(fields_in(crossing.given))
    choices = ((path, value) for path, value in fields if type(value) is str and value and product.has_word(value))
    given = {*(path for path, _ in fields), *choices}
    has_rows = any(value and isinstance(value, list) for _, value in fields_in({"": {"": answer.json}}))
    shape = frozenset(keys_in(answer.json))
    return {*given, *shape, (answer.outcome, shape, has_rows), crossing.who, *(each.words for each in crossing.others)}


def _promise(call: WatchedCall, new: set[object]) -> tuple[int, ...]:
    """More for one that sends a new field, has more that is `new`, or has done less by then."""
    has_new_field = any(path in new for path, _ in fields_in(call.original.given) if path[0] != "path")
    return _succeeds(call), has_new_field, len(new), -call.trace.crossings.index(call.original)


def _is_faithful(probe: Probe) -> bool:
    seen, recorded = probe.steady(), probe.opening.excerpt.call.original.answer
    return bool(seen and recorded and seen.is_success == (recorded.is_success and recorded.value in (None, 0)))


def _will_do(probe: Probe) -> bool:
    has_a_point = not probe.steps[0].check or all(run.holds for run in probe.seen[0])
    return has_a_point and _is_faithful(probe) and (probe.opening.shares_fixtures or (probe.seconds or 0) < _SLOW)
