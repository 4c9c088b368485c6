"""The command line: one module per command, each with a `command` that reads arguments, calls and prints.

A command imports what it calls inside its function, so that `--help` and its neighbours do not pay for it.
"""

import gc
import os
import signal
import sys
from types import FrameType

import click

from heldout import __version__
from heldout.ci import in_ci
from heldout.cli._group import ModuleGroup
from heldout.errors import ExitCode, describe_error, exit_code_of
from heldout.model.text import printable

_ENDING_SIGNALS = ("SIGTERM", "SIGHUP", "SIGQUIT")  # by name, as Windows lacks two and must get as far as `main`


@click.group(cls=ModuleGroup, package=__name__, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="heldout")
def heldout() -> None:
    """The tests are green, but what did they prove?

    Exit codes: 0 measured and not refused, 1 refused, 2 wrong usage or configuration, 3 could not measure.
    """
    from heldout.temporary import sweep

    sweep()


def _terminate(number: int, frame: FrameType | None) -> None:
    """Unwind as for Ctrl-C, so that processes end and temporary folders go."""
    for name in _ENDING_SIGNALS:
        # A closing terminal sends its signal twice, and the second must not cut the clearing up short.
        signal.signal(signal.Signals[name], lambda number, frame: None)
    raise SystemExit(128 + number)


def main() -> None:
    if sys.platform != "linux":
        click.echo("heldout: This system is not Linux, which heldout needs. Use a Linux virtual machine.", err=True)
        sys.exit(ExitCode.NOT_MEASURED)
    for number in (signal.Signals[name] for name in _ENDING_SIGNALS):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, _terminate)
    try:
        sys.exit(heldout.main(prog_name="heldout", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(ExitCode.USAGE)
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        click.echo(f"heldout: {printable(describe_error(error, public=in_ci(os.environ)))}", err=True)
        sys.exit(exit_code_of(error))
    finally:
        gc.freeze()  # or Python would walk every object once more on its way out
