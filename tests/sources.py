"""Small sources with one square mark on each photo."""

import json

import numpy as np
from helpers import texture
from PIL import Image

import lab

SIZE, BOX = (200, 100), (20, 30, 60, 80)
YOLO_BOX = "0.2 0.55 0.2 0.5"
SQUARE = np.zeros(SIZE[::-1], bool)
SQUARE[30:80, 20:60] = True


def write(root, files):
    """A photo for None, a mask for an array, JSON for a dict or list, or else the text or bytes."""
    for name, content in files.items():
        (file := root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            texture(list(files).index(name), SIZE).save(file)
        elif isinstance(content, np.ndarray):
            Image.fromarray(content).save(file)
        else:
            text = json.dumps(content) if isinstance(content, dict | list) else content
            file.write_bytes(text.encode() if isinstance(text, str) else text)
    return root


def imported(root, files, **options):
    return lab.import_dataset(write(root / "photos", files), "set", **options)


def labels(dataset):
    """The sorted classes of each photo, joined by +."""
    return dataset.table.groupby("source").label.agg(lambda own: "+".join(sorted(own))).to_dict()


def overlap_with_square(dataset, row=0):
    mask = np.asarray(dataset.stored(dataset.table)[row].whole_mask())
    return (mask & SQUARE).sum() / (mask | SQUARE).sum()


def voc(label, extra=""):
    ends = "".join(
        f"<{key}>{end}</{key}>"
        for key, end in zip(("xmin", "ymin", "xmax", "ymax"), BOX, strict=True)
    )
    return (
        f"<annotation>{extra}<object><name>{label}</name><bndbox>{ends}</bndbox>"
        "</object></annotation>"
    )
