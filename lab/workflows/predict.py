"""Classify new photos, explain a call, and export the classifier."""

import json
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from lab import progress
from lab.classifiers.saved import SavedClassifier, open_classifier
from lab.data.decode import decode
from lab.data.layouts import NO_PHOTOS, find_photos
from lab.data.limits import Limits
from lab.data.originals import digest_of
from lab.data.photos import PhotoSet
from lab.data.reading import Encoding
from lab.data.sources import Files, open_source, read_file
from lab.errors import LabError, UnreadableError
from lab.outputs import ONNX, PREDICTIONS, check_replaceable
from lab.spreadsheet import csv_bytes
from lab.storage import write_bytes
from lab.threads import chunks, map_in_threads
from lab.workflows.base import workflow
from lab.workspace import DEFAULT, Workspace

COLUMNS = ("path", "label", "confidence", "status", "note")
DEFAULT_LIMITS = Limits()
HEAT_CELLS = 6  # a side
Prediction = dict[str, Any]


@workflow
def predict(
    classifier: str,
    source: Path,
    out: Path | None = None,
    *,
    encoding: Encoding | None = None,
    limits: Limits = DEFAULT_LIMITS,
    workspace: Workspace = DEFAULT,
) -> list[Prediction]:
    """A row for each photo in a folder, archive or single file; `out` is a CSV file to write."""
    saved = open_classifier(classifier, workspace)
    if out:
        if out.suffix.lower() != ".csv":
            raise LabError(f"{out} is not the name of a .csv file.")
        check_replaceable(out, PREDICTIONS)
    with open_source(source, workspace.home, limits, encoding) as files:
        rows = [row for row, _ in classify_files(saved, files)]
    if out:
        write_bytes(out, csv_bytes(rows, COLUMNS))
    return rows


def classify_files(saved: SavedClassifier, files: Files) -> Iterator[tuple[Prediction, str]]:
    """Each row, with the digest of the file as it was when it was read."""
    if not (photos := find_photos(files)):
        raise LabError(NO_PHOTOS)
    digests: dict[PurePosixPath, str] = {}

    def read(name: PurePosixPath) -> Image.Image | UnreadableError:
        try:
            digests[name] = digest_of(content := read_file(photos[name]))
            return decode(content, levels=saved.record.levels)
        except UnreadableError as error:
            return error

    decoded = progress.track(
        zip(photos, map_in_threads(read, photos), strict=True), len(photos), "Classifying"
    )
    for batch in chunks(decoded, 32):
        images = [image for _, image in batch if isinstance(image, Image.Image)]
        with progress.listening(lambda fraction, text: None):
            judged = (
                zip(*saved.judge(PhotoSet.of_images(images)), strict=True) if images else iter(())
            )
        for name, image in batch:
            if isinstance(image, UnreadableError):
                values: tuple[Any, ...] = ("", None, "unreadable", str(image))
            else:
                probabilities, distances = next(judged)
                confidence = round(float(probabilities.max()), 4)
                values = (
                    saved.record.classes[probabilities.argmax()],
                    confidence,
                    saved.status(confidence, distances.min()),
                    "",
                )
            yield dict(zip(COLUMNS, (str(name), *values), strict=True)), digests.get(name, "")


def nearest_references(saved: SavedClassifier, image: Image.Image, count: int = 4) -> list[int]:
    """Rows of `record.reference_files`, nearest first."""
    return saved.judge(PhotoSet.of_images([image]))[1][0].argsort()[:count].tolist()


def evidence(saved: SavedClassifier, image: Image.Image) -> np.ndarray:
    """[cells, cells] from 0 to 1: how far the winning class falls with that part smoothed."""
    pixels, grid = np.asarray(image), np.linspace(0, 1, 2 * HEAT_CELLS + 1)[1::2]
    smooth = np.asarray(image.filter(ImageFilter.GaussianBlur(max(image.size) / 8)))
    ys, xs = (np.linspace(0, 1, length) for length in pixels.shape[:2])
    variants = [image]
    for y, x in ((y, x) for y in grid for x in grid):
        # Flat in the middle with a soft rim: a hard edge would itself look like a defect.
        cover = np.outer(
            *((2 - 1.8 * HEAT_CELLS * abs(axis - at)).clip(0, 1) for axis, at in ((ys, y), (xs, x)))
        )
        variants.append(
            Image.fromarray(
                (pixels + cover[..., None] * (smooth - pixels.astype(float)))
                .round()
                .astype(np.uint8)
            )
        )
    logits = saved.model.logits(saved.model.embed(PhotoSet.of_images(variants)))
    lead = logits[:, logits[0].argmax()] - logits.mean(1)
    loss = (lead[0] - lead[1:]).clip(0).reshape(HEAT_CELLS, HEAT_CELLS)
    return loss / (loss.max() + 1e-9)


def heat_map(saved: SavedClassifier, image: Image.Image) -> Image.Image:
    mask = Image.fromarray((170 * evidence(saved, image)).astype(np.uint8)).resize(image.size)
    return Image.composite(Image.new("RGB", image.size, "#E69F00"), image, mask)


@workflow
def export_classifier(classifier: str, out: Path, *, workspace: Workspace = DEFAULT) -> None:
    """One ONNX file: uint8 `pixels` [N, side, side, 3] in, calibrated `probabilities` out."""
    from lab.classifiers.export import to_onnx

    saved = open_classifier(classifier, workspace)
    check_replaceable(out, ONNX)
    model, side = to_onnx(saved.model, saved.record.temperature)
    notes = {
        "classes": json.dumps(saved.record.classes),
        "side": str(side),
        "preprocessing": "Upright RGB, stretched to side x side with bicubic resampling, as uint8.",
    }
    if saved.record.levels:
        notes["levels"] = json.dumps(saved.record.levels)
        notes["preprocessing"] += " First scale values of over 8 bits from `levels` to 0 and 255."
    for key, value in notes.items():
        model.metadata_props.add(key=key, value=value)
    write_bytes(out, model.SerializeToString())
