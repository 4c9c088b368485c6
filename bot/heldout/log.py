"""The debug log: each stage with its time, and why the engine took a slower way.

In CI anyone may read it, so nothing under `hidden/` imports this module.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from heldout.model.text import printable

log = logging.getLogger("heldout")


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """One printable line: the project's code chooses the names of tests and files."""
        message = printable(record.getMessage().replace("\n", " "))
        return f"heldout {record.relativeCreated / 1000:7.2f} s  {message}"


def log_to_stderr() -> None:
    """Switch on heldout's log, and no library's: theirs would show tokens and sealed content."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.DEBUG)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Log the start of a block or a decorated function, and the time that it took."""
    log.debug("%s: started", name)
    start = time.monotonic()
    try:
        yield
    finally:
        log.debug("%s: took %.2f s", name, time.monotonic() - start)
