"""Running `environment.setup`.

It gets a sandbox and a copy of the project to itself, and shares its network with the tests. So neither it nor a server
that it leaves can change the code that is judged, or read a hidden case.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath
from typing import IO, TYPE_CHECKING, Any

from heldout.project.environment import Environment
from heldout.project.servers import Servers, SetupFailed
from heldout.sandbox.channel import Channel, Message, WorkerLost
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.launcher import shell_command
from heldout.sandbox.process import last_words
from heldout.worker import WorkerModule

if TYPE_CHECKING:
    from heldout.project.copy import ProjectCopy

_MOST_MADE = 2000  # each is a link in every copy
_OUTPUT_SHOWN = 1500
_SECONDS_TO_END = 5


@contextmanager
def run_setup(copy: "ProjectCopy") -> Iterator[Servers]:
    """Run the command in a copy where nothing has run. What it starts lasts for the block."""
    environment, sandboxed = copy.project.environment, copy.project.isolation is Isolation.SANDBOX
    lying = copy.places
    seen = {name: str(folder) for name, folder in (lying | {"tree": copy.top}).items()}
    (copy.scratch / "run/postgresql").mkdir(parents=True)  # where Debian's server and clients look for the socket
    variables = copy.suite_variables() | ({"TMPDIR": "/tmp"} if sandboxed else {})
    plan = {"command": shell_command(environment.config.setup or ""), "places": seen}
    with (
        tempfile.TemporaryFile() as output,
        copy.talk_to(WorkerModule.ENVIRONMENT, variables, flags=["-I", "-S"], stderr=output) as channel,
    ):
        if not sandboxed:  # it has to end the servers itself, and free their ports for the next
            channel.callback(channel.hang_up, _SECONDS_TO_END)
        made = _made_by(channel, plan, environment, output)
        places = {name: {path: folder / path for path in _plain(made.get(name))} for name, folder in lying.items()}
        yield replace(copy.servers, folders=(copy.tree, copy.scratch), made=places)


def _made_by(channel: Channel, plan: Message, environment: Environment, output: IO[bytes]) -> dict[str, Any]:
    seconds = environment.config.setup_timeout
    try:
        answer = channel.ask(plan, seconds)
        if answer.get("code") == 0 and isinstance(made := answer.get("made"), dict):
            return made
        what = "failed"
    except WorkerLost as error:
        what = "failed"
        if error.late:
            what = f"did not end in {seconds:g} s (`setup_timeout`). It has to start servers in the background"
    if environment.hidden:
        raise SetupFailed(f"`environment.setup` {what}, so no hidden case ran. `heldout doctor` shows what it prints.")
    printed = "".join(f"\n  | {line}" for line in last_words(output, _OUTPUT_SHOWN).strip().splitlines()[-15:])
    raise SetupFailed(f"`environment.setup` {what}. It printed{':' if printed else ' nothing.'}{printed}")


def _plain(paths: Any) -> list[str]:
    """Those of a worker's paths that stay inside their folder."""
    if not isinstance(paths, list) or len(paths) > _MOST_MADE:
        raise SetupFailed(f"`environment.setup` made more than {_MOST_MADE:,} files. Put them in one new folder.")
    named = (PurePosixPath(path) for path in paths if isinstance(path, str) and "\0" not in path)
    return [str(path) for path in named if path.parts and not path.is_absolute() and ".." not in path.parts]
