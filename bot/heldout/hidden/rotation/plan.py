"""Which cases to retire and which to bring in. Pure: what running them showed is handed in."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from heldout.config.hidden import RotationConfig
from heldout.hidden.amendments import held_files
from heldout.hidden.cases.catalog import count_cases, read_catalog
from heldout.hidden.cases.counting import Count
from heldout.hidden.results import Kind
from heldout.hidden.rotation.wear import Wear, rotating_files
from heldout.hidden.sealed.contents import RESERVE, CaseSet
from heldout.hidden.sealed.versions import Version
from heldout.model.text import plural


@dataclass(frozen=True)
class Usage:
    """What the comments on pull requests record."""

    evaluations: Mapping[str, int] = field(default_factory=dict)  # by blob
    may_fail: Callable[[str], bool] = lambda case: False  # on a pull request that was active lately


@dataclass(frozen=True)
class RetirementEffect:
    """What would become of the mutants that a worn file catches."""

    bring: frozenset[str] = frozenset()  # the reserve files that it takes to go on catching them
    lost: tuple[str, ...] = ()  # where each mutant is that nothing else would catch; private
    untold: str | None = None  # why not every mutant could be tried


# Given a worn file, the active files that would stay, and the reserve files that could come, the preferred first.
Compare = Callable[[str, Collection[str], Sequence[str]], RetirementEffect]


@dataclass(frozen=True)
class CasesTried:
    """What repeated runs on the default branch showed."""

    passing: frozenset[str]  # ids of the active cases that always passed
    usable: Mapping[str, int]  # reserve files that are fit for use, with the number of passing cases in each
    compare: Compare
    unfit: Mapping[str, str] = field(default_factory=dict)  # the other reserve files, and why
    inexact: frozenset[str] = frozenset()  # as in a plan, for the reserve


@dataclass(frozen=True, repr=False)
class Plan:
    """Files, each with its number of cases or with a reason."""

    wear: Mapping[str, Wear] = field(default_factory=dict)  # of every worn file
    retire: Mapping[str, int] = field(default_factory=dict)
    bring: Mapping[str, int] = field(default_factory=dict)
    kept: Mapping[str, str] = field(default_factory=dict)  # worn, and staying
    unfit: Mapping[str, str] = field(default_factory=dict)
    reseed: bool = False
    seed_held: bool = False  # it is due, but an oracle case is failing
    needed: int = 0  # cases that the reserve lacks
    stronger: frozenset[str] = frozenset()  # kept, since they catch mutants that nothing else would
    uncompared: frozenset[str] = frozenset()  # kept, since that could not be told
    inexact: frozenset[str] = frozenset()  # files, by their paths in a folder, that may hold more cases than counted

    def count(self, files: Mapping[str, int], folder: str = "") -> Count:
        return Count.total(Count(least, folder + file not in self.inexact) for file, least in files.items())

    @property
    def changes(self) -> bool:
        return bool(self.retire or self.reseed)

    def apply(self, cases: CaseSet, time: datetime) -> CaseSet:
        return cases.rotated(frozenset(self.retire), frozenset(self.bring), time, reseed=self.reseed)


def plan_rotation(
    version: Version,
    limits: RotationConfig,
    usage: Usage,
    try_cases: Callable[[], CasesTried],
    time: datetime,
    *,
    force: bool = False,
) -> Plan:
    """Choose what to retire, bring in and reseed. `try_cases` is called only if something is worn."""
    cases, catalog = version.cases, read_catalog(version.cases.active)
    files = rotating_files(catalog.cases)
    wear = {file: Wear.since(cases.since[file], time, version, usage.evaluations) for file in files}
    worn = [file for file in files if force or wear[file].share(limits) > 1]
    worn.sort(key=lambda file: (-wear[file].share(limits), file))
    oracles = [case for case in catalog.cases if case.kind is Kind.ORACLE]
    asked = {max(cases.seeded, cases.since[case.file]) for case in oracles}
    seed_worn = any(force or Wear.since(start, time, version, usage.evaluations).share(limits) > 1 for start in asked)
    if not (worn or seed_worn):
        return Plan()

    trial = try_cases()
    imported = {path for file, visible in catalog.visible.items() for path in visible - {file}}
    amended = held_files(cases, {case.id for case in catalog.cases} - trial.passing)
    retire: dict[str, int] = {}
    bring: dict[str, int] = {}
    kept, short, stronger, uncompared = {}, 0, set(), set()
    for file in worn:
        if any(case.id not in trial.passing for case in files[file]):
            kept[file] = "a case in it does not always pass on the default branch"
        elif any(usage.may_fail(case.id) for case in files[file]):
            kept[file] = "a case in it fails on a recent pull request"
        elif file in amended:
            kept[file] = "cases that it used to hold stay in force until their amendment is delivered"
        elif file in imported:
            kept[file] = "other cases import it"
        else:
            leaving = {**retire, file: count_cases(files[file]).least}
            free = {path: count for path, count in trial.usable.items() if path not in cases.active or path in leaving}
            if not _cover(sum(leaving.values()), bring, free):
                kept[file], short = "the reserve has too few cases to replace it", short + leaving[file]
                continue
            found = trial.compare(file, files.keys() - leaving.keys(), sorted(free, key=lambda path: path not in bring))
            if found.lost:
                kept[file] = (
                    f"nothing else would catch at least {plural(len(found.lost), 'mutant')}, as at {found.lost[0]}"
                )
                stronger.add(file)
            elif found.untold:
                kept[file] = f"whether the reserve catches as much is not known: {found.untold}"
                uncompared.add(file)
            else:
                catching = bring | {path: free[path] for path in sorted(found.bring)}
                retire, bring = leaving, _cover(sum(leaving.values()), catching, free) or {}
    left = sum(count for path, count in trial.usable.items() if path not in bring)
    # New inputs could clear a failure just as retiring the case would.
    held = any(case.id not in trial.passing or usage.may_fail(case.id) for case in oracles)
    due = bool(oracles and (seed_worn or retire))
    return Plan(
        wear={file: wear[file] for file in worn},
        retire=retire,
        bring=bring,
        kept=kept,
        unfit=trial.unfit,
        reseed=due and not held,
        seed_held=due and held,
        needed=max(1, short - left) if short else 0,
        stronger=frozenset(stronger),
        uncompared=frozenset(uncompared),
        inexact=frozenset(case.file for case in catalog.cases if not case.count.exact) | trial.inexact,
    )


def _cover(count: int, chosen: Mapping[str, int], free: Mapping[str, int]) -> dict[str, int] | None:
    """`chosen` and enough further files to hold `count` cases, wasting few."""
    coming = dict(chosen)
    while (lacking := count - sum(coming.values())) > 0:
        rest = sorted((size, path) for path, size in free.items() if path not in coming)
        if not rest:
            return None
        size, path = next((file for file in rest if file[0] >= lacking), rest[-1])
        coming[path] = size
    return coming


def describe_counts(plan: Plan) -> Iterator[str]:
    """The plan as counts, which may be published."""
    if plan.retire:
        retired, brought = plan.count(plan.retire), plan.count(plan.bring, RESERVE)
        yield f"Retire {retired.of('worn case')} and bring in {brought} from the reserve."
        yield "The set will still catch every mutant that the retired cases catch."
    if plan.reseed:
        yield "Give the oracle cases a new seed."
    if plan.seed_held:
        yield "Keep the oracle cases' seed while one of them fails."
    if plan.kept:
        yield f"Keep {plural(len(plan.kept), 'worn file')} in use."
    yield from describe_weakness(plan)
    if plan.unfit:
        yield f"Leave {plural(len(plan.unfit), 'file')} in the reserve, as unfit for use."
    if plan.needed:
        yield f"The reserve needs {plural(plan.needed, 'more case')}."
    if not (plan.wear or plan.reseed or plan.seed_held):
        yield "No case is worn."


def describe_weakness(plan: Plan) -> Iterator[str]:
    """The worn files that stay for the sake of the set's strength, as counts, which may be published."""
    if plan.stronger:
        yield f"The reserve misses mutants that are caught by {plural(len(plan.stronger), 'worn file')}."
    if plan.uncompared:
        yield (
            f"For {plural(len(plan.uncompared), 'worn file')}, it is not known whether the reserve catches as much: "
            "not every mutant could be tried. If time ran out, raise `hidden.rotation.budget`."
        )


def describe_files(plan: Plan) -> Iterator[str]:
    def use(file: str) -> str:
        return f"{plural(plan.wear[file].age.days, 'day')}, {plural(plan.wear[file].evaluations, 'evaluation')}"

    for file, count in plan.retire.items():
        yield f"  retire  {file} ({plan.count({file: count}).of('case')}, {use(file)})"
    for file, count in plan.bring.items():
        yield f"  bring   {RESERVE}{file} ({plan.count({file: count}, RESERVE).of('case')})"
    yield from (f"  keep    {file} ({use(file)}): {why}" for file, why in plan.kept.items())
    yield from (f"  leave   reserve/{file}: {why}" for file, why in plan.unfit.items())
