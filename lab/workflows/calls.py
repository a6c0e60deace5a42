"""Batches of classified photos, kept for the Classify page."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel

from lab.classifiers.saved import SavedClassifier, open_classifier
from lab.data.decode import shrink
from lab.data.encode import encode
from lab.data.limits import Limits
from lab.data.originals import digest_of
from lab.errors import LabError
from lab.storage import Record, new_folder, remove_folder
from lab.workflows.base import workflow
from lab.workflows.predict import DEFAULT_LIMITS, Row, columns_of, inspect_files, readers_of, tally
from lab.workspace import DEFAULT, Workspace

PREVIEW_PIXELS, NEAREST = 1_500_000, 4


class KeptCall(BaseModel):
    row: Row
    findings: list[Row]
    digest: str  # of the file, as it was when it was classified
    size: tuple[int, int] | None
    nearest: list[str]  # training photos, by their views


class BatchRecord(Record):
    title: str
    source: Path | None  # None for uploads, which the batch keeps itself
    revision: str  # of the classifier
    columns: list[str]
    calls: list[KeptCall]


class Batch:
    def __init__(self, folder: Path) -> None:
        self.folder, self.record = folder, BatchRecord.read(folder / "calls.json")

    def preview(self, number: int) -> Image.Image:
        with Image.open(self.folder / f"{number}.jpg", formats=["JPEG"]) as image:
            return image.convert("RGB")

    def heat(self, number: int) -> np.ndarray | None:
        if not (file := self.folder / f"{number}.png").exists():
            return None
        with Image.open(file, formats=["PNG"]) as image:
            return np.asarray(image, np.float32) / 255

    def original(self, number: int, workspace: Workspace) -> bytes:
        """The very bytes that the call was made on, or an error."""
        call = self.record.calls[number]
        if not self.record.source:
            return (self.folder / f"{number}.original").read_bytes()
        with readers_of(self.record.source, workspace, DEFAULT_LIMITS) as readers:
            read = readers.get(call.row["path"])
            if not read or digest_of(content := read()) != call.digest:
                raise LabError(
                    f"{call.row['path']} has changed or gone since this call. Classify it again."
                )
        return content


def _shelf(saved: SavedClassifier, workspace: Workspace) -> Path:
    """With one's own classifier, so that they go to the trash together."""
    if workspace.owns(saved.item):
        return saved.folder / "calls"
    return workspace.home / "calls" / saved.item.id


def batch_folders(saved: SavedClassifier, workspace: Workspace) -> Sequence[Path]:
    """The newest first. Each is named by its time, in nanoseconds."""
    return sorted(_shelf(saved, workspace).glob("[0-9]*"), reverse=True)


def forget_batch(folder: Path) -> None:
    if folder.exists():
        remove_folder(folder)


@workflow
def keep_calls(
    classifier: str,
    source: Path,
    title: str,
    *,
    uploaded: bool = False,
    limits: Limits = DEFAULT_LIMITS,
    workspace: Workspace = DEFAULT,
) -> list[str]:
    """As `predict`, for the Classify page to show. With `uploaded`, the files are kept too."""
    saved, calls = open_classifier(classifier, workspace), []
    references = saved.record.reference_files
    with (
        readers_of(source, workspace, limits) as readers,
        new_folder(_shelf(saved, workspace) / str(time.time_ns())) as folder,
    ):
        for number, one in enumerate(inspect_files(saved, readers, locate=True)):
            nearest = []
            if one.photo and one.call:
                preview = shrink(one.photo.image, PREVIEW_PIXELS)
                (folder / f"{number}.jpg").write_bytes(encode(preview, lossless=False, quality=90))
                if one.call.heat is not None:
                    heat = (255 * one.call.heat).round().astype(np.uint8)
                    (folder / f"{number}.png").write_bytes(encode(heat))
                if uploaded:
                    (folder / f"{number}.original").write_bytes(one.content)
                nearest = [references[row] for row in one.call.distances.argsort()[:NEAREST]]
            size, digest = one.photo and one.photo.size, digest_of(one.content)
            calls.append(
                KeptCall(
                    row=one.row, findings=one.findings, digest=digest, size=size, nearest=nearest
                )
            )
        BatchRecord(
            title=title,
            source=None if uploaded else source.resolve(),
            revision=saved.revision,
            columns=columns_of(saved.record),
            calls=calls,
        ).write(folder / "calls.json")
    return [f"{tally([call.row for call in calls])}."]
