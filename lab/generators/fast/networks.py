"""The encoder and decoder of `fast`. Shapes in comments are for width 32 at 128 px."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lab.features.resnet import STAGE_CHANNELS
from lab.generators.base import Random
from lab.generators.fast.critic import STAGES
from lab.generators.fast.tone import TONE_SIZE, with_tone
from lab.generators.layers import channel_means, doubled_kernel, grain, leaky

LAYOUT_CHANNELS, STYLE_SIZE, STYLE_VECTOR_SIZE = 4, 16, 64


def halvings(size: int) -> int:
    """From the image down to a layout grid of about 8×8."""
    return 3 if size <= 96 else 5 if size >= 224 and size % 32 == 0 else 4


def split_code(codes: Tensor, grid: int) -> tuple[Tensor, Tensor]:
    """The layout [N, 4, 8, 8] places the marks; the style [N, 16] is texture and tone."""
    layout = codes[:, :-STYLE_SIZE].reshape(-1, grid, grid, LAYOUT_CHANNELS).permute(0, 3, 1, 2)
    return layout, codes[:, -STYLE_SIZE:]


def join_code(layout: Tensor, style: Tensor) -> Tensor:
    return torch.cat([layout.permute(0, 2, 3, 1).flatten(1), style], 1).float()


class SpatialEncoder(nn.Module):
    """Label-free, as in the coating paper. It reads the pixels and their frozen features."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        patch, channels = 2 ** (halvings(size) - 2), [width, 2 * width, 4 * width]
        convolutions = [
            nn.Conv2d(3, width, patch, patch),
            *(nn.Conv2d(i, o, 3, 2, 1) for i, o in pairwise(channels)),
        ]
        self.stages = nn.ModuleList(  # 32×32², 64×16², 128×8²
            nn.Sequential(c, nn.BatchNorm2d(c.out_channels), leaky()) for c in convolutions
        )
        frozen, wide = STAGE_CHANNELS[:STAGES], channels[-1]
        self.fine = nn.Sequential(nn.Conv2d(frozen[1], wide, 2, 2), nn.BatchNorm2d(wide))
        self.coarse = nn.Sequential(nn.Conv2d(frozen[2], wide, 1), nn.BatchNorm2d(wide))
        self.texture = nn.Sequential(nn.BatchNorm1d(sum(frozen)), nn.Linear(sum(frozen), wide))
        self.layout = nn.Conv2d(wide, 2 * LAYOUT_CHANNELS, 3, padding=1)
        self.style = nn.Linear(sum(channels), 2 * (STYLE_SIZE - TONE_SIZE))

    def forward(self, x: Tensor, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The mean and log-variance of the code, but for its tone."""
        pooled = []
        for stage in self.stages:
            x = stage(x)
            pooled.append(channel_means(x))
        seen = F.leaky_relu(self.fine(features[1]) + self.coarse(features[2]), 0.2)
        x = x + F.adaptive_avg_pool2d(seen, (x.shape[2], x.shape[3]))
        means = torch.cat([channel_means(stage) for stage in features], 1).float()
        pooled[-1] = pooled[-1] + 0.5 * self.texture((means + 1e-3).sqrt())
        layouts, styles = self.layout(x).chunk(2, 1), self.style(torch.cat(pooled, 1)).chunk(2, 1)
        return join_code(layouts[0], styles[0]), join_code(layouts[1], styles[1]).clamp_max(10) - 4


class ModulatedBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, doubles: bool) -> None:
        super().__init__()
        self.doubles, self.fused = doubles, True
        self.convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(outputs, affine=False)
        self.modulation = nn.Linear(STYLE_VECTOR_SIZE, 2 * outputs)
        nn.init.normal_(self.modulation.weight, std=0.02)
        self.grain_gain = nn.Parameter(0.1 * torch.randn(outputs, 1, 1))

    def convolve(self, x: Tensor) -> Tensor:
        if not self.doubles:
            return self.convolution(x)
        if not self.fused:
            return self.convolution(F.interpolate(x, scale_factor=2))
        kernel = doubled_kernel(self.convolution.weight.flip(2, 3))
        return F.conv_transpose2d(x, kernel.transpose(0, 1), stride=2, padding=1)

    def forward(self, x: Tensor, style_vector: Tensor, random: Random) -> Tensor:
        x = self.norm(self.convolve(x))
        x = torch.addcmul(x, grain(x, 1, random), self.grain_gain.to(x.dtype))
        gain, bias = self.modulation(style_vector)[..., None, None].chunk(2, 1)
        return F.leaky_relu(torch.addcmul(bias, x, 1 + gain), 0.2, inplace=True)


class SpatialDecoder(nn.Module):
    """It stops at half size and writes 2×2 pixels a position: full-size maps are slow on a CPU."""

    def __init__(self, width: int, size: int, classes: int) -> None:
        super().__init__()
        self.grid = size // 2 ** halvings(size)
        self.label, self.style = (
            nn.Embedding(classes, STYLE_VECTOR_SIZE),
            nn.Linear(STYLE_SIZE, STYLE_VECTOR_SIZE),
        )
        # The mapping network. Stored weights know it by this name.
        self.mood = nn.Sequential(leaky(), nn.Linear(STYLE_VECTOR_SIZE, STYLE_VECTOR_SIZE), leaky())
        # 128×8², 192×8², 128×16², 64×32², 64×32², 32×64²
        plan = [(4, False), (6, False), (4, True), (2, True), (2, False), (1, True), (1, True)][
            : halvings(size) + 2
        ]
        channels = [LAYOUT_CHANNELS, *(width * factor for factor, _ in plan)]
        self.blocks = nn.ModuleList(
            ModulatedBlock(i, o, doubles)
            for (i, o), (_, doubles) in zip(pairwise(channels), plan, strict=True)
        )
        self.grain, self.grain_gain = (
            nn.Conv2d(4, channels[-1], 1, bias=False),
            nn.Linear(STYLE_VECTOR_SIZE, channels[-1]),
        )
        self.pixels = nn.Conv2d(channels[-1], 12, 3, padding=1, bias=False)
        with torch.no_grad():  # Equal filters start it off grey, with no chequerboard.
            self.pixels.weight.copy_(0.5 * self.pixels.weight[:1].clone())

    def forward(self, codes: Tensor, labels: Tensor, random: Random = None) -> Tensor:
        x, style = split_code(codes, self.grid)
        style_vector = self.mood(self.style(style) + self.label(labels))
        for block in self.blocks:
            x = block(x, style_vector, random)
        x = torch.addcmul(
            x, self.grain(grain(x, 4, random)), 0.3 * self.grain_gain(style_vector)[..., None, None]
        )
        return with_tone(F.pixel_shuffle(self.pixels(x), 2).float(), style[:, -TONE_SIZE:])
