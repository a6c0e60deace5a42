"""Finding 60 px defects in simulated 12-megapixel photos: time, memory and hits.

python benchmarks/locating.py
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from lab.data.coating import GOOD, SIDE, render

SIZE, DEFECT_SIDE = (4000, 3000), 60
DEFECTS = ("Delamination", "Cracking")
TRAINING, TESTING = 18, 12


def write_photos(folder, numbers):
    """Every third is good. The others have two defects, each a whole simulated one made small."""
    folder.mkdir()
    rows = []
    for number in numbers:
        random, name = np.random.default_rng(number), f"{number}.jpg"
        image = np.array(Image.fromarray(render(GOOD, number)).resize(SIZE), np.float32)
        grain = random.normal(0, 3, (SIZE[1] // 4, SIZE[0] // 4)).astype(np.float32)
        image += np.asarray(Image.fromarray(grain).resize(SIZE))[..., None]
        for defect in DEFECTS if number % 3 else ():
            small = Image.fromarray(render(defect, number)).resize((DEFECT_SIDE,) * 2)
            shade = np.asarray(small, np.float32) / (np.median(small, (0, 1)) + 1)
            fade = (3 * np.sin(np.linspace(0, np.pi, DEFECT_SIDE))).clip(0, 1)
            x, y = random.integers(0, np.array(SIZE) - SIDE).tolist()
            window = image[y : y + DEFECT_SIDE, x : x + DEFECT_SIDE]
            window *= 1 + np.outer(fade, fade)[..., None] * (shade - 1)
            rows.append([name, defect, x, y, x + DEFECT_SIDE, y + DEFECT_SIDE])
        rows += [] if number % 3 else [[name, "good", "", "", "", ""]]
        Image.fromarray(image.clip(0, 255).astype(np.uint8)).save(folder / name, quality=90)
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["path", "label", "xmin", "ymin", "xmax", "ymax"], *rows])
    return pd.read_csv(folder / "labels.csv").dropna()


def run(*words):
    """Prints the command's seconds and peak memory, with its start-up. Linux only."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "lab.cli", *map(str, words)])
    _, status, usage = os.wait4(process.pid, 0)
    assert not status
    print(f"{words[0]}: {time.perf_counter() - began:.1f} s, {usage.ru_maxrss / 2**20:.2f} GB")


with tempfile.TemporaryDirectory() as scratch:
    root = Path(scratch)
    os.environ["DEFECT_LAB_HOME"] = str(root / "home")
    write_photos(root / "train", range(TRAINING))
    truth = write_photos(root / "test", range(TRAINING, TRAINING + TESTING))
    run("import", root / "train", "--name", "large")
    run("fit", "large", "--name", "large")
    run("predict", "large", root / "test", "--out", root / "p.csv", "--findings", root / "f.csv")
    found = pd.read_csv(root / "f.csv")
    pairs = truth.reset_index().merge(found.reset_index(), on="path", suffixes=("", "_found"))
    x, y = (pairs.x0 + pairs.x1) / 2, (pairs.y0 + pairs.y1) / 2
    hits = pairs[x.between(pairs.xmin, pairs.xmax) & y.between(pairs.ymin, pairs.ymax)]
    print(
        f"In {TESTING} photos, {hits['index'].nunique()} of {len(truth)} defects were found and "
        f"{(hits.label == hits.label_found).sum()} named rightly. "
        f"Findings elsewhere: {len(found) - hits.index_found.nunique()}."
    )
