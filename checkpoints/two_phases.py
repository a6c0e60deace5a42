"""Rebuild the fifth lesson's model: `python checkpoints/two_phases.py`. About five minutes."""

import json
import tempfile
from pathlib import Path

import torch

import lab
from lab.data.coating import GOOD
from lab.generators import GENERATORS
from lab.generators.training import prepare
from lab.storage import write_bytes
from lab.tensors import prefixed, write_tensors
from lab.training.budget import Budget
from lab.training.engine import Engine
from lab.training.learner import Clock
from lab.training.loop import run_loop
from lab.workflows.two_phases import FOLDER, PHASES, SETTINGS

STEPS, TICK = 4000, 40


def halved(state):
    return {key: value.half() if value.ndim > 1 else value.clone() for key, value in state.items()}


with tempfile.TemporaryDirectory() as scratch:
    lab.simulate_photos(photos := Path(scratch, "photos"), per_class=100, seed=0)
    workspace = lab.Workspace(root=Path(scratch, "workspace"))
    dataset = lab.import_dataset(photos, "set", good=GOOD, split="100/0/0", workspace=workspace)
    engine, clock = Engine(torch.device("cpu")), Clock()
    settings = GENERATORS[SETTINGS.model].fitted_to(SETTINGS, engine.device)
    model, data = prepare(settings, dataset.training, engine, seed=0)

tensors, history = {}, {phase: [] for phase in PHASES}
for losses in run_loop(model, engine, data, Budget(steps=STEPS), clock, 0, TICK):
    phase = PHASES[clock.phase]
    history[phase].append({"step": clock.step} | {k: round(v, 5) for k, v in losses.items()})
    tensors |= prefixed(phase, halved(model.decoder.state_dict(prefix="decoder.")))
shared = {key: value for key, value in model.saved_weights().items() if "." not in key}
write_tensors(FOLDER / "weights.safetensors", tensors | prefixed("shared", halved(shared)))
write_bytes(FOLDER / "history.json", json.dumps(history).encode())
