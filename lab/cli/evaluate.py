"""Commands for comparisons and the papers' experiments."""

from typing import Any

import click

from lab.cli.base import budget, call, generator_shape, main, names, out, seed, take, without


@main.command()
@click.argument("dataset")
@click.option(
    "--augmenters", callback=names, help="[default: none,oversample,geometric,smote and each run]"
)
@click.option("--classifiers", callback=names, help="[default: svm,knn,random-forest]")
@click.option("--run", "runs", multiple=True, help="A trained generator; repeatable.")
@budget
@click.option(
    "--out", type=click.Path(), help="A folder for results.csv, per_class.csv and report.html."
)
@click.option(
    "--mode",
    type=click.Choice(["quick", "thorough"]),
    help="The held-out part, or cross-validation.",
)
@click.option("--folds", type=int, help="In thorough mode. [default: 5]")
@click.option("--repeats", type=int, help="Seeds to average over. [default: 1]")
@click.option(
    "--features", type=click.Choice(["resnet18", "dinov2"]), help="For scikit-learn's classifiers."
)
@generator_shape
@without
@seed
@click.option("--jobs", type=int, help="Local processes. [default: 1]")
@click.option(
    "--scheduler", help="The address of a Dask cluster that shares this workspace's disk."
)
def compare(**options: Any) -> None:
    """Compare augmenters and classifiers on held-out photos."""
    from lab.evaluation import prose

    comparison = call("compare", generator=take(options, "size", "preset"), **options)
    table = comparison.results.pivot_table("macro_f1", "augmenter", "classifier", sort=False)
    click.echo(f"{comparison.name}: macro-F1\n{table.round(3).to_string()}")
    click.echo("\n".join(prose.account(comparison)))


@main.command("map")
@click.argument("comparison")
@click.argument("augmenter")
@click.option("--projector", type=click.Choice(["t-SNE", "UMAP"]))
@click.option("--features", type=click.Choice(["frozen", "encoder"]))
def map_(**options: Any) -> None:
    """Add a t-SNE or UMAP to a comparison, for the Compare page."""
    call("map_comparison", **options)


@main.command()
@click.argument("experiment")
@click.argument("dataset")
@out("A folder for results.csv and report.html.")
@budget
@click.option("--size", type=int, help="Of the generators. [default: 64]")
@seed
def experiment(**options: Any) -> None:
    """Repeat one of the papers' experiments on a dataset.

    EXPERIMENT: confusion, baselines, encoder-labels, loss-weights, classifiers, maps or backbones.
    """
    click.echo(call("run_experiment", **options).round(4).to_string(index=False))
