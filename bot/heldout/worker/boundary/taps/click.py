"""The runners through which tests give commands to click and Typer."""

import shlex
from typing import Any

from ..plain import edited, plain
from ..watch import BoundaryWatch, Data


def install(watch: BoundaryWatch, testing: Any) -> None:
    invoke = testing.CliRunner.invoke

    def answer(result: Any) -> Data:
        error = result.exception
        if isinstance(error, Exception):
            return watch.raised(error, error.__traceback__)
        return {"exit": result.exit_code, "text": plain(result.stdout)}

    def tapped(runner: Any, *arguments: Any, **options: Any) -> Any:
        if not (arguments and (crossing := watch.arrive("command", "command"))):
            return invoke(runner, *arguments, **options)
        given = arguments[1] if arguments[1:] else options.get("args")
        words = shlex.split(given) if isinstance(given, str) else list(map(str, given or ()))
        crossing |= {"label": str(getattr(arguments[0], "name", None) or "app"), "given": {"words": words}}
        others = {name: value for name, value in options.items() if name != "args"}
        for variation in watch.waiting_at(crossing):
            with watch.instead(crossing, variation) as varied:
                other_words = edited(crossing["given"], variation)["words"]
                varied["answer"] = answer(invoke(runner, arguments[0], other_words, *arguments[2:], **others))
        with watch.during(crossing):
            crossing["answer"] = answer(result := invoke(runner, *arguments, **options))
        return result

    testing.CliRunner.invoke = tapped
