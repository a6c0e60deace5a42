"""The shell command that repeats a job, read off the commands' own declarations."""

import shlex
from pathlib import Path
from typing import Any

import click

from lab.cli import main
from lab.jobs.queue import INPUT, OUTPUT, JobRecord

# Workflows whose command has another name.
RENAMED = {
    "import_dataset": "import",
    "add_photos": "add",
    "measure_quality": "quality",
    "map_comparison": "map",
    "run_experiment": "experiment",
    "keep_calls": "predict",
}


def command_line(record: JobRecord) -> str:
    name = RENAMED.get(record.workflow, record.workflow.replace("_", "-"))
    values, words = _as_on_the_command_line(record), ["defect-lab", name]
    for parameter in main.commands[name].params:
        if (value := values.get(parameter.name or "")) is not None:
            words += _words(parameter, value)
    texts = [str(word).replace(INPUT, "PHOTOS").replace(OUTPUT, "OUTPUT") for word in words]
    return shlex.join(record.names.get(word, word) for word in texts)


def _as_on_the_command_line(record: JobRecord) -> dict[str, Any]:
    """A workflow takes some options together, as one object."""
    values = dict(record.arguments)
    values |= values.pop("generator", {})
    if targets := values.pop("targets", None):
        values |= targets | {"target": [f"{c}={n}" for c, n in targets["per_class"].items()]}
    if operations := values.get("geometric"):
        values["geometric"] = [op.replace("_", "-") for op, on in operations.items() if not on]
    if labels := values.get("labels"):  # A staged upload, whose path means nothing to the user.
        values["labels"] = Path(labels).name
    if record.workflow == "keep_calls":  # The page keeps the calls; the command writes them.
        values["out"] = "predictions.csv"
    return values


def _words(parameter: click.Parameter, value: Any) -> list[Any]:
    if not isinstance(parameter, click.Option):
        return [value]
    [flag] = parameter.opts
    if parameter.is_flag:
        return [flag] if value else parameter.secondary_opts
    if parameter.multiple:
        return [word for item in value for word in (flag, item)]
    if isinstance(value, list):
        return [flag, ",".join(value)] if value else []
    return [flag, value]
