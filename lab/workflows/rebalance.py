"""Top up the training part of a dataset and export all of it as class folders."""

from pathlib import Path, PurePosixPath

from lab import progress
from lab.augmenters.base import Augmenter
from lab.augmenters.build import build_augmenter
from lab.augmenters.methods import parse_method
from lab.augmenters.settings import Targets
from lab.data.dataset import Dataset, open_dataset
from lab.data.encode import JPEG_START
from lab.data.photos import REAL, Photo, PhotoSet
from lab.data.variation_settings import Geometric
from lab.generators.runs import open_run
from lab.spreadsheet import csv_bytes
from lab.storage import new_folder
from lab.threads import map_in_threads
from lab.wording import counted
from lab.workflows.base import Seed, workflow
from lab.workspace import DEFAULT, Workspace, folder_names

ALL_TO_LARGEST, ALL_OPERATIONS = Targets(), Geometric()
PIXELS_AT_ONCE = 26_000_000  # Varying a photo takes about 60 bytes a pixel.
MANIFEST_COLUMNS = ("path", "label", "split", "origin", "source", "group", "parents", "flaw")


def augmenter_for(
    dataset: Dataset,
    method: str,
    run: str | None,
    geometric: Geometric,
    workspace: Workspace,
    training: PhotoSet,
) -> Augmenter:
    generator = open_run(run, workspace) if run and parse_method(method).model else None
    if generator:
        generator.check_fits(dataset)
    return build_augmenter(method, training, geometric, generator)


@workflow
def rebalance(
    dataset: str,
    method: str,
    out: Path,
    *,
    run: str | None = None,
    targets: Targets = ALL_TO_LARGEST,
    geometric: Geometric = ALL_OPERATIONS,
    seed: Seed = 0,
    workspace: Workspace = DEFAULT,
) -> list[str]:
    """Write `out/{train,val,test}/<class>/` and `out/manifest.csv`. Returns counts and notes."""
    data = open_dataset(dataset, workspace)
    augmenter = augmenter_for(data, method, run, geometric, workspace, data.training)
    with new_folder(out) as folder:
        balanced = augmenter.balance(targets, seed)
        parts = {"train": balanced.photos, "val": data.part("val"), "test": data.part("test")}
        rows = _write_folders(data, parts, folder)
        (folder / "manifest.csv").write_bytes(csv_bytes(rows, MANIFEST_COLUMNS))
    real = sum(row["origin"] == REAL for row in rows)
    written = f"Exported {counted(real, 'real photo')} and {len(rows) - real:,} synthetic."
    return [written, *balanced.notes, *data.untrained_notes()]


def _write_folders(data: Dataset, parts: dict[str, PhotoSet], out: Path) -> list[dict[str, object]]:
    folders = dict(zip(data.classes, folder_names(data.classes), strict=True))
    for split in (split for split, photos in parts.items() if len(photos)):
        for (
            name
        ) in folders.values():  # Empty ones too, so that a class has one index in every part.
            (out / split / name).mkdir(parents=True)

    def write(item: tuple[int, tuple[str, str, Photo]]) -> dict[str, object]:
        number, (split, label, photo) = item
        content = photo.exported()
        row: dict[str, object] = {"label": label, "split": split, "origin": photo.origin}
        stem = f"synthetic_{photo.origin}"
        if photo.stored and photo.origin == REAL:
            stem = folder_names([PurePosixPath(photo.stored.source).stem])[0][:40]
            row |= {"source": photo.stored.source, "group": photo.group}
        else:
            sources = [parent.stored.source for parent in photo.parents or [photo] if parent.stored]
            row |= {"parents": "|".join(sources), "flaw": photo.flaw}
        suffix = ".jpg" if content.startswith(JPEG_START) else ".png"
        path = f"{split}/{folders[label]}/{number:06d}_{stem}{suffix}"
        (out / path).write_bytes(content)
        return row | {"path": path}

    items = [
        (split, photos.classes[photo.label], photo)
        for split, photos in parts.items()
        for photo in photos.photos
    ]
    workers = max(1, PIXELS_AT_ONCE // int((data.table.width * data.table.height).max()))
    written = map_in_threads(write, enumerate(items), workers)
    return list(progress.track(written, len(items), "Writing"))
