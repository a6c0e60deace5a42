"""Classify new photos and find their defects, and export the classifier."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image
from pydantic import InstanceOf

from lab import progress
from lab.classifiers.inspection import Call, inspect
from lab.classifiers.saved import ClassifierRecord, SavedClassifier, open_classifier
from lab.data.arrays import Picture, as_file, pictures_in
from lab.data.decode import Decoded, read_photo
from lab.data.encode import encode
from lab.data.layouts import NO_PHOTOS, find_photos
from lab.data.limits import Limits
from lab.data.reading import Encoding
from lab.data.sources import open_source, read_file
from lab.errors import LabError, UnreadableError
from lab.extras import require
from lab.locating.findings import heat_image
from lab.locating.tiles import pixels_needed
from lab.outputs import DEFECTS_FOUND, ONNX, PREDICTIONS, check_replaceable
from lab.spreadsheet import csv_bytes
from lab.storage import new_folder, write_bytes
from lab.threads import chunks, map_in_threads
from lab.workflows.base import workflow
from lab.workspace import DEFAULT, Workspace

FINDING_COLUMNS = ("path", "label", "score", "x0", "y0", "x1", "y1")
DEFAULT_LIMITS = Limits()
Row = dict[str, Any]
Readers = Mapping[str, Callable[[], bytes]]  # by path
InMemory = InstanceOf[Image.Image] | InstanceOf[np.ndarray]


@dataclass(frozen=True)
class Inspected:
    row: Row
    findings: list[Row]
    content: bytes = b""  # the file, as it was when it was read
    photo: Decoded | None = None  # None if it is unreadable, as is the call
    call: Call | None = None


def columns_of(record: ClassifierRecord) -> list[str]:
    columns = ["path", "label", "confidence", "status", "note"]
    columns += [f"p_{name}" for name in record.classes]
    return columns if record.good is None else [*columns, "defect_score", "decision"]


@workflow
def predict(
    classifier: str,
    source: InMemory | Path | list[Any],
    out: Path | None = None,
    *,
    findings: Path | None = None,
    maps: Path | None = None,
    encoding: Encoding | None = None,
    limits: Limits = DEFAULT_LIMITS,
    workspace: Workspace = DEFAULT,
) -> list[Row]:
    """A row for each photo in a folder, archive or file, or for each PIL image or array.

    `out` and `findings` are CSV files to write, and `maps` is a folder.
    """
    saved = open_classifier(classifier, workspace)
    _check_outputs(saved, out, findings, maps)
    rows, found = [], []
    with ExitStack() as stack:
        if isinstance(source, Path):
            readers = stack.enter_context(readers_of(source, workspace, limits, encoding))
        else:
            readers = _readers_in_memory(source, saved.record)
        map_names = _map_names(readers) if maps else {}
        folder = stack.enter_context(new_folder(maps)) if maps else None
        for one in inspect_files(saved, readers, locate=bool(findings or maps)):
            rows.append(one.row)
            found += one.findings
            if folder and one.photo and one.call and one.call.heat is not None:
                (file := folder / map_names[one.row["path"]]).parent.mkdir(
                    parents=True, exist_ok=True
                )
                file.write_bytes(encode(heat_image(one.call.heat, one.photo.size)))
    if out:
        write_bytes(out, csv_bytes(rows, columns_of(saved.record)))
    if findings:
        write_bytes(findings, csv_bytes(found, FINDING_COLUMNS))
    return rows


def _check_outputs(
    saved: SavedClassifier, out: Path | None, findings: Path | None, maps: Path | None
) -> None:
    if (findings or maps) and not saved.record.finder:
        raise LabError(f"'{saved.name}' cannot locate defects. One that `fit` makes now can.")
    places = [path.resolve() for path in (out, findings, maps) if path]
    if len(set(places)) < len(places):
        raise LabError("The calls, the findings and the maps each need a name of their own.")
    for file, signature in ((out, PREDICTIONS), (findings, DEFECTS_FOUND)):
        if file and file.suffix.lower() != ".csv":
            raise LabError(f"{file} is not the name of a .csv file.")
        if file:
            check_replaceable(file, signature)


@contextmanager
def readers_of(
    source: Path, workspace: Workspace, limits: Limits, encoding: Encoding | None = None
) -> Iterator[Readers]:
    with open_source(source, workspace.home, limits, encoding) as files:
        if not (photos := find_photos(files)):
            raise LabError(NO_PHOTOS)
        yield {str(name): partial(read_file, path) for name, path in photos.items()}


def _readers_in_memory(source: Picture | Sequence[Picture], record: ClassifierRecord) -> Readers:
    """Each is named by its position."""
    pictures = enumerate(pictures_in(source))
    return {str(n): partial(as_file, picture, bool(record.levels)) for n, picture in pictures}


def _map_names(paths: Iterable[str]) -> dict[str, PurePosixPath]:
    names = {path: PurePosixPath(path).with_suffix(".png") for path in paths}
    for name, count in Counter(str(name).casefold() for name in names.values()).items():
        if count > 1:
            raise LabError(f"Two photos would share the map {name}. Rename one of them.")
    return names


def inspect_files(saved: SavedClassifier, readers: Readers, locate: bool) -> Iterator[Inspected]:
    record = saved.record
    share = record.finder.tile_share if record.finder else None

    def read(path: str) -> tuple[bytes, Decoded] | UnreadableError:
        try:
            content = readers[path]()
            return content, read_photo(content, pixels_needed(share), record.levels)
        except UnreadableError as error:
            return error

    for paths in chunks(progress.track(readers, len(readers), "Classifying"), 2 if share else 32):
        opened = list(map_in_threads(read, paths))
        photos = [one[1] for one in opened if not isinstance(one, UnreadableError)]
        images, sizes = [photo.image for photo in photos], [photo.size for photo in photos]
        with progress.listening(lambda fraction, text: None):
            calls = iter(inspect(saved, images, sizes, locate) if photos else ())
        for path, one in zip(paths, opened, strict=True):
            row: Row = dict.fromkeys(columns_of(record)) | {"path": path}
            if isinstance(one, UnreadableError):
                row |= {"label": "", "status": "unreadable", "note": str(one)}
                yield Inspected(row | ({} if record.good is None else {"decision": "review"}), [])
            else:
                call = next(calls)
                yield Inspected(
                    row | _cells(call, record), _findings(path, call, record), *one, call
                )


def _cells(call: Call, record: ClassifierRecord) -> Row:
    shares = call.probabilities.round(4).tolist()
    row = {"label": record.classes[call.label], "confidence": max(shares)}
    row |= {"status": call.status, "note": call.note}
    row |= {f"p_{name}": share for name, share in zip(record.classes, shares, strict=True)}
    if call.decision:
        row |= {"defect_score": call.defect_score, "decision": call.decision}
    return row


def _findings(path: str, call: Call, record: ClassifierRecord) -> list[Row]:
    values = ((path, record.classes[f.label], round(f.score, 4), *f.box) for f in call.findings)
    return [dict(zip(FINDING_COLUMNS, own, strict=True)) for own in values]


def tally(rows: Sequence[Row]) -> str:
    """Decisions where there are any, since `ok` says nothing of the part."""
    counts = Counter(row.get("decision") or row["status"] for row in rows)
    if unreadable := sum(row["status"] == "unreadable" and "decision" in row for row in rows):
        counts["of them unreadable"] = unreadable
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


@workflow
def export_classifier(classifier: str, out: Path, *, workspace: Workspace = DEFAULT) -> None:
    """One ONNX file: uint8 `pixels` [N, side, side, 3] in, calibrated `probabilities` out.

    With marks or a good class it also gives the `map`, and with a good class the `defect_score`.
    """
    require("onnx", "Exporting as ONNX")
    from lab.onnx_graphs.classifier import to_onnx

    saved = open_classifier(classifier, workspace)
    record = saved.record
    check_replaceable(out, ONNX)
    model, side = to_onnx(saved)
    notes = {
        "classes": json.dumps(record.classes),
        "side": str(side),
        "preprocessing": "Upright RGB, stretched to side x side with bicubic resampling, as uint8.",
    }
    if record.levels:
        notes["levels"] = json.dumps(record.levels)
        notes["preprocessing"] += " First scale values of over 8 bits from `levels` to 0 and 255."
    if record.good is not None:
        notes["pass_below"] = str(saved.threshold)
    if record.finder and record.finder.tile_share:
        notes["tile_share"] = str(record.finder.tile_share)
        notes["preprocessing"] += (
            " First cut the photo into overlapping squares, each `tile_share` times the root of "
            "its area a side, and at least `side`. The square with the highest map speaks for it."
        )
    for key, value in notes.items():
        model.metadata_props.add(key=key, value=value)
    write_bytes(out, model.SerializeToString())
