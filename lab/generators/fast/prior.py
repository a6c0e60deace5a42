"""The learned prior of `fast`: a small flow from noise to codes (Lipman and others, 2023).

A Gaussian would smear one scratch over every place that scratches occur; a flow picks one place.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lab.generators.fast.networks import (
    LAYOUT_CHANNELS,
    STYLE_SIZE,
    join_code,
    split_code,
)
from lab.generators.layers import channel_means

BLOCKS, CONTEXT_SIZE = 3, 256
SAMPLING_STEPS = 4


class FlowPrior(nn.Module):
    mean: Tensor
    std: Tensor
    frequencies: Tensor

    def __init__(self, width: int, grid: int, classes: int) -> None:
        super().__init__()
        self.grid = grid
        self.label, self.start = (
            nn.Embedding(classes, CONTEXT_SIZE),
            nn.Linear(STYLE_SIZE + 8, CONTEXT_SIZE),
        )
        self.lift = nn.Conv2d(LAYOUT_CHANNELS, width, 3, padding=1)
        self.position = nn.Parameter(torch.zeros(1, width, grid, grid))
        self.gather = nn.ModuleList(
            nn.Linear(CONTEXT_SIZE + width, CONTEXT_SIZE) for _ in range(BLOCKS + 1)
        )
        self.modulate = nn.ModuleList(nn.Linear(CONTEXT_SIZE, 2 * width) for _ in range(BLOCKS))
        self.spread = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(BLOCKS))
        self.mix = nn.ModuleList(nn.Conv2d(width, width, 1) for _ in range(BLOCKS))
        self.layout, self.style = (
            nn.Conv2d(width, LAYOUT_CHANNELS, 1),
            nn.Linear(CONTEXT_SIZE, STYLE_SIZE),
        )
        code_size = LAYOUT_CHANNELS * grid**2 + STYLE_SIZE
        self.register_buffer("mean", torch.zeros(code_size))
        self.register_buffer("std", torch.ones(code_size))
        self.register_buffer("frequencies", torch.tensor([1.5, 3, 6, 12]))

    def velocity(self, points: Tensor, times: Tensor, labels: Tensor) -> Tensor:
        """`times` is [N, 1], from 0 at noise to 1 at a standardised code."""
        layout, style = split_code(points, self.grid)
        angles = times * self.frequencies
        context = self.start(torch.cat([style, angles.sin(), angles.cos()], 1)) + 0.5 * self.label(
            labels
        )
        x = self.lift(layout)
        x = x + self.position.to(x.dtype)
        for block, gather in enumerate(self.gather):
            context = context + gather(F.silu(torch.cat([context, channel_means(x)], 1)))
            if block < BLOCKS:
                gain, bias = self.modulate[block](F.silu(context))[..., None, None].chunk(2, 1)
                x = x + self.mix[block](
                    F.silu(torch.addcmul(bias, self.spread[block](x), 1 + gain))
                )
        return join_code(self.layout(x), self.style(F.silu(context)))

    def loss(self, codes: Tensor, labels: Tensor) -> Tensor:
        self.mean.lerp_(codes.mean(0), 0.02)
        self.std.lerp_(codes.std(0) + 1e-3, 0.02)
        targets = (codes - self.mean) / self.std
        noise, times = torch.randn_like(targets), torch.rand(len(codes), 1, device=codes.device)
        errors = (
            self.velocity(torch.lerp(noise, targets, times), times, labels) - (targets - noise)
        ).square()
        return errors[:, :-STYLE_SIZE].mean() + 0.3 * errors[:, -STYLE_SIZE:].mean()

    def forward(self, points: Tensor, labels: Tensor) -> Tensor:
        """Noise to codes, by the midpoint rule."""
        step = 1 / SAMPLING_STEPS
        for number in range(SAMPLING_STEPS):
            times = torch.full_like(points[:, :1], number * step)
            halfway = points + step / 2 * self.velocity(points, times, labels)
            points = points + step * self.velocity(halfway, times + step / 2, labels)
        return points * self.std + self.mean
