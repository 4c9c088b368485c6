"""Code that runs in the project's interpreter.

It must work on Python 3.10, and may import only the standard library, pytest and (relatively) itself.
"""

from enum import Enum


class WorkerModule(Enum):
    """The modules that `boot.py` is given by name. Each has a `main()`."""

    ENVIRONMENT = "environment.main"
    MUTATION = "mutation.main"
    HIDDEN_CALLS = "hidden.calls"
    HIDDEN_INPUTS = "hidden.inputs"
    HIDDEN_PYTEST = "hidden.pytest_file"
    HIDDEN_STANDBY = "hidden.standby"
    SUITE = "behaviour.suite"
    WATCHED_RUN = "boundary.run"
    MIGRATION = "migrations.applying"
    MIGRATION_ROWS = "migrations.written_rows"
    INPUT_RUNNER = "behaviour.input_runner"
