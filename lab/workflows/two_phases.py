"""The coating paper's model after each of its phases, as it ships for the fifth lesson."""

import json
from functools import cache

import numpy as np
import torch

from lab.bundled import BUNDLED
from lab.data.coating import DEFECTS, render
from lab.generators import GENERATORS
from lab.generators.sampling.sampler import Sampler
from lab.generators.settings import GeneratorSettings
from lab.tensors import read_tensors, under
from lab.threads import on_lasting_thread

FOLDER = BUNDLED / "checkpoints" / "two-phases"
PHASES = ("vae", "gan")
CLASSES = sorted(DEFECTS)
# The lesson shows the layers as printed.
SETTINGS = GeneratorSettings(model="dccvae-acwgan-gp", size=64, textured=False)


def histories() -> dict[str, list[dict[str, float]]]:
    """Each phase's losses."""
    return json.loads((FOLDER / "history.json").read_bytes())


@cache
def _sampler(phase: str) -> Sampler:
    """The file holds the two decoders and the prior. Sampling needs no encoder."""
    kind, state = GENERATORS[SETTINGS.model], read_tensors(FOLDER / "weights.safetensors")
    model = kind(kind.fitted_to(SETTINGS, torch.device("cpu")), len(CLASSES))
    model.load_state_dict(model.state_dict() | under("shared", state) | under(phase, state))
    return Sampler(model.eval())


@on_lasting_thread
def samples(name: str, count: int, seed: int) -> dict[str, np.ndarray]:
    """Simulated photos of a class, then the same codes as each phase decodes them."""
    drawn = {phase: _sampler(phase).sample(CLASSES.index(name), count, seed) for phase in PHASES}
    return {"photos": np.stack([render(name, number, seed + 1) for number in range(count)])} | drawn
