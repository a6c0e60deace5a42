"""What can be measured in a picture of a defect, and so what a slider can be named after."""

import numpy as np
import torch
from torch import Tensor

from lab.finishing.described import GRID, Described

# Each trait's name, and the least change in it that the eye can see.
TRAITS = {
    "Darker to lighter": 0.02,  # of the range
    "Fainter to stronger": 0.15,  # a logarithm, as are the next two
    "Fewer to more marks": 0.15,
    "Shorter to longer": 0.1,
    "Left to right": 0.04,  # of the side
    "Higher to lower": 0.04,
    "Cooler to warmer": 0.02,
}


def traits_of(pixels: np.ndarray) -> Tensor:
    """[N, traits], in the order of TRAITS."""
    images = Described(pixels)
    energy = images.mark_energy.flatten(1)
    marks = (energy - energy.mean(1, keepdim=True)).clamp_min(0) + 1e-12
    shares = marks / marks.sum(1, keepdim=True)
    places = torch.cartesian_prod(torch.arange(GRID), torch.arange(GRID)) / GRID  # [cells, y and x]
    centre = shares @ places
    offsets = places - centre[:, None]
    moments = (shares[..., None] * offsets).mT @ offsets
    red, _, blue = (colour := images.tone[:, :3]).unbind(1)
    measured = [
        colour.mean(1),
        (energy.topk(8).values.mean(1) + 1e-8).log() / 2,
        -shares.square().sum(1).log(),
        (torch.linalg.eigvalsh(moments)[:, -1] + 1e-6).log() / 2,
        centre[:, 1],
        centre[:, 0],
        red - blue,
    ]
    return torch.stack(measured, 1)


def holds(trait: str, sweep: Tensor) -> bool:
    """Does the trait rise visibly over these rows of traits, without falling back on the way?"""
    steps = sweep[:, list(TRAITS).index(trait)].diff()
    return bool(steps.sum() >= TRAITS[trait] and steps.min() >= -0.1 * steps.sum())
