"""What the commands share: common options, the progress bar, and errors as one line."""

import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import lab

PATH = click.Path(path_type=Path)
Decorator = Callable[[Any], Any]


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            from lab.errors import EXPECTED, explain

            if isinstance(error, EXPECTED) and not isinstance(error, BrokenPipeError):
                raise click.ClickException(explain(error)) from None
            raise


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="defect-lab")
def main() -> None:
    """Rebalance surface-defect photos with generators, and measure whether it helped.

    DEFECT_LAB_HOME moves the workspace.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack the script of a class name.
        sys.stdout.reconfigure(errors="backslashreplace")


def call(workflow: str, *args: Any, **options: Any) -> Any:
    """Run a workflow under a progress bar. An option that was not given keeps its default."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    from lab import progress

    columns = (
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    console = Console(stderr=True)
    hidden = not console.is_terminal or os.environ.get("RANK", "0") != "0"
    with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task("Starting", total=1)
        with progress.listening(
            lambda fraction, text: bar.update(task, completed=fraction, description=text)
        ):
            return getattr(lab, workflow)(*args, **given(options))


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value != ()}


def take(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return given({name: options.pop(name) for name in names})


def names(_: click.Context, __: click.Parameter, text: str | None) -> tuple[str, ...] | None:
    return None if text is None else tuple(filter(None, (name.strip() for name in text.split(","))))


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _switched_off(
    context: click.Context, option: click.Parameter, text: str | None
) -> dict[str, bool] | None:
    return {name.replace("-", "_"): False for name in names(context, option, text) or ()} or None


def out(what: str) -> Decorator:
    return click.option("--out", type=PATH, required=True, help=what)


seed = click.option("--seed", type=int, help="The same seed gives the same result. [default: 0]")
encoding = click.option(
    "--encoding", help="Of label files and zip names that are not Unicode, such as gbk or cp1251."
)
budget = together(
    click.option("--minutes", type=float, help="The time budget of each model."),
    click.option("--steps", type=int, help="Or its budget in steps."),
)
without = click.option(
    "--without",
    "geometric",
    callback=_switched_off,
    help="Geometric operations to leave out, from horizontal-flip, vertical-flip, rotation, zoom, "
    "crop, brightness, colour-jitter, noise and blur.",
)
generator_shape = together(
    click.option(
        "--size", type=int, help="Pixels a side: a multiple of 16 from 32 to 256. [default: 128]"
    ),
    click.option(
        "--preset", type=click.Choice(["default", "paper"]), help="`paper` has the printed sizes."
    ),
)
