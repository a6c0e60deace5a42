"""t-SNE and UMAP of a comparison's real and synthetic training photos."""

from typing import Literal

import numpy as np

from lab.augmenters.methods import parse_method
from lab.data.encode import encode
from lab.data.montage import wrapped
from lab.data.photos import PhotoSet
from lab.errors import LabError
from lab.evaluation.comparison import Comparison
from lab.evaluation.projection import Projector, project
from lab.evaluation.schema import Projection
from lab.generators import GENERATORS
from lab.generators.sampling.sampler import load_sampler
from lab.storage import write_bytes
from lab.workflows.base import workflow
from lab.workflows.compare_cells import CellRunner
from lab.workflows.compare_plan import models_in
from lab.workspace import DEFAULT, Workspace

POINTS = 700
THUMBNAIL_SIDE, SHEET_COLUMNS = 62, 32  # With its gap, a thumbnail fills whole JPEG blocks.
MapFeatures = Literal["frozen", "encoder"]


@workflow
def map_comparison(
    comparison: str,
    augmenter: str,
    *,
    projector: Projector = "t-SNE",
    features: MapFeatures = "frozen",
    workspace: Workspace = DEFAULT,
) -> Projection:
    """The balanced set in small, at its true proportions. `none` shows it before balancing."""
    folder = workspace.writable("comparison", comparison).folder
    opened, choice = Comparison(folder), (parse_method(augmenter).name, projector, features)
    if drawn := opened.projection(*choice):
        return drawn
    file = opened.projection_file(*choice)
    runner = CellRunner(folder, workspace)
    training = runner.folds[0][0]
    a_class = min(training.counts.max(), max(10, POINTS // len(training.classes)))
    shown = np.maximum(
        training.counts * a_class // training.counts.max(), np.minimum(training.counts, 5)
    )
    real = training.at_most(shown)
    made = runner.augmenter(augmenter, 0).top_up(a_class - real.counts, runner.settings.seed)
    photos = real.holding([*real.photos, *made])
    values = (
        photos.features(runner.settings.features)
        if features == "frozen"
        else _encoded(runner, augmenter, photos)
    )
    x, y = project(values, projector).round(3).T.tolist()
    projection = Projection(
        x=x, y=y, labels=photos.labels.tolist(), origins=[p.origin for p in photos.photos]
    )
    write_bytes(
        file.with_suffix(".jpg"),
        encode(wrapped(photos.pixels(THUMBNAIL_SIDE), SHEET_COLUMNS), lossless=False, quality=60),
    )
    projection.write(file)
    return projection


def _encoded(runner: CellRunner, augmenter: str, photos: PhotoSet) -> np.ndarray:
    """By the augmenter's own encoder, or else by the last one in the comparison."""
    models = models_in((augmenter, *reversed(runner.settings.augmenters)))
    model = next((name for name in models if GENERATORS[name].has_encoder), None)
    if model is None:
        raise LabError("No generator in this comparison has an encoder. Use frozen features.")
    run = runner.generator(model, 0)
    labels = [run.record.classes.index(photos.classes[label]) for label in photos.labels]
    return load_sampler(run).encode(photos.pixels(run.record.settings.size), labels).cpu().numpy()
