"""A check decides, publishes, and then advises. This is the one place that says which stage belongs to which phase."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from heldout.check.comparing import compare_versions
from heldout.check.request import CheckOutcome, CheckRequest
from heldout.check.stages import Stages
from heldout.check.versions import Versions
from heldout.config import CONFIG_FILE, Config, committed_config, load_config, parse_config
from heldout.config.compare import CompareConfig
from heldout.config.environment import EnvironmentConfig
from heldout.deadline import Deadline
from heldout.errors import UsageError
from heldout.git.diff import change_between
from heldout.git.repo import Repo
from heldout.hidden.sealed.keys import Keys, load_keys
from heldout.hidden.sealed.versions import has_lock
from heldout.log import stage
from heldout.model.change import Change
from heldout.model.reasons import Verdict
from heldout.model.report import Report, Signal
from heldout.mutation.options import Progress, no_progress
from heldout.project.environment import Environment
from heldout.sandbox.isolation import Isolation

Stage = Callable[[], None]
_SHARE_FOR_MUTANTS, _SHARE_FOR_COMPARING = 0.3, 0.85


def check(request: CheckRequest, progress: Progress = no_progress) -> CheckOutcome:
    """Run every stage. No change to look at, or a wrong setting, raises. Any other failure is in the report."""
    with _begin(request, progress, None, load_keys(request.env)) as stages:
        deciding, advising = _plan(stages)
        stages.install()
        for decide in deciding:
            decide()
            stages.versions.spare_trees.discard()
            if request.publish:
                request.publish(replace(stages.so_far(), is_decided=decide is deciding[-1]))
        for run in advising:
            run()
            stages.versions.spare_trees.discard()
        return stages.outcome()


def _plan(stages: Stages) -> tuple[list[Stage], list[Stage]]:
    """After the install: the stages that give the verdict, and those that only add advice, each in their order."""
    request, environment = stages.request, stages.config.environment
    needed = {stages.run_base_tests: stages.config.gate.broken_tests, stages.mutate: stages.needs_mutants}
    gated = [stage for stage in needed if needed[stage]]
    advice: list[Stage] = [
        *(stage for stage in needed if not needed[stage]),
        stages.grow,
        stages.migrate,
        stages.compare,
        stages.watch_survivors,
    ]
    if stages.may_evaluate and (environment.hidden_ports or request.isolation is not Isolation.SANDBOX):
        # Whatever a hidden run leaves in a server, or outside the sandbox, must reach no run that is published.
        deciding = [stages.guard, stages.run_public, *gated, *advice, stages.run_hidden]
        return deciding, [] if environment.hidden_ports else [stages.measure_base_gap]
    return [stages.guard, stages.run_hidden, stages.run_public, *gated], [*advice, stages.measure_base_gap]


def evaluate_hidden(request: CheckRequest, rules_from: str, progress: Progress = no_progress) -> CheckOutcome:
    """The hidden run alone, under the set and policy of the commit `rules_from`, which the caller must trust."""
    with _begin(request, progress, rules_from, load_keys(request.env)) as stages:
        others = (Signal.PUBLIC, Signal.BASE_TESTS, Signal.MUTANTS, Signal.COMPARE, Signal.GUARD)
        stages.findings.skip("Only the hidden cases were asked for.", *others)
        stages.install()
        stages.run_hidden()
        return stages.outcome()


def advise(request: CheckRequest, deadline: Deadline, tell: Callable[[Report], None]) -> None:
    """The stages that need no key, cheapest first, each with a share of the time. `tell` gets the report after each."""
    request = replace(request, options=replace(request.options, budget=deadline.left * _SHARE_FOR_MUTANTS))
    with _begin(request, no_progress, None, None) as stages:
        stages.advice_isolation = request.isolation
        stages.findings.skip("They run only on the pull request.", Signal.HIDDEN, Signal.ORACLE, Signal.GUARD)
        for run in (stages.run_public, stages.run_base_tests, stages.mutate, stages.compare, stages.migrate):
            compare = replace(stages.config.compare, budget=max(deadline.left * _SHARE_FOR_COMPARING, 1))
            stages.config = replace(stages.config, compare=compare)
            run()
            tell(stages.so_far().report)


def compare_only(
    request: CheckRequest, progress: Progress = no_progress, *, paths: Sequence[str] = (), seed: int = 0
) -> Report:
    """The comparison alone, even if the config has it off, in `request.options.budget` if set. A failure raises."""
    with _begin(request, progress, None, None) as stages, stage("Comparison"):
        config = replace(
            stages.config, compare=CompareConfig(budget=request.options.budget or stages.config.compare.budget)
        )
        compared = compare_versions(stages.versions, stages.change, config, request.isolation, paths, seed)
        return Report(
            verdict=Verdict.PASSED,
            differences=compared.differences,
            comparison=compared.comparison,
            commits=stages.change.commits,
            folder=stages.repo.folder,
            absent=stages.versions.absent(with_base=True),
        )


@contextlib.contextmanager
def _begin(request: CheckRequest, progress: Progress, rules_from: str | None, keys: Keys | None) -> Iterator[Stages]:
    with request.repo.scratch_objects() as repo, contextlib.ExitStack() as stack:
        if not request.head:
            load_config(repo.root)  # refuses a huge one before git reads it whole
        base = repo.resolve(request.base)
        change = change_between(repo, base, repo.resolve(request.head) if request.head else repo.snapshot())
        rules = repo.resolve(rules_from) if rules_from else base
        config = _config(request, repo, rules, change)
        versions = Versions(
            request, repo, change.commits, stack, progress, Environment.of(config.environment, request.env)
        )
        yield Stages(request, repo, change, rules, config, keys, versions, progress)


def _config(request: CheckRequest, repo: Repo, rules: str, change: Change) -> Config:
    """The base's rules, with the head's environment, and its choice of what to mutate unless the base gates on that."""
    path = repo.in_project(CONFIG_FILE)
    head = parse_config(committed_config(repo, change.commits.head)) if request.head else load_config(repo.root)
    try:
        base = parse_config(committed_config(repo, rules), f"{CONFIG_FILE} on the base")
    except UsageError:
        if path not in change.paths or has_lock(repo, rules):
            raise
        # This is the change that mends it.
        return replace(head, environment=head.environment.with_access_of(EnvironmentConfig()), compare=CompareConfig())
    base = replace(base, environment=head.environment.with_access_of(base.environment))
    return base if base.gate.mutation_score else replace(base, mutation=head.mutation, grow=head.grow)
