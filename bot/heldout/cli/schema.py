"""`heldout schema`."""

import click


@click.command("schema")
@click.argument("name", type=click.Choice(["config", "cases"]))
def command(name: str) -> None:
    """Print the JSON Schema of .heldout.yml or of a file of data cases."""
    from heldout.adoption.schemas import schema_text

    click.echo(schema_text(name), nl=False)
