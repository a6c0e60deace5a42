"""The shell command that repeats a job."""

import shlex
from pathlib import Path
from typing import Any

from lab.jobs.queue import INPUT, OUTPUT, JobRecord

# Workflow: its command, and the arguments that the command takes by position.
COMMANDS = {
    "import_dataset": ("import", ["source"]),
    "add_photos": ("add", ["source", "dataset"]),
    "train": ("train", ["dataset"]),
    "sample": ("sample", ["run"]),
    "measure_quality": ("quality", ["run"]),
    "rebalance": ("rebalance", ["dataset"]),
    "compare": ("compare", ["dataset"]),
    "map_comparison": ("map", ["comparison", "augmenter"]),
    "run_experiment": ("experiment", ["experiment", "dataset"]),
    "fit": ("fit", ["dataset"]),
    "save_cell": ("save-cell", ["comparison", "augmenter", "classifier"]),
    "export_classifier": ("export-classifier", ["classifier"]),
    "export_decoder": ("export-decoder", ["run"]),
    "predict": ("predict", ["classifier", "source"]),
    "keep_calls": ("predict", ["classifier", "source"]),
    "fetch_weights": ("fetch-weights", []),
    "fetch_xsdd": ("fetch-xsdd", []),
}
OPPOSITES = {"mirror": "--no-mirror", "raw": "--finished", "synthesis": "--no-synthesis"}
REPEATED = {"runs": "run", "only": "only", "names": "name", "classes": "class"}


def command_line(record: JobRecord) -> str:
    command, positional = COMMANDS[record.workflow]
    options = dict(record.arguments)
    words = ["defect-lab", command, *(options.pop(key) for key in positional)]
    for key, value in options.items():
        words += _option(key, value)
    texts = [str(word).replace(INPUT, "PHOTOS").replace(OUTPUT, "OUTPUT") for word in words]
    return shlex.join(record.names.get(word, word) for word in texts)


def _option(key: str, value: Any) -> list[Any]:
    flag = f"--{key.replace('_', '-')}"
    if key in ("limits", "uploaded") or value is None:
        return []
    if key == "title":  # The page keeps the calls; the command writes them.
        return ["--out", "predictions.csv"]
    if key == "labels":  # A staged upload, whose path means nothing to the user.
        return [flag, Path(value).name]
    if key == "geometric":
        off = [operation.replace("_", "-") for operation, on in value.items() if not on]
        return ["--without", ",".join(off)] if off else []
    if key == "per_class" and isinstance(value, dict):
        return [word for name, count in value.items() for word in ("--target", f"{name}={count}")]
    if key in REPEATED:
        return [word for item in value for word in (f"--{REPEATED[key]}", item)]
    if isinstance(value, dict):
        return [word for item in value.items() for word in _option(*item)]
    if isinstance(value, bool):
        if value:
            return [] if key in ("mirror", "synthesis") else [flag]
        return [OPPOSITES[key]] if key in OPPOSITES else []
    return [flag, ",".join(value) if isinstance(value, list) else value]
