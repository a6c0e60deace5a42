import csv
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

import numpy as np
from click.testing import CliRunner
from PIL import Image
from scipy.ndimage import gaussian_filter

from lab.cli import main
from lab.data.coating import render

ROOT = Path(__file__).parents[1]
PATIENCE = 480  # seconds; an old processor takes five times as long over a network as a new one


def texture(seed, size=(64, 64)):
    """A surface that matches no other seed's."""
    noise = gaussian_filter(
        np.random.default_rng(seed).normal(size=(size[1], size[0], 3)), (1, 1, 1)
    )
    return Image.fromarray((120 + 25 * noise / noise.std()).clip(0, 255).astype(np.uint8))


def put(root, names):
    """A different texture under each name; returns them by name."""
    images = {name: texture(seed) for seed, name in enumerate(names)}
    for name, image in images.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(root / name, "PNG")
    return images


def write_photos(root, counts, batch=7):
    for defect, count in counts.items():
        (root / defect).mkdir(parents=True)
        for number in range(count):
            Image.fromarray(render(defect, number, batch)).save(root / defect / f"{number}.png")
    return root


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def command(*words, fails=False):
    result = CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
    assert (result.exit_code != 0) == fails, result.output
    return result.output


def wait_until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(launcher=None, cwd=ROOT, env=None):
    """A freshly started server: yields its address, and the owner's link that it printed."""
    port = free_port()
    launcher = launcher or [sys.executable, "-m", "streamlit", "run", "app.py"]
    options = [f"--server.port={port}", "--server.headless=true"]
    with subprocess.Popen(
        [*launcher, *options], cwd=cwd, env=env, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            link = next(line.strip() for line in server.stdout if "?key=" in line)

            def answers():
                try:
                    return urlopen(f"http://127.0.0.1:{port}/_stcore/health").status == 200
                except OSError:
                    return False

            wait_until(answers)
            yield f"http://127.0.0.1:{port}", link
        finally:
            server.kill()
