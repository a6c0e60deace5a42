"""The tuned training step beside the same networks in plain eager float32.

python benchmarks/training_step.py                # this machine's best device
python benchmarks/training_step.py --device cuda  # adds the paper preset
"""

import argparse
import tempfile
from pathlib import Path

import lab
from lab.device import pick_device
from lab.generators import GENERATORS
from lab.generators.settings import GeneratorSettings
from lab.generators.training import prepare
from lab.training.engine import Engine
from lab.training.loop import seconds_a_step


def images_a_second(settings, photos, engine):
    model, data = prepare(settings, photos, engine, seed=0)
    return model.batch_size / seconds_a_step(model, engine, data, steps=36)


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
        plain = images_a_second(settings, photos, Engine(device, tuned=False))
        tuned = images_a_second(settings, photos, Engine(device))
        rates = f"plain {plain:.0f}, tuned {tuned:.0f} ({tuned / plain:.1f}x)"
        print(f"{case} on {device}, images a second: {rates}", flush=True)
