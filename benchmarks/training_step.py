"""The tuned training step beside the same networks in plain eager float32.

python benchmarks/training_step.py                # this machine's best device
python benchmarks/training_step.py --device cuda  # adds the paper preset, and 20 s of `fast`
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import lab
from lab.device import pick_device
from lab.generators import GENERATORS
from lab.generators.settings import GeneratorSettings
from lab.generators.training import prepare
from lab.training.engine import Engine
from lab.training.learner import Clock
from lab.training.loop import take_step


def images_a_second(settings, photos, engine):
    model, data = prepare(settings, photos, engine, seed=0)
    clock, times = Clock(spent=0.5), []  # Half way: the paper's model is in its GAN phase.
    for _ in range(6):  # The median drops the round that warms up.
        began = time.perf_counter()
        for _ in range(4):
            losses = take_step(model, engine, data, clock, seed=0)
        next(iter(losses.values())).item()  # waits for a GPU
        times.append((time.perf_counter() - began) / 4)
    return model.batch_size / statistics.median(times)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--device", default="auto")
parser.add_argument("--source", type=Path, help="class folders; simulated photos by default")
options = parser.parse_args()
device = pick_device(options.device)
cases = [{"model": "fast"}, {"model": "dccvae-acwgan-gp", "size": 64}]
cases += [{"model": "dccvae-acwgan-gp", "preset": "paper"}] * (device.type == "cuda")

with tempfile.TemporaryDirectory() as scratch:
    workspace, source = lab.Workspace(root=Path(scratch)), options.source or Path(scratch, "photos")
    if not options.source:
        lab.simulate_photos(source, per_class=30 if device.type == "cpu" else 150)
    photos = lab.import_dataset(
        source, "set", split="100/0/0" if device.type == "cpu" else None, workspace=workspace
    ).part("train")
    for case in cases:
        settings = GENERATORS[case["model"]].fitted_to(GeneratorSettings(**case), device)
        plain, tuned = (
            images_a_second(settings, photos, Engine(device, on)) for on in (False, True)
        )
        print(
            f"{case} on {device}: {plain:.0f} plain, {tuned:.0f} tuned images/s, "
            f"{tuned / plain:.2f}x"
        )
    if device.type != "cpu":
        lab.train("set", "timed", minutes=1 / 3, device=device.type, workspace=workspace)
        print("fast after 20 s:", lab.measure_quality("timed", workspace=workspace).classes)
