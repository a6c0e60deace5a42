"""Kernel herding (Chen, Welling and Smola, 2010): the candidates that best cover a real set."""

import torch
from torch import Tensor

from lab.finishing.described import gaps, spread_of


def herd(candidates: Tensor, real: Tensor, count: int, reluctance: Tensor) -> list[int]:
    """Rows of `candidates`. One of a higher `reluctance` is taken only to reach the count."""
    scale = spread_of(real)
    width = gaps(real, real, scale).median() + 1e-9
    pull = (-gaps(candidates, real, scale) / width).exp().mean(1) - 10 * reluctance
    push = (-gaps(candidates, candidates, scale) / width).exp()
    crowding, chosen = torch.zeros(len(candidates)), []
    for step in range(count):
        chosen.append(row := int((pull - crowding / (step + 1)).argmax()))
        crowding += push[row]
        pull[row] = -torch.inf
    return chosen
