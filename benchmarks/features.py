"""Every feature through Python, the command and a page's job, in seconds, each from a cold cache.

python benchmarks/features.py [COUNT ...] [--only command]   # default: 1000 10000
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from measuring import timed, write_many

import lab
from lab.cli.replay import command_line
from lab.jobs.queue import JobRecord, submit


def features(source, out):
    """Workflow and arguments, in an order in which each has what it needs."""
    return {
        "import_dataset": {"source": str(source), "name": "set"},
        "train": {"dataset": "set", "run": "run", "steps": 30},
        "sample": {"run": "run", "per_class": 10, "out": f"{out}/samples"},
        "rebalance": {"dataset": "set", "method": "geometric", "out": f"{out}/balanced"},
        "compare": {
            "dataset": "set",
            "augmenters": ["none", "smote"],
            "classifiers": ["svm"],
            "out": f"{out}/compared",
        },
        "fit": {"dataset": "set", "name": "sorter"},
        "predict": {"classifier": "sorter", "source": f"{out}/samples", "out": f"{out}/called.csv"},
    }


def by_python(workspace, workflow, arguments):
    getattr(lab, workflow)(**arguments, workspace=workspace)


def by_command(workspace, workflow, arguments):
    record = JobRecord(
        title="", workflow=workflow, arguments=arguments, workspace=workspace, pid=0, born=0
    )
    words = [sys.executable, "-m", "lab.cli", *shlex.split(command_line(record))[1:]]
    subprocess.run(
        words,
        env=os.environ | {"DEFECT_LAB_HOME": str(workspace.home)},
        stdout=subprocess.DEVNULL,
        check=True,
    )


def by_page(workspace, workflow, arguments):
    """What a page's button does. benchmarks/pages.py times the browser's share."""
    if workflow == "predict":
        workflow, arguments = "keep_calls", arguments | {"title": "batch"}
        del arguments["out"]
    job = submit(workspace, "", workflow, arguments)
    while job.is_active:
        time.sleep(0.1)
    assert job.status.state == "finished", job.status.text


INTERFACES = {"command": by_command, "page": by_page, "Python": by_python}
parser = argparse.ArgumentParser()
parser.add_argument("counts", type=int, nargs="*", default=[1000, 10000])
parser.add_argument("--only", choices=INTERFACES, nargs=1, default=INTERFACES)
options = parser.parse_args()
for count in options.counts:
    with tempfile.TemporaryDirectory() as scratch:
        source, table = write_many(Path(scratch, "photos"), count), {}
        for name in options.only:
            workspace = lab.Workspace(root=Path(scratch, name))
            for workflow, arguments in features(source, workspace.home).items():
                with timed(table.setdefault(name, {}), workflow):
                    INTERFACES[name](workspace, workflow, arguments)
        print(f"{count:,} photos\n{pd.DataFrame(table).round(1)}", flush=True)
