"""Top up the training part of a dataset and export all of it as class folders."""

from pathlib import Path, PurePosixPath

from lab import progress
from lab.augmenters.base import Augmenter
from lab.augmenters.build import build_augmenter
from lab.augmenters.methods import parse_method
from lab.augmenters.settings import Targets
from lab.data.dataset import Dataset, open_dataset
from lab.data.decode import encode
from lab.data.photos import REAL, Photo, PhotoSet
from lab.data.variation_settings import Geometric
from lab.generators.runs import open_run
from lab.spreadsheet import csv_bytes
from lab.storage import new_folder
from lab.threads import map_in_threads
from lab.workflows.base import Seed, workflow
from lab.workspace import DEFAULT, Workspace, folder_names

ALL_TO_LARGEST, ALL_OPERATIONS = Targets(), Geometric()
MANIFEST_COLUMNS = ("path", "label", "split", "origin", "source", "group")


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
    """Write `out/{train,val,test}/<class>/` and `out/manifest.csv`. Returns notes on fallbacks."""
    data = open_dataset(dataset, workspace)
    augmenter = augmenter_for(data, method, run, geometric, workspace, data.part("train"))
    with new_folder(out) as folder:
        balanced = augmenter.balance(targets, seed)
        parts = {"train": balanced.photos, "val": data.part("val"), "test": data.part("test")}
        folders = folder_names(data.classes)
        for split in (split for split, photos in parts.items() if len(photos)):
            for name in folders:  # Empty ones too, so that a class has one index in every part.
                (folder / split / name).mkdir(parents=True)

        def write(item: tuple[int, tuple[str, Photo]]) -> dict[str, object]:
            number, (split, photo) = item
            suffix = photo.file.suffix if photo.file else ".png"
            real = photo.origin == REAL
            tail = (
                folder_names([PurePosixPath(photo.source).stem])[0][:40]
                if real
                else f"synthetic_{photo.origin}"
            )
            path = f"{split}/{folders[photo.label]}/{number:06d}_{tail}{suffix}"
            (folder / path).write_bytes(
                photo.file.read_bytes() if photo.file else encode(photo.load())
            )
            values = (
                path,
                data.classes[photo.label],
                split,
                photo.origin,
                photo.source * real,
                photo.group if real else "",
            )
            return dict(zip(MANIFEST_COLUMNS, values, strict=True))

        items = [(split, photo) for split, photos in parts.items() for photo in photos.photos]
        rows = list(progress.track(map_in_threads(write, enumerate(items)), len(items), "Writing"))
        (folder / "manifest.csv").write_bytes(csv_bytes(rows, MANIFEST_COLUMNS))
    return list(balanced.notes)
