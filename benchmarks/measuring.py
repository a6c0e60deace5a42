"""What the benchmarks share."""

import time
from contextlib import contextmanager

import numpy as np
from PIL import Image

from lab.data.coating import DEFECTS, render


@contextmanager
def timed(results, name):
    began = time.perf_counter()
    yield
    results[name] = time.perf_counter() - began


def write_many(root, count, side=128):
    """Distinct photos at the coating paper's proportions, quickly: mixes of a few rendered ones."""
    random = np.random.default_rng(0)
    for defect, (_, share) in DEFECTS.items():
        (root / defect).mkdir(parents=True)
        sheet = np.concatenate(
            [np.concatenate([render(defect, 6 * y + x) for x in range(6)], 1) for y in range(6)]
        )
        for number in range(max(3, round(count * share / sum(n for _, n in DEFECTS.values())))):
            x, y, span = *random.integers(0, 600, 2), random.integers(70, 160)
            crop = Image.fromarray(sheet[y : y + span, x : x + span]).transpose(random.integers(7))
            crop.resize((side, side)).save(root / defect / f"{number}.jpg", quality=90)
    return root
