"""Finding the processes that a test started, by a variable that it gave them."""

import contextlib
import os
from pathlib import Path


def running_with(variable):
    found = []
    for file in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if variable.encode() in file.read_bytes().split(b"\0") and int(file.parent.name) != os.getpid():
                found.append(int(file.parent.name))
    return found
