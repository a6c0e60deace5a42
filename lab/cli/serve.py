"""The commands that open the lab and test the machine."""

import click

from lab.bundled import BUNDLED
from lab.cli.base import call, main


@main.command(context_settings={"ignore_unknown_options": True})
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 8501, or the next free one]")
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@click.argument("streamlit_options", nargs=-1, type=click.UNPROCESSED)
def app(port: int | None, no_browser: bool, streamlit_options: tuple[str, ...]) -> None:
    """Open the lab in the browser. Other options go to `streamlit run`."""
    import runpy
    import sys

    options = [f"--server.port={port}"] if port else []
    if no_browser:
        options.append("--server.headless=true")
    sys.argv = ["streamlit", "run", str(BUNDLED / "app.py"), *options, *streamlit_options]
    runpy.run_module("streamlit", run_name="__main__")


@main.command()
def doctor() -> None:
    """Test this machine's device, and say what speed to expect."""
    click.echo(diagnosis := call("doctor"))
    if not diagnosis.is_sound:
        raise SystemExit(1)
