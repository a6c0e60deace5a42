"""Commands for the workspace's items: list, publish, delete and restore."""

from typing import Any

import click

from lab.cli.base import call, main, together

KINDS: Any = ("dataset", "run", "comparison", "classifier")
one_item = together(click.argument("kind", type=click.Choice(KINDS)), click.argument("name"))


@main.command("list")
def list_() -> None:
    """Show the workspace, and the names of models and methods."""
    from lab.augmenters import AUGMENTERS
    from lab.classifiers import CLASSIFIERS
    from lab.generators import GENERATORS
    from lab.workspace import DEFAULT

    click.echo(f"Workspace: {DEFAULT.home}")
    datasets = {"", *(item.id for item in DEFAULT.items("dataset"))}
    for kind in KINDS:
        names = [
            item.name if item.dataset in datasets else f"{item.name} (its dataset is gone)"
            for item in DEFAULT.items(kind)
        ]
        click.echo(f"  {kind}s: {', '.join(names) or 'none'}")
    click.echo(f"--model: {', '.join(GENERATORS.names())}")
    click.echo(f"--method: {', '.join(AUGMENTERS.names())}, MODEL[@raw][@rare][+geometric]")
    click.echo(f"--classifiers: {', '.join(CLASSIFIERS.names())}")


@main.command()
@one_item
def delete(kind: str, name: str) -> None:
    """Move something to the trash for a week; your own files stay."""
    dependants = call("delete", kind, name)
    click.echo(f"The {kind} '{name}' is in the trash for a week; `restore` brings it back.")
    if dependants:
        click.echo(f"These depend on it, and stay readable: {', '.join(map(str, dependants))}.")


@main.command()
@one_item
def restore(**options: Any) -> None:
    """Bring something back from the trash."""
    click.echo(f"Restored the {call('restore', **options)}.")


@main.command()
@click.option("--empty", is_flag=True, help="Destroy all of it now.")
def trash(empty: bool) -> None:
    """Show what was deleted in the last week."""
    from lab.wording import counted
    from lab.workspace import DEFAULT

    if empty:
        click.echo(f"Destroyed {counted(call('empty_trash'), 'item')}.")
        return
    DEFAULT.trash.expire()
    for deleted in (contents := DEFAULT.trash.contents()):
        click.echo(f"{deleted}; its id is {deleted.item.id}")
    if not contents:
        click.echo("The trash is empty.")


@main.command()
@one_item
@click.option("--undo", is_flag=True)
def publish(kind: str, name: str, undo: bool) -> None:
    """Let visitors see something, read-only."""
    call("publish", kind, name, published=not undo)
