"""Join the shading of overlapping patches by its gradients (Pérez, Gangnet and Blake, 2003).

Two walls of different colours then meet without a step, and a large mark keeps its body.
"""

import torch
from torch import Tensor

from lab.finishing.described import GRID

# The guide decides what varies over more than 2π/√this cells: the colour, and the broadest light.
GUIDE_WEIGHT = 0.003

_difference = torch.eye(GRID).diff(dim=0)  # [GRID - 1, GRID]
_eigenvalues, _cosines = torch.linalg.eigh(_difference.T @ _difference)


def poisson_blend(layers: Tensor, weights: Tensor, guide: Tensor) -> Tensor:
    """[3, GRID, GRID], from `layers` [N, 3, GRID, GRID] and `weights` [N, 1, GRID, GRID].

    It is the image whose gradients are nearest to the layers', with a weak pull towards `guide`.
    """

    def gradient(axis: int) -> Tensor:
        both = torch.minimum(weights.narrow(axis, 0, GRID - 1), weights.narrow(axis, 1, GRID - 1))
        return (both * layers.diff(dim=axis)).sum(0) / both.sum(0)

    # Solved for the change from the guide, which is small, so that float32 is enough.
    down, across = gradient(2) - guide.diff(dim=1), gradient(3) - guide.diff(dim=2)
    spectrum = _cosines.T @ (_difference.T @ down + across @ _difference) @ _cosines
    spectrum /= _eigenvalues[:, None] + _eigenvalues + GUIDE_WEIGHT
    return guide + _cosines @ spectrum @ _cosines.T
