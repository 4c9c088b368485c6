"""`heldout demo`."""

import click

from heldout.errors import MeasureError
from heldout.model.text import printable


@click.command("demo")
def command() -> None:
    """See heldout judge four pull requests. It needs no token and no network."""
    from heldout.demo import PULL_REQUESTS, Demo, shop
    from heldout.report.comment import render_comment
    from heldout.report.terminal import progress_bar
    from heldout.sandbox.isolation import Need, can_confine, choose_isolation, sandbox_problem
    from heldout.temporary import temporary_folder

    click.echo(f"A small refund library has public tests, a sealed set of hidden cases, and a bug.\n{shop.BUG}")
    click.echo("Of four pull requests, the last three claim to close it. All four pass their public tests.")
    if problem := sandbox_problem():
        click.echo(f"\nNo sandbox: {problem}. The demo runs only its own code, so it goes on without one.")
    verdicts = []
    with temporary_folder() as folder:
        demo = Demo(folder / "shop", choose_isolation({}, Need.WHERE_IT_WORKS, no_sandbox=not can_confine()))
        for number, pull in enumerate(PULL_REQUESTS, 1):
            click.secho(f"\n{'=' * 100}\nPull request {number}: {pull.title}", bold=True)
            click.echo(f"{pull.story} heldout comments:\n{'=' * 100}\n")
            with progress_bar() as progress:
                report = demo.check(pull, progress)
            click.echo(printable(render_comment(report).strip()))
            if report.verdict is not pull.expected:
                raise MeasureError(f"The verdict should be `{pull.expected}`. The comment above says what went wrong.")
            verdicts.append(f"  {report.verdict:<8} {pull.title}")
    click.echo("\n".join(["", "=" * 100, *verdicts]))
