"""Running `environment.setup`.

It gets a sandbox and a copy of the project to itself, and shares its network with the tests. So neither it nor a server
that it leaves can change the code that is judged, or read a hidden case.
"""

import threading
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import IO, Any

from heldout.project.project import Project
from heldout.project.servers import SetupFailed
from heldout.sandbox.channel import Channel, Message, WorkerLost
from heldout.sandbox.isolation import WRITE_ADVICE, Isolation
from heldout.sandbox.launcher import shell_command
from heldout.sandbox.process import last_words

_MOST_MADE = 2000  # each is a link in every copy
_OUTPUT_SHOWN = 1500


class SetupBlocked(SetupFailed):
    """`environment.setup` failed after a write of its was blocked, as it said in the line `refusal`."""

    def __init__(self, message: str, refusal: str) -> None:
        super().__init__(message)
        self.refusal = refusal


def run_setup(
    channel: Channel, output: IO[bytes], project: Project, places: Mapping[str, Path], top: Path, snapshot: Path | None
) -> tuple[dict[str, dict[str, Path]], frozenset[str]]:
    """Have a worker, which prints to `output`, run the command. Gives the `made` and the `stale` of `Servers`.

    `places` are the folders of the worker's copy. The worker sees the tree at `top`, and keeps what it needs to put
    the data back in the folder `snapshot`.
    """
    seen = {name: str(folder) for name, folder in {**places, "tree": top}.items()}
    config = project.environment.config
    plan: Message = {"command": shell_command(config.setup or ""), "places": seen}
    plan |= {"reset": config.reset and shell_command(config.reset), "snapshot": snapshot and str(snapshot)}
    answer = _answer(channel, plan, project, output, "setup")
    made = {name: _plain(answer["made"].get(name)) for name in places}
    stale = _stale(_plain(answer.get("altered")), project.committed)
    made["tree"] = [*stale, *(path for path in made["tree"] if stale.isdisjoint(map(str, _around(path))))]
    if any(len(paths) > _MOST_MADE for paths in made.values()):
        raise SetupFailed(f"`environment.setup` made more than {_MOST_MADE:,} files. Put them in one new folder.")
    return {name: {path: folder / path for path in made[name]} for name, folder in places.items()}, frozenset(stale)


def put_back(channel: Channel, output: IO[bytes], project: Project, cancel: threading.Event) -> bool:
    """Have the worker that ran `setup` bring the data back to how it was then. Says whether it could."""
    channel.cancel = cancel
    try:
        return bool(_answer(channel, {}, project, output, "reset"))
    except SetupFailed:
        if project.environment.config.reset:
            raise
        return False


def _stale(altered: list[str], committed: Collection[str] | None) -> set[str]:
    """The ignored files that `setup` has rewritten or removed. A wholly ignored folder stands for what it holds."""
    if committed is None or not altered:
        return set()
    of_the_commit = {place for path in committed for place in _around(path)}
    outermost = (next((place for place in _around(path) if place not in of_the_commit), None) for path in altered)
    return {str(place) for place in outermost if place}


def _around(path: str) -> list[PurePosixPath]:
    """A path's folders, outermost first, and itself."""
    return [*reversed(PurePosixPath(path).parents[:-1]), PurePosixPath(path)]


def _answer(channel: Channel, plan: Message, project: Project, output: IO[bytes], key: str) -> Message:
    environment = project.environment
    seconds = environment.config.setup_timeout
    try:
        answer = channel.ask(plan, seconds)
        if answer.get("code") == 0 and isinstance(answer.get("made"), dict):
            return answer
        what = "failed"
    except WorkerLost as error:
        what = "failed"
        if error.late:
            what = f"did not end in {seconds:g} s (`setup_timeout`). It has to start servers in the background"
    if environment.hidden:
        raise SetupFailed(f"`environment.{key}` {what}, so no hidden case ran. `heldout doctor` shows what it prints.")
    printed = "".join(f"\n  | {line}" for line in last_words(output, _OUTPUT_SHOWN).strip().splitlines()[-15:])
    message = f"`environment.{key}` {what}. It printed{':' if printed else ' nothing.'}{printed}"
    refusal = "Permission denied" if project.isolation is Isolation.LANDLOCK else "Read-only file system"
    if project.isolation.confines_writes and refusal in printed:
        line = next(line for line in printed.split("\n  | ") if refusal in line)
        raise SetupBlocked(f"{message}\nIt may write only to its own folders. {WRITE_ADVICE}.", line)
    raise SetupFailed(message)


def _plain(paths: Any) -> list[str]:
    """Those of a worker's paths that stay inside their folder."""
    given = paths if isinstance(paths, list) else []
    named = (PurePosixPath(path) for path in given if isinstance(path, str) and "\0" not in path)
    return [str(path) for path in named if path.parts and not path.is_absolute() and ".." not in path.parts]
