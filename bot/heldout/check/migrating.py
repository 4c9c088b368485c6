"""Handing a change's new migrations to the trial. It is advice, so a failure of heldout's only explains having none."""

from collections import defaultdict
from dataclasses import replace
from pathlib import PurePosixPath

from heldout.check.versions import Versions
from heldout.config import Config
from heldout.deadline import Deadline
from heldout.errors import MeasureError, describe_error
from heldout.model.change import Change
from heldout.model.migrations import MigrationTrial
from heldout.project.layout import is_product
from heldout.project.migrations import Migrator, migrator_of
from heldout.sandbox.isolation import Isolation, sandbox_problem

_SECONDS = 180


def tried_migrations(versions: Versions, change: Change, config: Config) -> tuple[MigrationTrial, ...]:
    repo = versions.repo
    groups: dict[tuple[Migrator, str], dict[str, bytes]] = defaultdict(dict)
    for old, new in change.within(repo.folder):
        if new and not old and new.endswith(".py") and is_product(new):
            content = repo.read(change.commits.head, repo.in_project(new)) or b""
            if migrator := migrator_of(content):
                groups[migrator, str(PurePosixPath(new).parent) * (migrator is Migrator.ALEMBIC)][new] = content
    deadline, trials = Deadline.after(_SECONDS), []
    for (migrator, _), files in groups.items():
        try:
            versions.progress("Applying the new migrations", 0, 0)
            trials.append(_tried(versions, migrator, files, config, deadline))
        except Exception as error:
            why = describe_error(error, public=True).partition("\n")[0]
            trials.append(MigrationTrial(tuple(files), not_tried=why))
    return tuple(trials)


def _tried(
    versions: Versions, migrator: Migrator, files: dict[str, bytes], config: Config, deadline: Deadline
) -> MigrationTrial:
    """Always in the sandbox, and with no port: a database of the machine's may be a real one."""
    from heldout.behaviour.migrations import try_migrations

    if problem := sandbox_problem():
        raise MeasureError(f"No sandbox: {problem}.")
    pair = versions.pair()
    if pair.base_failure:
        raise MeasureError("The base could not be installed.")
    ports = pair.base.environment.config.ports
    environment = pair.base.environment.without_ports(ports)
    base, merged = (
        replace(each, isolation=Isolation.SANDBOX, environment=environment) for each in (pair.base, pair.merged)
    )
    arguments = (*config.mutation.pytest_args, *versions.request.options.pytest_args)
    trial = try_migrations(base, merged, migrator, files, arguments, deadline)
    if trial.not_tried and ports:
        return replace(trial, not_tried="No shared server is migrated. Start the database with `environment.setup`.")
    return trial
