"""The command line: one module per command, each with a `command` that reads arguments, calls and prints.

A command imports what it calls inside its function, so that `--help` and its neighbours do not pay for it.
"""

import gc
import signal
import sys
from types import FrameType

import click

from heldout import __version__
from heldout.cli._group import ModuleGroup
from heldout.errors import ExitCode, HeldoutError
from heldout.model.text import printable


@click.group(cls=ModuleGroup, package=__name__, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="heldout")
def heldout() -> None:
    """The tests are green, but what did they prove?

    Exit codes: 0 measured and not refused, 1 refused, 2 wrong usage or configuration, 3 could not measure.
    """


def _terminate(number: int, frame: FrameType | None) -> None:
    """Unwind as for Ctrl-C, so that processes end and temporary folders go."""
    raise SystemExit(128 + number)


def main() -> None:
    signal.signal(signal.SIGTERM, _terminate)
    try:
        sys.exit(heldout.main(prog_name="heldout", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(ExitCode.USAGE)
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except HeldoutError as error:
        click.echo(f"heldout: {printable(str(error))}", err=True)
        sys.exit(error.exit_code)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        click.echo(f"heldout: {printable(where)}{error.strerror or error}.", err=True)
        sys.exit(ExitCode.NOT_MEASURED)
    finally:
        gc.freeze()  # or Python would walk every object once more on its way out
