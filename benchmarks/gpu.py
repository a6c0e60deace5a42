"""Everything that needs an NVIDIA GPU, in under ten minutes: its tests, then its timings.

python benchmarks/gpu.py [--source PHOTOS]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

import lab

ROOT = Path(__file__).resolve().parent.parent
TESTS = ["tests/test_cuda.py", "tests/test_training.py", "tests/test_locating.py"]


def timed(title, work, *arguments, **options):
    began = time.perf_counter()
    result = work(*arguments, **options)
    print(f"{title}: {time.perf_counter() - began:.1f} s", flush=True)
    return result


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--source", type=Path, help="photos; simulated ones by default")
options = parser.parse_args()
if not torch.cuda.is_available():
    sys.exit("Torch sees no NVIDIA GPU. `defect-lab doctor` says what to do.")
print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}", flush=True)

tests = subprocess.run([sys.executable, "-m", "pytest", "-q", *TESTS], cwd=ROOT)
subprocess.run([sys.executable, ROOT / "benchmarks/training_step.py"], check=True)
with tempfile.TemporaryDirectory() as scratch:
    home = {"workspace": lab.Workspace(root=Path(scratch, "home"))}
    source = options.source or Path(scratch, "photos")
    if not options.source:
        lab.simulate_photos(source, per_class=100)
    timed("import", lab.import_dataset, source, "set", **home)
    run = timed("train for 20 s", lab.train, "set", "run", minutes=1 / 3, **home)
    print(f"{run.record.steps} steps:", lab.measure_quality("run", **home).classes)
    timed("sample 60 a class", lab.sample, "run", per_class=60, out=Path(scratch, "made"), **home)
    timed("fit", lab.fit, "set", "model", **home)
    timed("predict", lab.predict, "model", source, out=Path(scratch, "calls.csv"), **home)
sys.exit(tests.returncode)
