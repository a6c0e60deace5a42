"""Grafts a second, writing included: `python benchmarks/grafting.py`."""

import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import lab
from lab.data.coating import GOOD, render, render_mask

CASES = {"256 px": ((256, 256), 40, 600), "12 megapixels": ((4000, 3000), 6, 24)}


def write_photos(folder: Path, size: tuple[int, int], good: int) -> None:
    random = np.random.default_rng(0)
    for name, count in ((GOOD, good), ("Cracking", 3), ("Delamination", 3)):
        (folder / name).mkdir(parents=True)
        for number in range(count):
            smooth = np.asarray(Image.fromarray(render(name, number, 1)).resize(size))
            grain = random.integers(-3, 4, (*size[::-1], 1), np.int16)
            photo = Image.fromarray((smooth + grain).clip(0, 255).astype(np.uint8))
            photo.save(folder / name / f"{number}.jpg", quality=90)
            mask = Image.fromarray(render_mask(name, number, 1)).resize(size)
            mask.save(folder / name / f"{number}_mask.png")


for title, (size, good, count) in CASES.items():
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        workspace = lab.Workspace(root=root / "home")
        write_photos(root / "in", size, good)
        lab.import_dataset(root / "in", "set", good=GOOD, split="100/0/0", workspace=workspace)
        targets = lab.Targets(count=count // 2 + 3, per_class={GOOD: good})
        for format in ("yolo", "masks"):
            began = time.perf_counter()
            lab.rebalance(
                "set", "graft", root / format, format=format, targets=targets, workspace=workspace
            )
            print(f"{title}, {format}: {count / (time.perf_counter() - began):.1f} a second")
