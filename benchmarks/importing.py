"""Decoding 12-megapixel JPEGs beside ImageFolder, then import's time and memory as datasets grow.

python benchmarks/importing.py [COUNT ...]   # default: 4000 40000
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import timed, write_many
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

from lab.data.coating import render
from lab.data.decode import decode
from lab.threads import map_in_threads

PHOTOS = 48


def decoding(root):
    (root / "class").mkdir(parents=True)
    large = np.asarray(Image.fromarray(render("Cracking", 0)).resize((4032, 3024)))
    grain = np.random.default_rng(0).normal(0, 4, (3024, 4032, 1))
    Image.fromarray((large + grain).clip(0, 255).astype(np.uint8)).save(
        first := root / "class/0.jpg", quality=88
    )
    for number in range(1, PHOTOS):
        os.link(first, root / f"class/{number}.jpg")
    seconds, resize = (
        {},
        transforms.Compose([transforms.Resize((224, 224)), transforms.PILToTensor()]),
    )
    with timed(seconds, "ImageFolder"):
        list(DataLoader(ImageFolder(root, resize), batch_size=4, num_workers=2))
    with timed(seconds, "lab"):
        list(map_in_threads(lambda file: decode(file.read_bytes()), root.glob("*/*")))
    speeds = ", ".join(f"{name} {PHOTOS / value:.1f}/s" for name, value in seconds.items())
    print(
        f"{first.stat().st_size / 1e6:.1f} MB JPEGs: "
        f"{speeds}, {seconds['ImageFolder'] / seconds['lab']:.1f}x",
        flush=True,
    )


def importing(root, count):
    source, seconds = write_many(root / "photos", count), {}
    home = os.environ.get("DEFECT_LAB_HOME", root / "home")
    words = [sys.executable, "-m", "lab.cli", "import", source, "--name", f"many-{count}"]
    with timed(seconds, "import"):
        process = subprocess.Popen(
            words, env=os.environ | {"DEFECT_LAB_HOME": str(home)}, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    print(
        f"{count:,} photos: {seconds['import']:.0f} s, {usage.ru_maxrss / 2**20:.2f} GB", flush=True
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        decoding(Path(scratch, "large"))
        for count in map(int, sys.argv[1:] or (4000, 40000)):
            importing(Path(scratch, str(count)), count)
