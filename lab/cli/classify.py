"""Commands for classifiers."""

from typing import Any

import click

from lab.cli.base import PATH, call, encoding, main, out, seed


def show_card(classifier: str) -> Any:
    card = call("model_card", classifier)
    click.echo(f"{card.summary()}\n{card.by_class.round(2).to_string(index=False)}")
    if card.record.synthesis:
        click.echo(card.synthesis_summary())
    if card.escapes:
        click.echo(card.escapes.summary())
    if card.needs_photos:
        click.echo(f"Most in need of more photos: {', '.join(card.needs_photos)}.")
    return card


@main.command()
@click.argument("dataset")
@click.option("--name", required=True)
@click.option(
    "--max-escape", type=float, help="The share of defects that may pass. [default: 0.05]"
)
@click.option("--crops", is_flag=True, help="Learn the crops around boxes, and not whole photos.")
@click.option(
    "--synthesis/--no-synthesis",
    default=True,
    help="Graft rare marked defects onto other photos, where that helps. [default: on]",
)
@click.option("--replace", is_flag=True, help="Refit it. One of another dataset goes to the trash.")
@seed
def fit(**options: Any) -> None:
    """Fit a classifier on all of a dataset's photos."""
    show_card(call("fit", **options).item.id)


@main.command()
@click.argument("classifier")
def card(classifier: str) -> None:
    """Show what a classifier gets right and wrong."""
    confusion = show_card(classifier).confusion_table
    click.echo(f"Rows are the true classes, and columns the calls:\n{confusion.to_string()}")


@main.command("save-cell")
@click.argument("comparison")
@click.argument("augmenter")
@click.argument("classifier")
@click.option("--name", required=True)
def save_cell(**options: Any) -> None:
    """Keep one cell of a comparison as a classifier."""
    show_card(call("save_cell", **options).item.id)


@main.command()
@click.argument("classifier")
@click.argument("source", metavar="FOLDER", type=PATH)
@out("A .csv file.")
@click.option("--findings", type=PATH, help="A .csv file, with a box for each defect found.")
@click.option("--maps", type=PATH, help="A new folder, for each photo's defect map.")
@encoding
def predict(**options: Any) -> None:
    """Classify the photos in a folder or archive, and find their defects."""
    from lab.workflows.predict import tally

    click.echo(f"Wrote {options['out']}: {tally(call('predict', **options))}")


@main.command("export-classifier")
@click.argument("classifier")
@out("An .onnx file.")
def export_classifier(**options: Any) -> None:
    """Save a classifier as one ONNX file."""
    call("export_classifier", **options)
