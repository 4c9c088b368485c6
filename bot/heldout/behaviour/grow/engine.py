"""From survivors to verified tests: record, explore, search, write, verify."""

import itertools
import random
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

from heldout.behaviour.budget import reusing_copies
from heldout.behaviour.grow.destination import Destination
from heldout.behaviour.grow.grown_file import GrownFile
from heldout.behaviour.grow.refuted import RefutedProperties
from heldout.behaviour.grow.survivors import SurvivorSearch, may_test
from heldout.behaviour.grow.verify import OUT_OF_TIME, Verifier
from heldout.behaviour.grow.writing import pinned_test, property_test
from heldout.behaviour.reading import Sources
from heldout.behaviour.recording import record_all
from heldout.behaviour.study import open_study
from heldout.behaviour.values.domain import hypothesis_home
from heldout.config import Config
from heldout.deadline import BudgetSpent, Deadline
from heldout.errors import describe_error
from heldout.model.grow import Abstention, GrownTest, Growth
from heldout.model.mutants import Mutant, MutantStatus, telling_survivors
from heldout.mutation.options import MutationOptions, Progress, no_progress
from heldout.project.copy import reusing_servers
from heldout.project.project import Project
from heldout.project.user_cache import cache_folder
from heldout.sandbox.isolation import Need, choose_isolation

# The share that each stage gets of the time that is left when it begins. Verifying has the rest.
_RECORDING, _SEARCHING = 0.25, 0.6


def grow(
    project: Project,
    mutants: Iterable[Mutant],
    config: Config,
    options: MutationOptions,
    destination: Destination,
    progress: Progress = no_progress,
    *,
    seed: int = 0,
) -> Growth:
    """Tests for those of `mutants` that survived."""
    every = [mutant for mutant in mutants if mutant.status is MutantStatus.SURVIVED]
    if not every:
        return Growth()
    try:
        with reusing_copies(project) as project, reusing_servers(project) as project:
            return _grow(project, every, config, options, destination, progress, seed)
    except BudgetSpent:
        return Growth(abstentions=tuple(Abstention(mutant.id, OUT_OF_TIME) for mutant in every))


def _grow(
    project: Project,
    every: list[Mutant],
    config: Config,
    options: MutationOptions,
    destination: Destination,
    progress: Progress,
    seed: int,
) -> Growth:
    survivors = list(dict.fromkeys([*telling_survivors(every), *every]))  # in case time runs out
    deadline = Deadline.after(config.grow.budget)
    pytest_args = (*config.mutation.pytest_args, *options.pytest_args)
    refuted = RefutedProperties(None if options.no_cache else cache_folder(project.top) / "scars.json")
    wanted = sorted({mutant.path for mutant in survivors})
    sources, secret = Sources(project, wanted, deadline), random.SystemRandom() if destination.reserve else None
    chance = random.Random(secret.getrandbits(128) if secret else seed)

    progress("Recording the suite's calls", 0, 0)
    start = time.monotonic()
    recording = record_all(sources, wanted, pytest_args, deadline, _RECORDING)
    suite_seconds = time.monotonic() - start if recording.judged.whole and not destination.reserve else None
    # Verifying runs the suite once more, so the time for that is set aside.
    searching = Deadline.after((deadline.left - (suite_seconds or 0)) * _SEARCHING)
    with hypothesis_home(), open_study(sources, recording, wanted, may_test, chance, searching) as study:
        search = SurvivorSearch(study, refuted, config.grow.examples, secret, seed)
        search.run(survivors, progress)
    refuted.save()

    proposals = _written(search, destination.grown, hypothesis=recording.hypothesis and not destination.reserve)
    path = destination.place(project.root, survivors)
    jobs = project.workers(options.jobs)
    verifier = Verifier(project, destination.grown, path, pytest_args, suite_seconds, jobs, deadline, progress)
    verdicts = verifier.verify({mutant: proposals[mutant] for mutant in every if mutant in proposals})
    for mutant, kill in search.kills.items():
        subject = kill.pin.subject
        if kill.supported and subject.path and proposals[mutant][0].name in verdicts.unsound:
            digest = sources.file(subject.path).digest(subject.line)
            refuted.add(subject.key, digest, kill.supported.claim.check, proposals[mutant][0].source)
    refuted.save()

    reasons = search.reasons | verdicts.reasons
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


def _written(search: SurvivorSearch, grown: GrownFile, *, hypothesis: bool) -> dict[Mutant, list[GrownTest]]:
    kills = search.kills
    named: dict[GrownTest, GrownTest] = {}

    def with_free_name(test: GrownTest) -> GrownTest:
        if test not in named:
            taken = {each.name for each in named.values()}
            for name in itertools.chain([test.name], (f"{test.name}_{number}" for number in itertools.count(2))):
                renamed = replace(test, name=name, source=test.source.replace(f"def {test.name}(", f"def {name}(", 1))
                if name not in taken and (grown.holds(renamed) or not grown.is_taken(name)):
                    named[test] = renamed
                    break
        return named[test]

    properties = {}
    for supported, pool in {
        each.supported: each.pool for each in kills.values() if each.supported and each.pool
    }.items():
        killers = dict.fromkeys(each.killer for each in kills.values() if each.supported is supported and each.killer)
        properties[supported] = [property_test(pool, supported, list(killers), hypothesis=hypothesis)]
    return {
        mutant: [
            with_free_name(test)
            for test in (*(properties[kill.supported] if kill.supported else ()), pinned_test(search.names, kill.pin))
        ]
        for mutant, kill in kills.items()
    }
