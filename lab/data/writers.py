"""The formats that a dataset is exported in. A writer may be called from several threads."""

import json
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import yaml
from PIL import Image

from lab.data.encode import encode
from lab.data.regions import Region, whole_pixels
from lab.errors import LabError
from lab.workspace import folder_names

Format = Literal["folders", "yolo", "coco", "masks"]
Size = tuple[int, int]


class Writer:
    has_marks: ClassVar[bool] = True

    def __init__(self, out: Path, classes: Sequence[str], good: str, splits: Sequence[str]) -> None:
        self.out, self.classes, self.splits = out, classes, splits
        self.defects = [name for name in classes if name != good]
        self.notes: list[str] = []
        for folder in (folder for split in splits for folder in self.folders(split)):
            (out / folder).mkdir(parents=True, exist_ok=True)

    def folders(self, split: str) -> list[str]:
        return [f"images/{split}"]

    def photo_folder(self, split: str, label: str) -> str:
        return f"images/{split}"

    def number_of(self, region: Region) -> int:
        """Among the defect classes, from 0."""
        return self.defects.index(self.classes[region.label])

    def add_marks(self, split: str, file: Path, size: Size, regions: list[Region]) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """After the last photo."""


class Folders(Writer):
    has_marks = False

    def folders(self, split: str) -> list[str]:
        """Empty ones too, so that a class has one index in every part."""
        self._names = dict(zip(self.classes, folder_names(self.classes), strict=True))
        return [self.photo_folder(split, label) for label in self.classes]

    def photo_folder(self, split: str, label: str) -> str:
        return f"{split}/{self._names[label]}"


class Yolo(Writer):
    def folders(self, split: str) -> list[str]:
        return [f"images/{split}", f"labels/{split}"]

    def add_marks(self, split: str, file: Path, size: Size, regions: list[Region]) -> None:
        lines = []
        for region in regions:
            low, high = np.reshape(region.box, (2, 2)) / size
            values = " ".join(f"{value:.7f}" for value in (*(low + high) / 2, *(high - low)))
            lines.append(f"{self.number_of(region)} {values}\n")
        (self.out / "labels" / split / f"{file.stem}.txt").write_bytes("".join(lines).encode())

    def finish(self) -> None:
        """With no `path`, Ultralytics looks beside the file, so the folder can be moved."""
        parts = {split: f"images/{split}" for split in self.splits}
        if "val" not in parts:
            parts["val"] = "images/train"
            self.notes.append(
                "The dataset has no validation part and Ultralytics needs one, so data.yaml names "
                "the training part. Its scores there will be too high."
            )
        settings = parts | {"names": dict(enumerate(self.defects))}
        text = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
        (self.out / "data.yaml").write_bytes(text.encode())


class Coco(Writer):
    def __init__(self, out: Path, classes: Sequence[str], good: str, splits: Sequence[str]) -> None:
        super().__init__(out, classes, good, splits)
        self._photos: dict[str, dict[str, tuple[Size, list[dict]]]] = {s: {} for s in splits}

    def folders(self, split: str) -> list[str]:
        return [f"images/{split}", "annotations"]

    def add_marks(self, split: str, file: Path, size: Size, regions: list[Region]) -> None:
        self._photos[split][file.name] = size, [self._annotation(r, size) for r in regions]

    def _annotation(self, region: Region, size: Size) -> dict[str, Any]:
        left, top, right, bottom = map(float, region.box)
        outline = [[left, top, right, top, right, bottom, left, bottom]]
        return {
            "category_id": 1 + self.number_of(region),
            "bbox": [left, top, right - left, bottom - top],
            "area": float(region.area),
            "iscrowd": 0,
            "segmentation": outline if region.mask is None else _run_lengths(region, size),
        }

    def finish(self) -> None:
        categories = [{"id": n, "name": name} for n, name in enumerate(self.defects, 1)]
        image_ids, annotation_ids = count(1), count(1)
        for split, photos in self._photos.items():
            images, annotations = [], []
            for name, ((width, height), own) in sorted(photos.items()):
                image = {"id": next(image_ids), "file_name": name, "width": width, "height": height}
                images.append(image)
                annotations += [
                    {"id": next(annotation_ids), "image_id": image["id"]} | item for item in own
                ]
            document = {"info": {}, "licenses": [], "categories": categories, "images": images}
            text = json.dumps(document | {"annotations": annotations})
            (self.out / "annotations" / f"instances_{split}.json").write_bytes(text.encode())


def _run_lengths(region: Region, size: Size) -> dict[str, list[int]]:
    """COCO's uncompressed form: runs of 0 and 1 in turn, down each column."""
    (width, height), (left, top, right, bottom) = size, whole_pixels(region.box)
    columns = np.zeros((right - left, height), bool)
    assert region.mask is not None
    columns[:, top:bottom] = region.mask.T
    changes = np.flatnonzero(np.diff(columns.ravel(), prepend=False, append=False)) + left * height
    counts = np.diff([0, *changes, width * height]).tolist()
    return {"size": [height, width], "counts": counts if counts[-1] else counts[:-1]}


class Masks(Writer):
    """A palette PNG for each photo: 0 is the background, and each class has its number."""

    def __init__(self, out: Path, classes: Sequence[str], good: str, splits: Sequence[str]) -> None:
        super().__init__(out, classes, good, splits)
        if len(self.defects) > 254:
            raise LabError("A mask holds at most 254 classes. Export as coco instead.")
        self._palette = [0, 0, 0, *np.random.default_rng(0).integers(80, 256, 3 * 255).tolist()]
        self._has_boxes = False

    def folders(self, split: str) -> list[str]:
        return [f"images/{split}", f"masks/{split}"]

    def add_marks(self, split: str, file: Path, size: Size, regions: list[Region]) -> None:
        canvas = np.zeros(size[::-1], np.uint8)
        for region in sorted(regions, key=lambda region: -region.area):  # small on top
            region.paint(canvas, 1 + self.number_of(region))
            self._has_boxes |= region.mask is None
        (mask := Image.fromarray(canvas)).putpalette(self._palette)
        (self.out / "masks" / split / f"{file.stem}.png").write_bytes(encode(mask))

    def finish(self) -> None:
        lines = (f"{n}: {name}\n" for n, name in enumerate(["background", *self.defects]))
        (self.out / "classes.txt").write_bytes("".join(lines).encode())
        if self._has_boxes:
            self.notes.append("Where a defect has only a box, its mask is the whole box.")


WRITERS: dict[Format, type[Writer]] = {
    "folders": Folders,
    "yolo": Yolo,
    "coco": Coco,
    "masks": Masks,
}
