"""Commands that a test runs in a process of their own. Which lines those reach is not seen."""

import functools
import os
import sys
from typing import Any

from ..plain import plain
from ..watch import BoundaryWatch


def install(watch: BoundaryWatch, subprocess: Any) -> None:
    run = subprocess.run

    @functools.wraps(run)
    def tapped(*arguments: Any, **options: Any) -> Any:
        is_of_the_test = arguments and watch.is_test_code(sys._getframe(1).f_code.co_filename)
        if not (is_of_the_test and (crossing := watch.arrive("process", "process"))):
            return run(*arguments, **options)
        program, *words = map(str, arguments[0] if isinstance(arguments[0], (list, tuple)) else arguments[:1])
        crossing["label"] = " ".join([os.path.basename(program) if words else program, *words])
        with watch.during(crossing):
            result = run(*arguments, **options)
            crossing["answer"] = {"exit": result.returncode, "text": plain(result.stdout or "")}
        return result

    subprocess.run = tapped
