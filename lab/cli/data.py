"""Commands for datasets."""

from typing import Any

import click

from lab.cli.base import PATH, call, encoding, main, out, seed, take, together, without

LAYOUTS = [
    "auto",
    "folders",
    "table",
    "prefix",
    "voc",
    "coco",
    "yolo",
    "labelme",
    "cvat",
    "label-studio",
]
layout_options = together(
    click.option("--labels", type=PATH, help="A label file to use instead of any in the source."),
    click.option("--layout", type=click.Choice(LAYOUTS)),
    click.option("--good", metavar="CLASS", help="The class of photos that have no defect."),
    click.option(
        "--group-by",
        metavar="PATTERN",
        help="A regular expression for the part of a path that names a clip, lot or specimen.",
    ),
    encoding,
    click.option(
        "--marks-on",
        type=click.Choice(["upright", "stored"]),
        help="For photos that EXIF turns: the pixels that marks were drawn on. [default: upright]",
    ),
    click.option(
        "--class-level", type=int, help="Which level of nested folders holds the classes."
    ),
    click.option("--link", is_flag=True, help="Leave a folder's photos in place, uncopied."),
)
split = click.option(
    "--split", help="Train/val/test percentages. [default: the source's own split, or 70/15/15]"
)


def describe(dataset: Any, with_intake: bool = True) -> None:
    from lab.data.audit import audit
    from lab.data.layouts.listing import SYNTHETIC
    from lab.wording import counted

    click.echo(f"{dataset.name}: {dataset.record.layout}")
    click.echo(dataset.counts.rename_axis(index=None, columns=None).to_string())
    for line in dataset.notes():
        click.echo(line)
    if findings := [
        f"{name}: {count}" for name, count in audit(dataset).summary().items() if count
    ]:
        click.echo(f"Worth a look, on the Data page or by `audit`: {'; '.join(findings)}.")
    if not with_intake:
        return
    click.echo(str(dataset.record.intake))
    set_aside = dataset.record.intake.set_aside
    aside = [(name, reason) for name, reason in set_aside.items() if reason != SYNTHETIC]
    if synthetic := len(set_aside) - len(aside):
        click.echo(f"Set aside {counted(synthetic, 'photo')}: {SYNTHETIC}")
    for name, reason in aside[:20]:
        click.echo(f"Set aside {name}: {reason}")
    if len(aside) > 20:
        click.echo(f"The Data page and `audit` list {len(aside) - 20:,} more.")


@main.command("import")
@click.argument("source", type=PATH)
@click.option("--name", required=True)
@layout_options
@split
@seed
def import_(**options: Any) -> None:
    """Import a folder, zip or tar of photos."""
    describe(call("import_dataset", **options))


@main.command()
@click.argument("source", type=PATH)
@click.argument("dataset")
@click.option("--label", help="One class for all the photos.")
@layout_options
def add(**options: Any) -> None:
    """Add photos to a dataset."""
    describe(call("add_photos", **options))


@main.command()
@click.argument("dataset")
@split
@seed
def resplit(**options: Any) -> None:
    """Split a dataset again."""
    describe(call("resplit", **options), with_intake=False)


@main.command()
@click.argument("dataset")
@out("A .csv file.")
def audit(**options: Any) -> None:
    """List duplicates, likely wrong labels, poor photos, and files that were set aside."""
    findings = call("audit_dataset", **options).finding.value_counts(sort=False)
    counts = "; ".join(f"{finding}: {count:,}" for finding, count in findings.items())
    click.echo(f"Wrote {options['out']}. {counts or 'Nothing was found'}.")


@main.command("long-tail")
@click.argument("dataset")
@click.option("--name", required=True)
@click.option("--rarest", type=int, help="Training photos left in the smallest class. [default: 3]")
@seed
def long_tail(**options: Any) -> None:
    """Copy a dataset, with its smaller classes made rare."""
    describe(call("make_long_tailed", **options), with_intake=False)


@main.command()
@click.argument("dataset")
@click.option("--method", required=True, help="`defect-lab list` names them.")
@click.option(
    "--run", help="The trained run, for a method that is a model. `graft` may take one too."
)
@click.option(
    "--format",
    type=click.Choice(["folders", "yolo", "coco", "masks"]),
    help="Class folders, or whole photos with their marks. [default: folders]",
)
@out("A new folder for train, val, test and manifest.csv.")
@click.option("--count", type=int, help="Training photos a class. [default: as the largest]")
@click.option(
    "--target", multiple=True, metavar="CLASS=N", help="A count for one class; repeatable."
)
@click.option("--only", multiple=True, metavar="CLASS", help="Top up only this class; repeatable.")
@click.option("--undersample", is_flag=True, help="Also cut classes that are over their count.")
@without
@seed
def rebalance(target: tuple[str, ...], **options: Any) -> None:
    """Top up rare classes and export the dataset."""
    per_class = dict(pair.rpartition("=")[::2] for pair in target)
    targets = take(options, "count", "only", "undersample") | {"per_class": per_class}
    click.echo(
        "\n".join([*call("rebalance", targets=targets, **options), f"Wrote {options['out']}"])
    )


@main.command()
def demo() -> None:
    """Unpack the simulated coating demo, with its run and results."""
    call("install_demo")
    click.echo("The dataset, run and classifier 'simulated-coating' are ready.")


@main.command()
@out("A new folder.")
@click.option("--per-class", type=int, help="[default: the coating paper's counts]")
@click.option("--seed", type=int, help="0 gives the demo's own photos. [default: 1]")
def simulate(**options: Any) -> None:
    """Render fresh simulated coating photos."""
    call("simulate_photos", **options)


@main.command("fetch-xsdd")
@click.option("--name", help="[default: x-sdd]")
def fetch_xsdd(**options: Any) -> None:
    """Download and import the real X-SDD steel defects."""
    describe(call("fetch_xsdd", **options))


@main.command("fetch-weights")
@click.option("--name", "names", multiple=True, help="Only this network; repeatable.")
@click.option("--to", type=PATH, help="Also copy them to a folder, for DEFECT_LAB_WEIGHTS.")
def fetch_weights(**options: Any) -> None:
    """Download pretrained weights for later use offline."""
    call("fetch_weights", **options)
    click.echo("The weights are on this machine.")
