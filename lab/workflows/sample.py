"""Draw images from a trained run."""

from functools import partial
from pathlib import Path
from typing import Annotated

from PIL.PngImagePlugin import PngInfo
from pydantic import Field

from lab import progress
from lab.augmenters.settings import Count
from lab.data.encode import encode
from lab.data.variation_settings import Geometric
from lab.errors import LabError
from lab.generators.runs import Run, open_run
from lab.generators.sampling.finisher import sample_source
from lab.generators.sampling.sampler import load_sampler
from lab.generators.sampling.screen import Sample
from lab.storage import new_folder
from lab.threads import map_in_threads
from lab.wording import counted
from lab.workflows.base import Seed, workflow
from lab.workflows.quality import best_snapshots
from lab.workflows.run_photos import dataset_of, training_photos
from lab.workspace import DEFAULT, Workspace, folder_names

MAX_SIZE, ALL_OPERATIONS = 2048, Geometric()


def tagged_png(made: Sample, run: Run, label: int, seed: int, size: int | None = None) -> bytes:
    tags = {"Software": "Defect Lab (synthetic image)", "Model": run.record.settings.model}
    tags |= {"Class": run.record.classes[label], "Seed": str(seed), "Flaw": made.flaw}
    tags["Parents"] = "|".join(photo.stored.source for photo in made.parents if photo.stored)
    info, side = PngInfo(), size or run.record.settings.size
    for key, value in tags.items():
        if value:
            info.add_text(key, value)
    return encode(made.image((side, side)), pnginfo=info)


@workflow
def sample(
    run: str,
    per_class: Count,
    out: Path,
    *,
    classes: tuple[str, ...] = (),
    size: Annotated[int, Field(ge=16, le=MAX_SIZE)] | None = None,
    raw: bool = False,
    geometric: Geometric = ALL_OPERATIONS,
    seed: Seed = 0,
    ensemble: bool = False,
    workspace: Workspace = DEFAULT,
) -> list[str]:
    """Write `out/<class>/*.png`, for all classes or for `classes`. Returns counts and notes.

    `raw` gives the decoder's own pixels.
    With `ensemble`, each class is drawn from the snapshots that do best on validation photos.
    """
    source = open_run(run, workspace)
    known = source.record.classes
    if unknown := set(classes) - set(known):
        raise LabError(
            f"'{source.name}' has no class '{min(unknown)}'. Choose from: {', '.join(known)}."
        )
    labels = [label for label, name in enumerate(known) if not classes or name in classes]
    photos = training_photos(source, dataset_of(source, workspace))
    maker = sample_source(source, photos, not raw, geometric)
    samplers = (
        best_snapshots(source, workspace) if ensemble else [[load_sampler(source)]] * len(known)
    )
    with new_folder(out) as folder:
        for done, label in enumerate(labels):
            (place := folder / folder_names(known)[label]).mkdir()
            made = maker.images(samplers[label], label, per_class, seed)
            encoded = partial(tagged_png, run=source, label=label, seed=seed, size=size)
            for number, content in enumerate(map_in_threads(encoded, made)):
                (place / f"{number:05d}.png").write_bytes(content)
                progress.report((done + number / per_class) / len(labels), "Sampling")
    return [f"Drew {counted(per_class * len(labels), 'image')}.", *maker.notes()]
