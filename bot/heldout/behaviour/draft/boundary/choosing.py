"""Which of one route's probes become cases, and what each of those asserts."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from heldout.behaviour.boundary.edits import fields_in
from heldout.behaviour.boundary.traces import Boundary
from heldout.behaviour.draft.boundary.expectations import Expecting, Seen, keys_in
from heldout.behaviour.draft.boundary.files import Hint, Opening
from heldout.behaviour.draft.boundary.probing import Probe
from heldout.behaviour.draft.boundary.product import Product
from heldout.worker.boundary.requests import NOBODY

_MOST_REFUSED, _MOST_ACCEPTED, _MOST_READS = 12, 7, 2
_MOST_REFUSED_ALIKE = 2  # callers


@dataclass(frozen=True, eq=False)
class BoundaryCase:
    route: str
    words: str
    hint: Hint
    opening: Opening
    lines: Sequence[str]
    fixtures: Sequence[str]
    seconds: float
    is_success: bool


@dataclass(eq=False)
class Family:
    """The probes that start from one test."""

    own: Probe
    callers: list[Probe] = field(default_factory=list)
    inputs: list[Probe] = field(default_factory=list)

    def narrow(self) -> None:
        """Keep the probes that tell something: a refusal, another caller, a flag, or the accepted side of a limit."""
        own = self.own.steady()
        answers = {each: seen for each in self.inputs if (seen := each.steady())}
        accepts = {(each.steps[0].field, each.steps[0].size): seen.is_success for each, seen in answers.items()}
        outcomes = {(each.steps[0].field, each.steps[0].size): seen.outcome for each, seen in answers.items()}

        def tells(probe: Probe) -> bool:
            asked, seen = probe.steps[0], answers[probe]
            if asked.size is None:
                is_other = own and (seen.outcome, seen.text) != (own.outcome, own.text)
                is_other = is_other and (seen.is_success or asked.field != ("words",))  # a flag of another command
                is_ignored = asked.words.startswith("without") or (
                    asked.field[:1] == ("query",) and _is_like(seen, own)
                )
                return bool(is_other) or bool(seen.json and not is_ignored)
            near = [(asked.field, asked.size + step) for step in (-1, 1)]
            is_edge = any(accepts.get(each, seen.is_success) != seen.is_success for each in near)
            is_edge |= any(outcomes.get(each, seen.outcome) != seen.outcome for each in near) and not seen.is_success
            return is_edge or (asked.size == 0 and not seen.is_success)

        telling = list(filter(tells, answers))
        refused = [each for each in telling if not answers[each].is_success]
        refused.sort(key=lambda each: not each.steps[0].size)
        self.inputs = [*refused[:_MOST_REFUSED], *[each for each in telling if each not in refused][:_MOST_ACCEPTED]]
        is_open = own and own.is_success and self.own.opening.excerpt.call.original.who == NOBODY
        alike: Counter[str] = Counter()
        for probe in list(self.callers):
            seen = probe.steady()
            alike.update([seen.outcome] if seen and not (seen.is_success or probe.steps[0].is_apart) else [])
            if not seen or (is_open if seen.is_success else alike[seen.outcome] > _MOST_REFUSED_ALIKE):
                self.callers.remove(probe)

    @property
    def successes(self) -> list[Probe]:
        """Those whose content is expected, and so must be seen again."""
        return [each for each in (self.own, *self.callers, *self.inputs) if (seen := each.steady()) and seen.is_success]


def _is_like(seen: Seen, other: Seen | None) -> bool:
    """Whether two answers have lists of the same lengths."""
    lengths = [
        [len(each) for _, each in fields_in({"": {"": run and run.json}}) if isinstance(each, list)]
        for run in (seen, other)
    ]
    return lengths[0] == lengths[1]


@dataclass(frozen=True)
class Chooser:
    product: Product
    is_ordered: Callable[[str], bool]

    def cases(self, families: Sequence[Family]) -> Iterator[BoundaryCase]:
        """For one route, the most useful first. Of two that assert the same, one is left out."""
        answers = [each.seen[0][0].json for family in families for each in family.successes]
        shown = sorted({key for each in answers if isinstance(each, dict) for key in each})
        said = set()
        for case in (case for family in families for case in self._of(family, shown)):
            is_about_the_request = case.hint is Hint.INPUT or not case.is_success
            gist = "\n".join(line for line in case.lines if is_about_the_request or line.startswith("assert"))
            gist = re.sub("|".join(map(re.escape, case.opening.excerpt.fresh)) or "$^", "", gist)
            if (case.hint, gist) not in said:
                said.add((case.hint, gist))
                yield case

    def _of(self, family: Family, shown: list[str]) -> Iterator[BoundaryCase]:
        own, successes = family.own, [each for each in family.successes if len(each.seen[0]) > 1]
        own_words = own.seen[0][0].words if own in successes else ()

        def of_caller(probe: Probe) -> list[str]:
            if probe not in successes:
                return [*probe.lines(0), *self._expecting(probe).outcome()]
            return [*self._whole(probe), *self._expecting(probe).lacking(shown, own_words)]

        callers = [each for each in family.callers if each in successes or each not in family.successes]
        if own in successes:
            reads = list(self._reads(own))
            # A read changes nothing, so all can make it in one case.
            along = [each for each in callers if not (each.steps[0].fixtures or each.steps[0].is_apart)]
            along = along if own.route.startswith("GET") and not own.steps[0].first else []
            callers = [each for each in callers if each not in along]
            hint = Hint.WRITE if reads else Hint.READ if along else Hint.ANSWER
            fields = [*self.product.secrets_beside(keys_in(own.seen[0][0].json)), *shown]
            lines = [*self._whole(own), *self._expecting(own).lacking(fields), *reads]
            yield self._case("", hint, [own], [*lines, *(line for each in along for line in of_caller(each))])
        elif (seen := own.steady()) and not seen.is_success:
            yield from self._refusals("is refused", Hint.INPUT, [own])
        yield from self._refusals("refuses others", Hint.ACCESS, callers)
        yield from self._refusals("refuses bad input", Hint.INPUT, family.inputs)
        for probe in (each for each in callers if each in successes):
            yield self._case(probe.steps[0].words, Hint.ACCESS, [probe], of_caller(probe))
        for probe in (each for each in family.inputs if each in successes):
            lines = self._whole(probe, self._moved(probe, own))
            if probe.steps[0].size is not None or list(self._expecting(probe).content()):
                yield self._case(probe.steps[0].words, Hint.INPUT, [probe], lines)

    def _moved(self, probe: Probe, own: Probe) -> set[str] | None:
        """The field that was edited, and those that differ from the answer to the test's own input."""
        body, usual = probe.seen[0][0].json, next((run.json for run in own.seen[0]), None)
        if not (isinstance(body, dict) and isinstance(usual, dict)):
            return None
        return {key for key in body if key in probe.steps[0].field or body[key] != usual.get(key)}

    def _expecting(self, probe: Probe, step: int = 0) -> Expecting:
        excerpt = probe.opening.excerpt
        crossing, is_ordered = excerpt.call.original, self.is_ordered(probe.steps[step].route or probe.route)
        has_text = not crossing.is_of_django
        return Expecting(
            probe.seen[step],
            probe.variable(step),
            probe.kind,
            crossing.json_source,
            has_text,
            is_ordered,
            excerpt.fresh,
        )

    def _whole(self, probe: Probe, only: set[str] | None = None) -> list[str]:
        expecting = self._expecting(probe)
        given = list(fields_in(probe.opening.excerpt.call.original.given))
        sent = {*probe.opening.excerpt.fresh, *(str(part) for path, value in given for part in (path[-1], value))}
        checks = [f"assert {probe.steps[0].check}"] * all(run.holds for run in probe.seen[0])
        stored = expecting.stored(sent) if only is None and not probe.steps[0].words.startswith("as ") else ()
        return [*probe.lines(0), *expecting.outcome(), *expecting.content(only), *stored, *checks]

    def _reads(self, probe: Probe) -> Iterator[str]:
        telling = []
        for step in range(1, len(probe.steps)):
            if seen := probe.steady(step):
                expecting = self._expecting(probe, step)
                content = list(expecting.content()) if seen.is_success else []
                if content or (probe.route.startswith("DELETE") and seen.status in (404, 410)):
                    telling.append([*probe.lines(step), *expecting.outcome(), *content])
        return (line for lines in telling[:_MOST_READS] for line in lines)

    def _refusals(self, words: str, hint: Hint, probes: Sequence[Probe]) -> Iterator[BoundaryCase]:
        """One case for all, since a refusal leaves the state as it was."""
        refused = [each for each in probes if (seen := each.steady()) and not seen.is_success]
        apart = [[each] for each in refused if each.steps[0].is_apart]
        for some in filter(None, [[each for each in refused if not each.steps[0].is_apart], *apart]):
            lines = [line for each in some for line in (*each.lines(0), *self._expecting(each).outcome())]
            yield self._case(some[0].steps[0].words if some in apart else words, hint, some, lines)

    def _case(self, words: str, hint: Hint, probes: Sequence[Probe], lines: Sequence[str]) -> BoundaryCase:
        fixtures = [name for each in probes for name in each.fixtures]
        first = probes[0]
        hint = Hint.OUTPUT if first.kind is not Boundary.REQUEST and hint is not Hint.INPUT else hint
        is_success = first.seen[0][0].is_success
        return BoundaryCase(first.route, words, hint, first.opening, lines, fixtures, first.seconds or 0, is_success)
