"""From survivors to verified tests: record, explore, search, write, verify."""

import functools
import itertools
import random
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

from heldout.behaviour.grow.destination import Destination
from heldout.behaviour.grow.draft import Draft
from heldout.behaviour.grow.hunt import Hunt
from heldout.behaviour.grow.pool import InputRunners
from heldout.behaviour.grow.refuted import RefutedProperties
from heldout.behaviour.grow.search import Lead
from heldout.behaviour.grow.verify import Verifier
from heldout.behaviour.grow.writing import pinned_test, property_test
from heldout.behaviour.reading import File
from heldout.behaviour.subjects import read_subjects
from heldout.behaviour.values.domain import hypothesis_home
from heldout.behaviour.workers import open_input_runner, record_calls
from heldout.config import Config
from heldout.errors import describe_error
from heldout.model.grow import Abstention, GrownTest, Growth
from heldout.model.mutants import Mutant, MutantStatus, telling_survivors
from heldout.mutation.options import MutationOptions, Progress, no_progress
from heldout.project.copy import reusing_servers
from heldout.project.layout import is_test_code
from heldout.project.project import Project
from heldout.project.user_cache import cache_folder
from heldout.sandbox.isolation import Need, choose_isolation
from heldout.spelling import Names

# Shares of the budget by whose end recording and searching must be over. Verifying has the rest.
_RECORDING, _SEARCHING = 0.25, 0.7


def grow(
    project: Project,
    mutants: Iterable[Mutant],
    config: Config,
    options: MutationOptions,
    destination: Destination,
    progress: Progress = no_progress,
) -> Growth:
    """Tests for those of `mutants` that survived."""
    every = [mutant for mutant in mutants if mutant.status is MutantStatus.SURVIVED]
    if not every:
        return Growth()
    with reusing_servers(project) as project:
        return _grow(project, every, config, options, destination, progress)


def _grow(
    project: Project,
    every: list[Mutant],
    config: Config,
    options: MutationOptions,
    destination: Destination,
    progress: Progress,
) -> Growth:
    survivors = list(dict.fromkeys([*telling_survivors(every), *every]))  # in case time runs out
    start, budget = time.monotonic(), config.grow.budget
    pytest_args = (*config.mutation.pytest_args, *options.pytest_args)
    refuted = RefutedProperties(None if options.no_cache else cache_folder(project.top) / "scars.json")
    wanted = sorted({mutant.path for mutant in survivors})
    sources = sorted({*wanted, *_sources(project)})

    progress("Recording the suite's calls", 0, 0)
    recording = record_calls(project, sources, wanted, pytest_args, _RECORDING * budget)
    suite_seconds = time.monotonic() - start if recording.get("whole") and not destination.reserve else None
    subjects = [
        subject
        for subject in read_subjects(recording.get("subjects"), Names())
        if {subject.path, *(path for path, _ in subject.reaches)} <= {None, *sources}
    ]
    with (
        hypothesis_home(),
        open_input_runner(project, sources, 0) as runner,
        open_input_runner(project, sources, 1) as other_runner,
    ):
        file = functools.cache(lambda path: File(project.root / path))
        runners = InputRunners(runner, other_runner, file, start + _SEARCHING * budget)
        secret = random.SystemRandom() if destination.reserve else None
        hunt = Hunt(runners, subjects, refuted, config.grow.examples, secret)
        hunt.run(survivors, progress)
    refuted.save()

    hypothesis = recording.get("hypothesis") is True and not destination.reserve
    proposals = _written(hunt.leads, destination.draft, hypothesis=hypothesis)
    path = destination.place(project.root, survivors)
    jobs = project.workers(options.jobs)
    verifier = Verifier(project, destination.draft, path, pytest_args, suite_seconds, jobs, start + budget, progress)
    verdicts = verifier.verify({mutant: proposals[mutant] for mutant in every if mutant in proposals})
    for mutant, lead in hunt.leads.items():
        subject = lead.pool.subject
        if lead.supported and subject.path and proposals[mutant][0].name in verdicts.unsound:
            digest = file(subject.path).digest(subject.line)
            refuted.add(subject.key, digest, lead.supported.claim.check, proposals[mutant][0].source)
    refuted.save()

    reasons = hunt.reasons | verdicts.reasons
    return Growth(tuple(verdicts.tests), tuple(Abstention(m.id, reasons[m.id]) for m in every if m.id in reasons))


def grow_for_comment(
    project: Project, mutants: Sequence[Mutant], config: Config, options: MutationOptions, progress: Progress
) -> Growth:
    """Grow tests to suggest in a comment. They are no part of the verdict, so a failure only explains having none."""
    try:
        sandboxed = replace(project, isolation=choose_isolation({}, Need.ALWAYS).required())
        return grow(sandboxed, mutants, config, options, Destination(), progress)
    except Exception as error:
        why = describe_error(error, public=True)
        survivors = (mutant for mutant in mutants if mutant.status is MutantStatus.SURVIVED)
        return Growth(abstentions=tuple(Abstention(mutant.id, why) for mutant in survivors))


def _sources(project: Project) -> list[str]:
    return [
        path
        for path, entry in project.files()
        if path.endswith(".py") and entry.is_file(follow_symlinks=False) and not is_test_code(path)
    ]


def _written(leads: dict[Mutant, Lead], draft: Draft, *, hypothesis: bool) -> dict[Mutant, list[GrownTest]]:
    named: dict[GrownTest, GrownTest] = {}

    def with_free_name(test: GrownTest) -> GrownTest:
        if test not in named:
            taken = {each.name for each in named.values()}
            for name in itertools.chain([test.name], (f"{test.name}_{number}" for number in itertools.count(2))):
                renamed = replace(test, name=name, source=test.source.replace(f"def {test.name}(", f"def {name}(", 1))
                if name not in taken and (draft.holds(renamed) or not draft.is_taken(name)):
                    named[test] = renamed
                    break
        return named[test]

    properties = {}
    for supported, lead in {lead.supported: lead for lead in leads.values() if lead.supported}.items():
        killers = dict.fromkeys(each.killer for each in leads.values() if each.supported is supported and each.killer)
        properties[supported] = [property_test(lead.pool, supported, list(killers), hypothesis=hypothesis)]
    return {
        mutant: [
            with_free_name(test)
            for test in (*(properties[lead.supported] if lead.supported else ()), pinned_test(lead.pool, lead.pin))
        ]
        for mutant, lead in leads.items()
    }
