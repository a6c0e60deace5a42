"""The simulated coating demo: a dataset rendered here, with a run and results that ship."""

import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np
from filelock import FileLock

from lab import progress
from lab.bundled import BUNDLED
from lab.data.coating import DEFECTS, render, render_mask
from lab.data.encode import encode
from lab.data.record import DatasetRecord
from lab.storage import new_folder
from lab.threads import map_in_threads
from lab.workflows.base import Seed, workflow
from lab.workspace import DEFAULT, Workspace

DEMO = "simulated-coating"  # the name of its dataset, run and classifier
SHIPPED = BUNDLED / "checkpoints" / "demo"


@workflow
def install_demo(*, workspace: Workspace = DEFAULT) -> None:
    """Unpack the demo beside the workspace, where everyone can read it. It needs no network."""
    workspace.demo.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(workspace.demo.parent / ".demo.lock"):
        if workspace.demo.exists():
            return
        with new_folder(workspace.demo) as folder:
            shutil.copytree(SHIPPED, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
            dataset = folder / "datasets" / DEMO
            record = DatasetRecord.read(dataset / "dataset.json")
            rows = record.marks.frame().join(record.photos.frame(), on="photo")
            # Under their recorded names, though another processor may round a pixel otherwise.
            for kind, column, draw in (
                ("photos", "original", render),
                ("masks", "mask", render_mask),
            ):
                (dataset / kind).mkdir()
                named = rows[rows[column] != ""]
                files = zip(named[column], map(PurePosixPath, named.source), strict=True)
                _write({dataset / kind / file: name for file, name in files}, 0, draw)


@workflow
def simulate_photos(out: Path, *, per_class: int | None = None, seed: Seed = 1) -> None:
    """Write `out/<class>/*.png`, by default at the paper's counts. Seed 0 is the demo's."""
    with new_folder(out) as folder:
        for defect in DEFECTS:
            (folder / defect).mkdir()
        names = [
            PurePosixPath(defect, f"simulated_{number}.png")
            for defect, (_, count) in DEFECTS.items()
            for number in range(per_class or count)
        ]
        _write({folder / name: name for name in names}, seed, render)


def simulated_as(name: PurePosixPath) -> tuple[str, int]:
    """A simulated photo's class and number."""
    return name.parent.name, int(name.stem.split("_")[1])


def _write(files: dict[Path, PurePosixPath], batch: int, draw: Callable[..., np.ndarray]) -> None:
    def write(file: Path) -> None:
        file.write_bytes(encode(draw(*simulated_as(files[file]), batch)))

    for _ in progress.track(map_in_threads(write, files), len(files), "Rendering simulated photos"):
        pass


@cache
def demo_samples() -> dict[str, np.ndarray]:
    """One generated image a class, straight from the shipped generator."""
    from lab.generators.runs import Run
    from lab.workflows.studio import Studio

    studio = Studio(Run(SHIPPED / "runs" / DEMO), DEFAULT)
    return {name: studio.grid(label, 0)[0] for label, name in enumerate(studio.run.record.classes)}
