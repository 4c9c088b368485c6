"""Exit codes, the errors that end a command, and the one place where an error becomes text."""

from collections.abc import Iterator
from contextlib import contextmanager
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


class PrivateError(UsageError):
    """A fault in the hidden cases. Its message may be published: the words that name a case are in `private`."""

    def __init__(self, private: str) -> None:
        super().__init__("The hidden cases cannot be used. Run this on your own machine to see why.")
        self.private = private


@contextmanager
def private_errors() -> Iterator[None]:
    """Make the errors of a general reader, such as YAML's, private while it reads a hidden file."""
    try:
        yield
    except PrivateError:
        raise
    except UsageError as error:
        raise PrivateError(str(error)) from None


def describe_error(error: Exception, *, public: bool) -> str:
    """What to say of any error. In `public`, text that heldout did not write is left out, as it may quote a case."""
    if isinstance(error, PrivateError) and not public:
        return error.private
    if isinstance(error, HeldoutError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        if public:
            return f"heldout could not use a file or a process: {error.strerror}, at {_place(error)}."
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    what = type(error).__name__ if public else f"{type(error).__name__}: {error}"
    return f"heldout failed unexpectedly ({what}), at {_place(error)}. Please report this as a bug."


def exit_code_of(error: Exception) -> ExitCode:
    return error.exit_code if isinstance(error, HeldoutError) else ExitCode.NOT_MEASURED


def _place(error: Exception) -> str:
    """The last line of heldout's own that the error passed through."""
    place, step = "an unknown line", error.__traceback__
    while step:
        module = step.tb_frame.f_globals.get("__name__", "")
        if module.startswith("heldout."):
            place = f"line {step.tb_lineno} of {module}"
        step = step.tb_next
    return place
