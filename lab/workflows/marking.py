"""Say where the defect is in a photo that has only a label."""

from typing import Annotated

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from pydantic import Field

from lab.data.dataset import Dataset, editing, open_dataset, save
from lab.data.encode import encode
from lab.data.originals import digest_of, put_file
from lab.data.record import Change
from lab.errors import LabError
from lab.storage import Settings
from lab.workflows.base import workflow
from lab.workspace import DEFAULT, Workspace

A_TURN = 4  # photos of one class, of different specimens if it has them
Fraction = Annotated[float, Field(ge=0, le=1)]  # of the upright photo's width, or of its height
Point = tuple[Fraction, Fraction]


class Stroke(Settings):
    radius: Annotated[float, Field(gt=0, le=0.5)]  # as a fraction of the width
    points: Annotated[list[Point], Field(min_length=1, max_length=10_000)]


def markable(dataset: Dataset) -> pd.DataFrame:
    """Defects without a box: a few of each class in turn, the rarest first."""
    table = dataset.table
    rows = table[table.box.isna() & (table.label != dataset.good)]
    rows = rows.iloc[rows.groupby(["label", "group"]).cumcount().argsort(kind="stable")]
    order = rows.assign(
        turn=rows.groupby("label").cumcount() // A_TURN,
        rarity=rows.label.map(table.label.value_counts()),
    )
    return rows.loc[order.sort_values(["turn", "rarity", "label"], kind="stable").index]


@workflow
def mark_photo(
    dataset: str,
    row: int,
    *,
    boxes: Annotated[tuple[tuple[Point, Point], ...], Field(max_length=1000)] = (),
    strokes: Annotated[tuple[Stroke, ...], Field(max_length=1000)] = (),
    suggested: bool = False,
    workspace: Workspace = DEFAULT,
) -> Dataset:
    """Give a row of `Dataset.table` a new mask, or none. A box is two opposite corners.

    `suggested` records that the shapes are the lab's own, accepted as they were.
    """
    with editing(dataset, workspace) as data:
        if row not in markable(data).index:
            raise LabError(f"'{data.name}' has no defect without a box in row {row}.")
        [stored] = data.stored(data.table.loc[[row]])
        mask, name = _drawn((stored.width, stored.height), boxes, strokes), ""
        if mask.getbbox():
            name = f"{digest_of(content := encode(mask))}.png"
            put_file(data.folder / "masks" / name, content)
        if name != stored.mask:
            [number] = data.record.take_ids(1)
            data.record.history.append(
                Change(
                    id=number,
                    action="mark",
                    rows=[row],
                    mask=name,
                    author="lab" if suggested else "user",
                )
            )
            save(data.record, data.folder)
    return open_dataset(data.id, workspace)


def _drawn(
    size: tuple[int, int], boxes: tuple[tuple[Point, Point], ...], strokes: tuple[Stroke, ...]
) -> Image.Image:
    pen = ImageDraw.Draw(mask := Image.new("1", size))
    for corners in boxes:
        pen.rectangle((np.sort(corners, axis=0) * size).ravel().tolist(), 1)
    for stroke in strokes:
        points, radius = np.array(stroke.points) * size, stroke.radius * size[0]
        pen.line(points.ravel().tolist(), 1, max(1, round(2 * radius)))
        for point in points.tolist():
            pen.circle(point, radius, 1)
    return mask
