"""Label every cell: small heads on frozen features, plus the distance to ordinary surface.

The distance is PatchCore's (Roth and others, 2022). There is one head for each fold, so the same
model gives out-of-fold maps of its training photos, and their mean on new ones.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lab.locating.eyes import PATCHES, Cells
from lab.locating.tiles import GRID
from lab.tensors import Tensors, frozen


class Locator(nn.Module):
    """Its state: `hidden` [heads, channels, width] and `output` [heads, width, 1 + classes], each
    with a bias; the `bank` of ordinary keys; the `novelty`'s gain and offset; the `blur`
    of each class's map, as a deviation in cells; and, if it learned from marks, a `cap` on the
    heads' log-odds."""

    def __init__(self, state: Tensors) -> None:
        super().__init__()
        self.state = frozen(state)

    def forward(self, cells: Cells) -> Tensor:
        """[tiles, classes, GRID, GRID]: each class's log-odds against the background."""
        return self.maps(cells, novelty(cells.keys, self.state["bank"]), slice(None))

    def maps(self, cells: Cells, distances: Tensor, heads: slice) -> Tensor:
        state = self.state
        hidden = state["hidden"][heads].transpose(0, 1).flatten(1)  # all heads side by side
        split = cells.coarse.shape[3]
        coarse = on_grid((cells.coarse @ hidden[:split]).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        units = (
            coarse + cells.fine @ hidden[split:] + state["hidden_bias"][heads].flatten().to(coarse)
        )
        output = state["output"][heads]
        logits = (units.relu() @ output.flatten(0, 1)).float() / len(output)
        logits = (logits + state["output_bias"][heads].mean(0)).permute(0, 3, 1, 2)
        odds = logits[:, 1:] - logits[:, :1]
        if "cap" in state:
            odds = state["cap"] * torch.tanh(odds / state["cap"])
        gain, offset = state["novelty"].unbind()
        return _smoothed(odds + gain * on_grid(distances[:, None]) + offset, state["blur"])


def novelty(keys: Tensor, bank: Tensor) -> Tensor:
    """[tiles, PATCHES, PATCHES]: the distance from each key to the nearest in the bank."""
    rows = keys.flatten(0, 2)
    nearness = torch.addmm(-bank.square().sum(1) / 2, rows, bank.T).amax(1).float()
    return (rows.square().sum(1) - 2 * nearness).clamp_min(1e-4).sqrt().view(-1, PATCHES, PATCHES)


def on_grid(coarse: Tensor) -> Tensor:
    return F.interpolate(coarse, GRID, mode="bilinear")


def _smoothed(maps: Tensor, deviations: Tensor) -> Tensor:
    cells = torch.arange(GRID, dtype=torch.float32)
    gaussians = (-(((cells[:, None] - cells) / deviations[:, None, None]) ** 2) / 2).softmax(2)
    with torch.autocast("cpu", enabled=False):
        return gaussians @ maps @ gaussians.mT
