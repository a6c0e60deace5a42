"""Commands for classifiers."""

from collections import Counter
from typing import Any

import click

from lab.cli.base import PATH, call, encoding, main, out, seed


def show_card(classifier: str) -> Any:
    card = call("model_card", classifier)
    click.echo(f"{card.summary()}\n{card.by_class.round(2).to_string(index=False)}")
    if card.needs_photos:
        click.echo(f"Most in need of more photos: {', '.join(card.needs_photos)}.")
    return card


@main.command()
@click.argument("dataset")
@click.option("--name", required=True)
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
@encoding
def predict(**options: Any) -> None:
    """Classify the photos in a folder or archive."""
    statuses = Counter(row["status"] for row in call("predict", **options))
    click.echo(
        f"Wrote {options['out']}: {', '.join(f'{n:,} {status}' for status, n in statuses.items())}"
    )


@main.command("export-classifier")
@click.argument("classifier")
@out("An .onnx file.")
def export_classifier(**options: Any) -> None:
    """Save a classifier as one ONNX file."""
    call("export_classifier", **options)
