"""Top up the training part of a dataset and export all of it with its labels or marks."""

import io
from pathlib import Path, PurePosixPath

from PIL import Image

from lab import progress
from lab.augmenters import AUGMENTERS
from lab.augmenters.base import Augmenter
from lab.augmenters.build import build_augmenter
from lab.augmenters.methods import parse_method
from lab.augmenters.settings import Targets
from lab.data.dataset import Dataset, open_dataset
from lab.data.encode import JPEG_START
from lab.data.photos import REAL, Photo, PhotoSet
from lab.data.split import PARTS
from lab.data.variation_settings import Geometric
from lab.data.writers import WRITERS, Format, Writer
from lab.errors import LabError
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
    needs_run = bool(parse_method(method).model) or AUGMENTERS[method].takes_run
    generator = open_run(run, workspace) if run and needs_run else None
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
    format: Format = "folders",
    targets: Targets = ALL_TO_LARGEST,
    geometric: Geometric = ALL_OPERATIONS,
    seed: Seed = 0,
    workspace: Workspace = DEFAULT,
) -> list[str]:
    """Write the train, val and test parts and `manifest.csv`. Returns counts and notes.

    `folders` has a folder for each class. The other formats hold whole photos with their marks.
    """
    data, kind = open_dataset(dataset, workspace), WRITERS[format]
    if kind.has_marks:
        training, parts, notes = _marked_parts(data, method, format)
    else:
        training, notes = data.training, data.untrained_notes()
        parts = {"train": training, "val": data.part("val"), "test": data.part("test")}
    augmenter = augmenter_for(data, method, run, geometric, workspace, training)
    with new_folder(out) as folder:
        balanced = augmenter.balance(targets, seed, parts["train"])
        parts["train"] = balanced.photos
        splits = [split for split, photos in parts.items() if len(photos)]
        writer = kind(folder, data.classes, data.good, splits)
        rows = _write(data, parts, writer)
        writer.finish()
        columns = (*MANIFEST_COLUMNS, "marks") if kind.has_marks else MANIFEST_COLUMNS
        (folder / "manifest.csv").write_bytes(csv_bytes(rows, columns))
    real = sum(row["origin"] == REAL for row in rows)
    written = f"Exported {counted(real, 'real photo')} and {len(rows) - real:,} synthetic."
    return [written, *balanced.notes, *notes, *writer.notes]


def marking_methods() -> list[str]:
    return [name for name in AUGMENTERS.names() if AUGMENTERS[name].keeps_marks]


def _marked_parts(
    data: Dataset, method: str, format: str
) -> tuple[PhotoSet, dict[str, PhotoSet], list[str]]:
    """What the augmenter learns from, the real photos to write, and notes.

    A defect with no mark would teach a detector that it is background, so its photo stays out.
    """
    if parse_method(method).name not in marking_methods():
        raise LabError(
            f"The method '{method}' cannot say where its defects are, which the format '{format}' "
            f"needs. Choose from: {', '.join(marking_methods())}. `graft` can use a run's samples."
        )
    whole = {split: data.whole_photos(split) for split in PARTS}
    parts = {
        split: photos.holding(photo for photo in photos.photos if photo.is_fully_marked)
        for split, photos in whole.items()
    }
    has_hosts = len(parts["train"]) and AUGMENTERS[method].finds_marks
    if not (parts["train"].has_places or has_hosts):
        raise LabError(
            f"The format '{format}' needs boxes or masks, and the training photos of '{data.name}' "
            "have none. Mark some on the Data page, or export as folders."
        )
    notes = []
    if left_out := sum(map(len, whole.values())) - sum(map(len, parts.values())):
        notes.append(f"Left out, for a defect that has no mark: {counted(left_out, 'photo')}.")
    return (whole if has_hosts else parts)["train"], parts, notes


def _write(data: Dataset, parts: dict[str, PhotoSet], writer: Writer) -> list[dict[str, object]]:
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
        path = f"{writer.photo_folder(split, label)}/{number:06d}_{stem}{suffix}"
        (writer.out / path).write_bytes(content)
        if writer.has_marks:
            regions = photo.regions()
            writer.add_marks(split, Path(path), Image.open(io.BytesIO(content)).size, regions)
            row["marks"] = len(regions)
        return row | {"path": path}

    items = [
        (split, photos.classes[photo.label], photo)
        for split, photos in parts.items()
        for photo in photos.photos
    ]
    workers = max(1, PIXELS_AT_ONCE // int((data.table.width * data.table.height).max()))
    written = map_in_threads(write, enumerate(items), workers)
    return list(progress.track(written, len(items), "Writing"))
