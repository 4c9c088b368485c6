"""Finding the processes that a test started, by a variable that it gave them."""

import contextlib
import os
from pathlib import Path

from support.needs import unavailable


def running_with(variable):
    if not Path("/proc/self/environ").exists():
        unavailable("there is no /proc to find processes in")
    found = []
    for file in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if variable.encode() in file.read_bytes().split(b"\0") and int(file.parent.name) != os.getpid():
                found.append(int(file.parent.name))
    return found
