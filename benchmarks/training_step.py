"""The tuned training step beside the same networks in plain eager float32.

python benchmarks/training_step.py                # this machine's best device
python benchmarks/training_step.py --device cuda  # adds the paper preset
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
from lab.training.loop import graphs_for, take_step


def images_a_second(settings, photos, engine, graphs=None):
    model, data = prepare(settings, photos, engine, seed=0)
    clock, times = Clock(spent=0.5), []  # Half way: the paper's model is in its GAN phase.
    for _ in range(9):  # The median drops the rounds that warm up.
        began = time.perf_counter()
        for _ in range(4):
            losses = take_step(model, engine, data, clock, 0, graphs)
        next(iter(losses.values())).item()  # waits for a GPU
        times.append((time.perf_counter() - began) / 4)
    return model.batch_size / statistics.median(times)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--device", default="auto")
parser.add_argument("--source", type=Path, help="class folders; simulated photos by default")
options = parser.parse_args()
device = pick_device(options.device)
cases = [{"model": "fast"}, {"model": "dccvae-acwgan-gp", "size": 64}]
if device.type == "cuda":
    cases.append({"model": "dccvae-acwgan-gp", "preset": "paper"})

with tempfile.TemporaryDirectory() as scratch:
    workspace, source = lab.Workspace(root=Path(scratch)), options.source or Path(scratch, "photos")
    if not options.source:
        lab.simulate_photos(source, per_class=30)
    photos = lab.import_dataset(source, "set", split="100/0/0", workspace=workspace).part("train")
    for case in cases:
        settings = GENERATORS[case["model"]].fitted_to(GeneratorSettings(**case), device)
        engine = Engine(device)
        rates = {
            "plain": images_a_second(settings, photos, Engine(device, tuned=False)),
            "tuned": images_a_second(settings, photos, engine),
        }
        if graphs := graphs_for(engine):
            rates["with graphs"] = images_a_second(settings, photos, engine, graphs)
        shown = (
            f"{name} {rate:.0f} ({rate / rates['plain']:.1f}x)" for name, rate in rates.items()
        )
        print(f"{case} on {device}, images a second: {', '.join(shown)}", flush=True)
