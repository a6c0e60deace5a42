"""Everything that needs an NVIDIA GPU, in under ten minutes: its tests, then its timings.

python benchmarks/gpu.py [--source PHOTOS]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from measuring import timed

import lab

ROOT = Path(__file__).resolve().parent.parent
TESTS = ["tests/test_cuda.py", "tests/test_training.py", "tests/test_locating.py"]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--source", type=Path, help="photos; simulated ones by default")
options = parser.parse_args()
if not torch.cuda.is_available():
    sys.exit("Torch sees no NVIDIA GPU. `defect-lab doctor` says what to do.")
print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}", flush=True)

pytest = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-n", "auto", "--maxprocesses=8"]
tests = subprocess.run([*pytest, *TESTS], cwd=ROOT)
subprocess.run([sys.executable, ROOT / "benchmarks/training_step.py"], check=True)
with tempfile.TemporaryDirectory() as scratch:
    home, seconds = lab.Workspace(root=Path(scratch, "home")), {}
    source = options.source or Path(scratch, "photos")
    if not options.source:
        lab.simulate_photos(source, per_class=100)
    with timed(seconds, "import"):
        lab.import_dataset(source, "set", workspace=home)
    with timed(seconds, "train for 20 s"):
        run = lab.train("set", "run", minutes=1 / 3, workspace=home)
    print(f"{run.record.steps} steps:", lab.measure_quality("run", workspace=home).classes)
    with timed(seconds, "sample 60 a class"):
        lab.sample("run", per_class=60, out=Path(scratch, "made"), workspace=home)
    with timed(seconds, "fit"):
        lab.fit("set", "model", workspace=home)
    with timed(seconds, "predict"):
        lab.predict("model", source, out=Path(scratch, "calls.csv"), workspace=home)
for title, taken in seconds.items():
    print(f"{title}: {taken:.1f} s")
sys.exit(tests.returncode)
