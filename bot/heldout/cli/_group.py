"""click classes that the commands share."""

import importlib
import pkgutil
from contextlib import suppress
from typing import Any

import click

from heldout.cli._options import VERBOSE, Outputs
from heldout.errors import ExitCode, exit_code_of


class ModuleGroup(click.Group):
    """A group whose commands are the public modules of a package. It and they take --verbose."""

    def __init__(self, *args: Any, package: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.package = package
        self.params.append(VERBOSE)

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(importlib.import_module(self.package).__path__)
        return sorted(module.name for module in modules if not module.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{self.package}.{cmd_name}").command
        if VERBOSE not in command.params:
            command.params.append(VERBOSE)
        return command


class ReportingCommand(click.Command):
    """A command that writes its `outputs` even when it breaks off, so that none from an earlier run passes for them."""

    def __init__(self, *args: Any, signal: str | None = None, **kwargs: Any) -> None:
        """`signal` names the one that the command measures, if it is only one."""
        super().__init__(*args, **kwargs)
        self.signals = [signal] if signal else []

    def invoke(self, ctx: click.Context) -> Any:
        from heldout.cli._local import write_report
        from heldout.model.report import Signal, failure_report

        try:
            return super().invoke(ctx)
        except Exception as error:
            if exit_code_of(error) is ExitCode.NOT_MEASURED:
                report = failure_report(error, *map(Signal, self.signals))
                with suppress(OSError):
                    write_report(report, ctx.params.get("outputs", Outputs()))
            raise


class PytestCommand(ReportingCommand):
    """A command that takes `-- PYTEST_ARGS`, and gets them as its `pytest_args` parameter."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["pytest_args"] = tuple(args[split + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- PYTEST_ARGS]"]
