"""Commands for generators."""

from typing import Any

import click

from lab.cli.base import PATH, budget, call, generator_shape, main, out, seed, without


@main.command()
@click.argument("dataset")
@click.option("--run", required=True, help="A name for this training.")
@click.option("--model", help="`defect-lab list` names them. [default: fast]")
@generator_shape
@budget
@seed
@click.option(
    "--resume", is_flag=True, help="Go on from the last checkpoint; a budget replaces the total."
)
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda", "mps"]))
@click.option("--width", type=int, help="Channels at the finest stage.")
@click.option("--batch-size", type=int)
@click.option(
    "--mirror/--no-mirror", default=None, help="Learn from mirror images too. [default: yes]"
)
@click.option(
    "--critic-steps", type=int, help="Critic steps a generator step, in the paper's models."
)
@click.option("--reconstruction-weight", type=float, help="The paper's beta.")
@click.option("--adversarial-weight", type=float, help="The paper's psi.")
@click.option("--penalty-weight", type=float, help="The paper's gamma.")
@click.option("--class-weight", type=float, help="The paper's lambda.")
@click.option(
    "--labelled-encoder", is_flag=True, default=None, help="Show DCCVAE's encoder the label."
)
@click.option(
    "--textured/--no-textured",
    default=None,
    help="The lab's decoder and critic in the paper's GAN. [default: yes, but for --preset paper]",
)
def train(**options: Any) -> None:
    """Train a generator, for 5 minutes unless told otherwise."""
    run = call("train", **options)
    click.echo(
        f"{run.name}: {run.record.steps:,} steps in {run.record.seconds:.0f} s on "
        f"{run.record.device}"
    )
    from lab.device import unused_gpu_note

    if not options["device"] and (note := unused_gpu_note()):
        click.echo(note)


@main.command()
@click.argument("run")
@click.option("--per-class", type=int, required=True)
@out("A new folder, with one inside for each class.")
@click.option(
    "--class", "classes", multiple=True, metavar="NAME", help="Only this class; repeatable."
)
@click.option("--size", type=int, help="Pixels a side, up to 2048. [default: the run's]")
@click.option("--raw", is_flag=True, help="The decoder's own pixels, with no real patches.")
@without
@seed
@click.option(
    "--ensemble", is_flag=True, help="Draw each class from its best snapshots on validation photos."
)
def sample(**options: Any) -> None:
    """Write generated images."""
    click.echo("\n".join([*call("sample", **options), f"Wrote {options['out']}"]))


@main.command()
@click.argument("run")
def quality(run: str) -> None:
    """Measure a run's samples against held-out photos."""
    import pandas as pd

    click.echo(
        pd.DataFrame(call("measure_quality", run).classes, dtype=float).T.round(2).to_string()
    )


@main.command("export-run")
@click.argument("run")
@out("A .safetensors file.")
def export_run(**options: Any) -> None:
    """Save a run as one file for another lab."""
    call("export_run", **options)


@main.command("import-run")
@click.argument("file", type=PATH)
@click.option("--run", required=True, help="Its name here.")
def import_run(**options: Any) -> None:
    """Take in a run that another lab exported."""
    call("import_run", **options)


@main.command("export-decoder")
@click.argument("run")
@out("An .onnx file.")
def export_decoder(**options: Any) -> None:
    """Save a run's prior and decoder as ONNX."""
    call("export_decoder", **options)
