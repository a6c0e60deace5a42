"""Kernel herding (Chen, Welling and Smola, 2010): the candidates that best cover a real set."""

import torch
from torch import Tensor

from lab.finishing.described import gaps, spread_of

LATE_FEATURES = 256 + 512  # ResNet-18's last two stages. A set should cover marks, not lighting.


def herd(candidates: Tensor, real: Tensor, count: int, is_last_resort: Tensor) -> list[int]:
    """Rows of `candidates`. Those marked as a last resort are taken only to reach the count."""
    candidates, real = candidates[:, -LATE_FEATURES:], real[:, -LATE_FEATURES:]
    scale = spread_of(real)
    width = gaps(real, real, scale).median() + 1e-9
    pull = (-gaps(candidates, real, scale) / width).exp().mean(1) - 10 * is_last_resort
    push = (-gaps(candidates, candidates, scale) / width).exp()
    crowding, chosen = torch.zeros(len(candidates)), []
    for step in range(count):
        chosen.append(row := int((pull - crowding / (step + 1)).argmax()))
        crowding += push[row]
        pull[row] = -torch.inf
    return chosen
