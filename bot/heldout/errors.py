"""Exit codes, and the errors that end a command with a message instead of a traceback."""

from enum import IntEnum


class ExitCode(IntEnum):
    PASSED = 0  # measured, and nothing refuses it
    REFUSED = 1
    USAGE = 2  # wrong usage or configuration
    NOT_MEASURED = 3


class HeldoutError(Exception):
    """The message says what happened, where, and what to do next."""

    exit_code = ExitCode.NOT_MEASURED


class UsageError(HeldoutError):
    """The command line or a file that the user wrote is wrong."""

    exit_code = ExitCode.USAGE


class MeasureError(HeldoutError):
    """The request was sound, but something that it needs is missing or broken."""


class RefusedError(HeldoutError):
    """Going on would break a rule or lose someone's work."""

    exit_code = ExitCode.REFUSED
