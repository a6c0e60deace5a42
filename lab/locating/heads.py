"""Train the locator's heads, all folds at once, on cells drawn from the training tiles."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lab import progress
from lab.device import fast_dtype
from lab.locating.eyes import PATCHES, Cells
from lab.locating.locator import on_grid
from lab.locating.scenes import BACKGROUND, Scene
from lab.tensors import Tensors

DEFECT_CELLS, PLAIN_CELLS, NOVEL_CELLS = 48, 36, 36  # from each tile
DEFECT_SHARE = 0.4  # of a batch
WIDTH, STEPS, BATCH, RATE = 96, 350, 384, 5e-3
NOISE, DROPOUT = 0.5, 0.2  # on the whitened inputs; a few dozen specimens are soon memorised

_spread = (
    on_grid(torch.eye(PATCHES**2).view(1, -1, PATCHES, PATCHES))[0].flatten(1).T
)  # [cells, patches]


class Drawn(NamedTuple):
    features: Tensor  # [cells, channels]
    targets: Tensor
    weights: Tensor
    folds: Tensor


def draw(
    cells: Cells, tile: int, targets: Tensor, novelty: Tensor, scene: Scene, random: torch.Generator
) -> Drawn:
    """Defect cells, random background, and the background that is most easily mistaken."""
    targets, luck = targets.flatten(), torch.rand(targets.numel(), generator=random)
    is_defect, is_plain = targets > BACKGROUND, targets == BACKGROUND
    novelty = novelty.flatten() + novelty.std() * luck
    wanted = (
        (is_defect, luck, DEFECT_CELLS),
        (is_plain, luck, PLAIN_CELLS),
        (is_plain, novelty, NOVEL_CELLS),
    )
    rows = torch.cat(
        [
            rank.masked_fill(~allowed, -1).topk(min(count, int(allowed.sum()))).indices
            for allowed, rank, count in wanted
        ]
    )
    area = int(is_defect.sum())
    weights = torch.ones(len(rows))
    taken = min(area, DEFECT_CELLS)
    # A small defect counts nearly as much as a large one.
    weights[:taken] = scene.weight * area**0.25 / max(1, taken)
    coarse, fine = cells.coarse[tile].flatten(0, 1), cells.fine[tile].flatten(0, 1)
    features = torch.cat([_spread[rows] @ coarse, fine[rows]], 1).bfloat16()
    return Drawn(features, targets[rows], weights, torch.full((len(rows),), scene.fold))


def _chances(drawn: Drawn) -> Tensor:
    """Rare classes are drawn more often than they occur, though less than common ones."""
    is_defect = drawn.targets > BACKGROUND
    chances = drawn.weights / torch.bincount(drawn.targets, drawn.weights)[drawn.targets].sqrt()
    totals = torch.where(
        is_defect,
        chances[is_defect].sum() / DEFECT_SHARE,
        chances[~is_defect].sum() / (1 - DEFECT_SHARE),
    )
    return chances / totals


def train_heads(drawn: Drawn, heads: int, classes: int, random: torch.Generator) -> Tensors:
    """Head `n` never sees fold `n`."""
    dtype, channels = fast_dtype(torch.device("cpu")), drawn.features.shape[1]
    state = {
        "hidden": 0.5 * torch.randn(heads, channels, WIDTH, generator=random) / channels**0.5,
        "hidden_bias": torch.zeros(heads, 1, WIDTH),
        "output": torch.zeros(heads, WIDTH, 1 + classes),
        "output_bias": torch.zeros(heads, 1, 1 + classes),
    }
    optimizer = torch.optim.Adam([value.requires_grad_() for value in state.values()], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, STEPS, pct_start=0.1)
    chances = _chances(drawn)
    batches = [
        torch.multinomial(chances * (drawn.folds != head), STEPS * BATCH, True, generator=random)
        for head in range(heads)
    ]
    # Drawing noise would cost more than the step, so each step takes a new window of these.
    noise = (NOISE * torch.randn(BATCH + STEPS, channels, generator=random)).to(dtype)
    kept = ((torch.rand(noise.shape, generator=random) > DROPOUT) / (1 - DROPOUT)).to(dtype)
    for step, rows in enumerate(torch.stack(batches).view(heads, STEPS, BATCH).unbind(1)):
        progress.report(step / STEPS, "Learning where defects are")
        window, now = (
            slice(step, step + BATCH),
            {key: value.to(dtype) for key, value in state.items()},
        )
        inputs = drawn.features.index_select(0, rows.flatten()).view(heads, BATCH, -1).to(dtype)
        inputs = torch.addcmul(noise[window], inputs, kept[window])
        units = torch.baddbmm(now["hidden_bias"], inputs, now["hidden"]).relu()
        logits = torch.baddbmm(now["output_bias"], units, now["output"]).float()
        optimizer.zero_grad()
        F.cross_entropy(logits.mT, drawn.targets[rows]).backward()
        optimizer.step()
        schedule.step()
    return {key: value.detach() for key, value in state.items()}
