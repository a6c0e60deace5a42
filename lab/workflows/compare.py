"""Compare augmenters × classifiers on real held-out photos."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from filelock import FileLock
from joblib import Parallel, delayed, parallel_config
from pydantic import PositiveInt

from lab import progress
from lab.data.dataset import open_dataset
from lab.errors import LabError, StoppedError
from lab.evaluation.cells import Cell, shared_cell_file
from lab.evaluation.comparison import Comparison
from lab.evaluation.schema import CompareSettings
from lab.extras import require
from lab.outputs import prepare_report_folder
from lab.spreadsheet import table_bytes
from lab.storage import fingerprint, write_bytes
from lab.wording import duration
from lab.workflows.base import workflow
from lab.workflows.compare_cells import fill_cells, train_generator
from lab.workflows.compare_plan import (
    circumstances,
    estimate_seconds,
    models_in,
    plan,
    resolve,
    run_identity,
)
from lab.workflows.maps import map_comparison
from lab.workspace import DEFAULT, Workspace


@workflow
def compare(
    dataset: str,
    *,
    out: Path | None = None,
    jobs: PositiveInt = 1,
    scheduler: str | None = None,
    maps: bool = True,
    workspace: Workspace = DEFAULT,
    **settings: object,
) -> Comparison:
    """`settings` are those of CompareSettings. Finished cells are reused, so asking again resumes.

    `jobs` is the number of local processes; `scheduler` is a Dask address to use instead.
    """
    data = open_dataset(dataset, workspace)
    asked, runs = resolve(data, CompareSettings.model_validate(settings), workspace)
    identity = fingerprint(
        [circumstances(data), asked.model_dump_json(), *map(run_identity, runs.values())]
    )
    name = f"{data.name[:60]}-{identity[:8]}"
    if out:
        prepare_report_folder(out)
    if not workspace.get("comparison", name):
        record = plan(data, asked, runs)
        with workspace.creating("comparison", name, data.id) as new:
            record.write(new / "comparison.json")
    item = workspace.open("comparison", name)
    if not workspace.owns(item):  # The host has published this very comparison.
        return _written(Comparison(item.folder), out)
    folder = item.folder
    progress.report(
        0,
        f"About {duration(estimate_seconds(data, asked, runs))}, if nothing is cached",
    )
    with FileLock(folder / ".lock"):
        _borrow_cells(Comparison(folder), workspace)
        _run_grid(
            Comparison(folder),
            workspace.model_copy(update={"root": workspace.home}),
            jobs,
            scheduler,
        )
        comparison = Comparison(folder)
        if not comparison.probabilities:
            raise LabError(next(iter(comparison.failures.values())))
        for augmenter in asked.augmenters if maps else ():
            try:
                with progress.within(1, f"Map of {augmenter}"):
                    map_comparison(item.id, augmenter, workspace=workspace)
            except StoppedError:
                raise
            except LabError:  # The scores stand without it; the page offers to try again.
                continue
    return _written(comparison, out)


def _written(comparison: Comparison, out: Path | None) -> Comparison:
    if out:
        for name, make in DOWNLOADS.items():
            write_bytes(out / name, make(comparison))
    return comparison


def _report(comparison: Comparison) -> bytes:
    from lab.charts.report import comparison_report  # Workers and training need no Plotly.

    return comparison_report(comparison).encode()


DOWNLOADS: dict[str, Callable[[Comparison], bytes]] = {
    "results.csv": lambda comparison: table_bytes(comparison.results),
    "per_class.csv": lambda comparison: table_bytes(comparison.by_class),
    "report.html": _report,
}


def _borrow_cells(comparison: Comparison, workspace: Workspace) -> None:
    """Another comparison may have trained the very same cell."""
    for trial in comparison.record.trials:
        if not comparison.is_done(trial) and (
            cell := Cell.cached(shared_cell_file(workspace.home, trial.key))
        ):
            cell.write(comparison.cell_file(trial))


def _run_grid(
    comparison: Comparison, workspace: Workspace, jobs: int, scheduler: str | None
) -> None:
    folder, trials = comparison.folder, comparison.record.trials
    if not (pending := [trial for trial in trials if not comparison.is_done(trial)]):
        return
    batches = [
        list(same) for _, same in groupby(pending, lambda s: (s.augmenter, s.fold, s.repeat))
    ]
    generators = dict.fromkeys(
        (model, s.fold) for s in pending for model in models_in((s.augmenter,))
    )
    with _backend(jobs, scheduler):
        for text, tasks in {
            "Training generators": [
                delayed(train_generator)(folder, workspace, *key, 0) for key in generators
            ],
            "Comparing": [
                delayed(fill_cells)(folder, workspace, b, n / len(batches))
                for n, b in enumerate(batches)
            ],
        }.items():
            for _ in progress.track(
                Parallel(return_as="generator", batch_size=1)(tasks), len(tasks), text
            ):
                pass


@contextmanager
def _backend(jobs: int, scheduler: str | None) -> Iterator[None]:
    if not scheduler:
        with parallel_config(n_jobs=jobs):
            yield
        return
    require("cluster", "A Dask cluster")
    from distributed import Client

    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise LabError(f"No Dask scheduler answers at {scheduler}.") from error
    with client:
        # Training seeds torch's one random stream, which threads would share.
        if any(threads > 1 for threads in client.nthreads().values()):
            raise LabError("Start each Dask worker with --nthreads 1, so that seeds hold.")
        with parallel_config(backend="dask", n_jobs=-1):
            yield
