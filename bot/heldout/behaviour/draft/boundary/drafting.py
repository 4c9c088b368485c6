"""Drafting for a project's routes and commands, from its suite to the files and what is to be said of them."""

import random
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from heldout.behaviour.boundary.traces import Boundary
from heldout.behaviour.draft.boundary.engine import UNTESTED, BoundaryDrafter
from heldout.behaviour.draft.boundary.finishing import Finisher
from heldout.behaviour.draft.boundary.inventory import may_have_boundaries, reach
from heldout.behaviour.draft.boundary.probing import Prober
from heldout.behaviour.draft.boundary.product import Product
from heldout.behaviour.reading import Sources
from heldout.config import CONFIG_FILE, Config
from heldout.deadline import Deadline
from heldout.hidden.run.pool import thread_count
from heldout.model.text import plural
from heldout.mutation.options import MutationOptions, Progress
from heldout.project.copy import reusing_servers
from heldout.project.django import django_variables
from heldout.project.project import Project
from heldout.sandbox.isolation import Isolation

_RECORDING = 0.25  # of the time
_MOST_LISTED = 25


@dataclass(frozen=True)
class BoundaryDraft:
    files: dict[str, str] = field(default_factory=dict)
    cases: int = 0
    routes: int = 0  # and commands, that have a case
    left_out: dict[str, str] = field(default_factory=dict)  # the others, each with the reason
    plugins: Sequence[str] = ()  # that `hidden.plugins` must be, if it lacks any
    variables: dict[str, str] = field(default_factory=dict)  # that `environment.variables` lacks
    note: str = ""
    has_requests: bool = False  # among the cases

    def remarks(self) -> Iterator[str]:
        if self.cases:
            known = self.routes + len(self.left_out)
            yield f"Routes and commands: {plural(self.cases, 'case')} for {self.routes:,} of {known:,}."
        yield from filter(None, [self.note])
        by_reason = defaultdict(list)
        for route, reason in self.left_out.items():
            by_reason[reason].append(route)
        for reason, routes in sorted(by_reason.items(), key=lambda each: each[0] == UNTESTED):
            yield f"No case for these, as {reason.rstrip('.')}:"
            yield from (f"  {route}" for route in routes[:_MOST_LISTED])
            yield from [f"  and {len(routes) - _MOST_LISTED:,} more"] * (len(routes) > _MOST_LISTED)

    def settings(self) -> Iterator[str]:
        if self.files and (self.plugins or self.variables):
            yield f"The cases need {plural(bool(self.plugins) + len(self.variables), 'setting')}. Add to {CONFIG_FILE}:"
            yield from ["    environment:", "      variables:"] * bool(self.variables)
            yield from (f"        {name}: {value}" for name, value in self.variables.items())
            yield from ["    hidden:", f"      plugins: [{', '.join(self.plugins)}]"] * bool(self.plugins)


def draft_boundaries(
    project: Project,
    config: Config,
    options: MutationOptions,
    chance: random.Random,
    most: int | None,
    taken: Collection[str],
    deadline: Deadline,
    progress: Progress,
) -> BoundaryDraft:
    """At most `most` cases, in files whose names are not `taken`."""
    sources = Sources(project, (), deadline)
    if not may_have_boundaries(sources):
        return BoundaryDraft()
    if project.isolation is not Isolation.SANDBOX:
        return BoundaryDraft(note="Routes and commands get cases only in the sandbox, where no real data can be hurt.")
    progress("Recording the suite's requests and commands", 0, 0)
    product, pytest_args = Product(sources), (*config.mutation.pytest_args, *options.pytest_args)
    reached = reach(product, pytest_args, project.workers(options.jobs), deadline.share(_RECORDING), deadline)

    settings = {"DJANGO_SETTINGS_MODULE": reached.django_settings} if reached.django_settings else {}
    settings = settings and django_variables(project.root) | settings
    variables = {name: value for name, value in settings.items() if name not in project.environment.variables}
    plugins = tuple(dict.fromkeys([*config.hidden.plugins, *reached.plugins]))
    environment = replace(project.environment.config, variables={**project.environment.config.variables, **variables})
    project = replace(project, environment=replace(project.environment, config=environment))
    hidden = replace(project, environment=project.environment.for_hidden_run(project.root))
    with reusing_servers(project, is_tidy=True) as project:
        prober = Prober(project, replace(config.hidden, plugins=plugins), thread_count(hidden, options.jobs), progress)
        drafter, routes = BoundaryDrafter(reached, product, prober, chance), list(reached.calls)
        chosen = drafter.cases(routes, deadline)[:most]
        (finisher := Finisher(prober, taken)).finish(sorted(chosen, key=lambda each: routes.index(each.route)))
    covered, tried = ({each.route for each in some} for some in (finisher.written, chosen))
    reasons = {True: "their cases fail when they run together", False: "--cases allows no more"}
    left_out = {each: drafter.left_out.get(each, reasons[each in tried]) for each in routes if each not in covered}
    return BoundaryDraft(
        finisher.files,
        len(finisher.written),
        len(covered),
        left_out | dict.fromkeys(reached.untested, UNTESTED),
        plugins if plugins != config.hidden.plugins else (),
        variables,
        "" if reached.is_whole else "Time ran out before every test was recorded; --budget gives more.",
        any(reached.calls[each][0].original.kind is Boundary.REQUEST for each in covered),
    )
