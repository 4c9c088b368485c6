"""Joining the results of shards into what one run would have given."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from heldout.errors import UsageError
from heldout.model.grow import Growth
from heldout.model.mutants import Mutant, MutationDetail
from heldout.model.report import Report, Signal
from heldout.mutation.weak_areas import weak_areas


def in_report_order(mutants: Iterable[Mutant]) -> tuple[Mutant, ...]:
    return tuple(sorted(mutants, key=lambda m: (m.newly_missed, m.path, m.start, m.end, m.replacement)))


def _details(named: Sequence[tuple[str, Report]]) -> list[MutationDetail]:
    """The shards' details. Refuses anything but each shard of one run, once."""
    names: dict[int, str] = {}
    details, runs = [], set()
    for name, report in named:
        detail = report.mutation_detail
        if detail is None:
            raise UsageError(f"{name} holds no mutants, because its run could not measure. Run that shard again.")
        if detail.shard is None:
            raise UsageError(f"{name} is not a shard. Make each report with --shard K/N.")
        number, count = detail.shard
        runs.add((count, detail.scope, report.commits))
        if len(runs) > 1:
            raise UsageError(f"{name} and {named[0][0]} are from different runs: their code, options or N differ.")
        if number in names:
            raise UsageError(f"{name} and {names[number]} are both shard {number}/{count}.")
        names[number] = name
        details.append(detail)
    if missing := [f"{number}/{count}" for number in range(1, min(count, 1000) + 1) if number not in names]:
        raise UsageError(f"Missing shard {', '.join(missing[:10])}. A report without it would hide survivors.")
    return details


def join(named: Sequence[tuple[str, Report]]) -> Report:
    """Join reports, given with their file names. The verdict is left to the caller, with every shard's reasons."""
    details, reports = _details(named), [report for _, report in named]
    mutants = in_report_order(mutant for report in reports for mutant in report.mutants)
    first = min(reports, key=lambda report: (not report.reasons, report.public and report.public.passed))
    detail = replace(
        details[0],
        shard=None,
        skipped=tuple(dict.fromkeys(each for detail in details for each in detail.skipped)),
        failing_tests=tuple(dict.fromkeys(each for detail in details for each in detail.failing_tests)),
        failures=tuple({each.name: each for detail in details for each in detail.failures}.values()),
        differing_tests=tuple(dict.fromkeys(each for detail in details for each in detail.differing_tests)),
        bent=tuple(each for detail in details for each in detail.bent),
        removals=tuple(each for detail in details for each in detail.removals),
        uncompared=sum(detail.uncompared for detail in details),
        comparison_problem=next(filter(None, (detail.comparison_problem for detail in details)), None),
        flaky_tests=tuple(dict.fromkeys(each for detail in details for each in detail.flaky_tests)),
    )
    reasons = tuple(dict.fromkeys(reason for report in reports for reason in report.reasons))
    areas = weak_areas(detail.functions, mutants)
    grown = [report.grown for report in reports if report.grown]
    if grown:
        tests = tuple(test for growth in grown for test in growth.tests)
        first = replace(first, grown=Growth(tests, tuple(each for growth in grown for each in growth.abstentions)))
    joined = replace(first, reasons=reasons, mutants=mutants, weak_areas=areas, mutation_detail=detail)
    by_shard = {each.shard: report for each, report in zip(details, reports, strict=True)}
    return _with_first_shards_work(joined, by_shard[1, len(reports)])


def _with_first_shards_work(joined: Report, first_shard: Report) -> Report:
    """Only the first shard compares and runs the base's tests, so it alone has the results, or the reasons for none."""
    own = (Signal.COMPARE, Signal.BASE_TESTS)
    not_run = {signal: why for signal, why in joined.not_run.items() if signal not in own}
    not_run |= {signal: why for signal, why in first_shard.not_run.items() if signal in own}
    return replace(
        joined,
        differences=first_shard.differences,
        comparison=first_shard.comparison,
        migrations=first_shard.migrations,
        broken_tests=first_shard.broken_tests,
        not_run=not_run,
    )
