"""The coating paper's networks. Shapes in comments are the `paper` preset's: width 128, 128 px."""

from collections.abc import Callable
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lab.generators.base import Random, normal

CODE_SIZE = 100
SLOPE = 0.2


def leaky() -> nn.Module:
    return nn.LeakyReLU(SLOPE, inplace=True)


def channel_means(x: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(x, 1).flatten(1)  # Far quicker than `mean` in channels-last.


def grain(like: Tensor, channels: int, random: Random) -> Tensor:
    count, _, height, width = like.shape
    return (
        normal((count, height, width, channels), like.device, random)
        .to(like.dtype)
        .permute(0, 3, 1, 2)
    )


def doubled_kernel(kernel: Tensor) -> Tensor:
    """Doubling then a 3×3 convolution is one 4×4 transposed one, at 4/9 of the arithmetic."""
    k = F.pad(kernel, [1, 1, 1, 1])
    return k[..., 1:, 1:] + k[..., :-1, 1:] + k[..., 1:, :-1] + k[..., :-1, :-1]


def stage_channels(width: int) -> list[int]:
    return [3, width, 2 * width, 4 * width, 8 * width]


class AttentionResidual(nn.Module):
    """R: three convolutions and squeeze-and-excitation, added to the input."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        first, second, third = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(3))
        self.convolutions = nn.Sequential(first, leaky(), second, leaky(), third)
        squeezed = max(4, channels // 16)
        self.attention = nn.Sequential(
            nn.Linear(channels, squeezed), nn.ReLU(), nn.Linear(squeezed, channels), nn.Sigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        change = self.convolutions(x)
        gate = self.attention(channel_means(change))  # [N, C]
        return F.leaky_relu(torch.addcmul(x, change, gate[..., None, None]), SLOPE, inplace=True)


def _stage(convolution: nn.Module, channels: int, residual: bool) -> nn.Module:
    block = [AttentionResidual(channels)] if residual else []
    return nn.Sequential(convolution, nn.BatchNorm2d(channels), leaky(), *block)


def _up(inputs: int, outputs: int) -> nn.Module:
    return nn.ConvTranspose2d(inputs, outputs, 3, stride=2, padding=1, output_padding=1)


def with_labels(values: Tensor, labels: Tensor, classes: int) -> Tensor:
    """Append the one-hot label; `classes` is 0 for a network that sees none."""
    one_hot = labels[:, None] == torch.arange(classes, device=labels.device)
    return torch.cat([values, one_hot.to(values.dtype)], dim=1)


class Encoder(nn.Module):
    def __init__(self, width: int, size: int, residual: bool, classes: int = 0) -> None:
        super().__init__()
        self.classes = classes
        self.stages = nn.Sequential(  # 128×64², 256×32², 512×16², 1024×8²
            *(
                _stage(nn.Conv2d(i, o, 3, 2, 1), o, residual)
                for i, o in pairwise(stage_channels(width))
            )
        )
        features = 8 * width * (size // 16) ** 2
        self.gain = features**-0.5  # Keeps one RMSProp step from throwing the wide heads far.
        self.mean, self.log_variance = (nn.Linear(features + classes, CODE_SIZE) for _ in range(2))

    def forward(self, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        flat = self.stages(images).permute(0, 2, 3, 1).flatten(1) * (16 * self.gain)
        features = with_labels(flat, labels, self.classes)
        return self.mean(features).float(), self.log_variance(features).float().clamp(-20, 10)


class Decoder(nn.Module):
    """Also the generator: one architecture, so that the hand-over copies it whole."""

    def __init__(
        self,
        width: int,
        size: int,
        residual: bool,
        classes: int = 0,
        up: Callable[[int, int], nn.Module] = _up,
    ) -> None:
        super().__init__()
        self.classes, self.side = classes, size // 16
        self.dense = nn.Linear(CODE_SIZE + classes, 8 * width * self.side**2)  # 110 → 1024×8²
        with torch.no_grad():  # One active label input starts with the say of many code inputs.
            self.dense.weight[:, CODE_SIZE:] *= 5
        self.start = nn.Sequential(nn.BatchNorm2d(8 * width), leaky())
        self.stages = nn.Sequential(  # 512×16², 256×32², 128×64²
            *(_stage(up(i, o), o, residual) for i, o in pairwise(stage_channels(width)[:0:-1]))
        )
        self.last = up(width, 3)  # 3×128²

    def forward(self, codes: Tensor, labels: Tensor, random: Random = None) -> Tensor:
        """Before the output activation."""
        x = self.dense(with_labels(codes, labels, self.classes))
        x = x.unflatten(1, (self.side, self.side, -1)).permute(0, 3, 1, 2)
        return self.last(self.grown(self.start(x), random)).float()

    def grown(self, x: Tensor, random: Random) -> Tensor:
        return self.stages(x)


class Critic(nn.Module):
    """LayerNorm, since BatchNorm would couple the samples under the gradient penalty."""

    def __init__(self, width: int, size: int, classes: int, regularised: bool) -> None:
        super().__init__()
        stages: list[nn.Module] = []  # 128×64², 256×32², 512×16², 1024×8²
        for inputs, outputs in pairwise(stage_channels(width)):
            layers = [nn.Conv2d(inputs, outputs, 3, 2, 1), leaky()]
            nn.init.kaiming_normal_(layers[0].weight, SLOPE)  # type: ignore[arg-type]
            if regularised and stages:  # The first stage has no normalisation.
                layers.append(nn.GroupNorm(1, outputs))
            if regularised:
                layers.append(nn.Dropout(0.5))
            stages.append(nn.Sequential(*layers))
        self.stages = nn.Sequential(*stages)
        features = 8 * width * (size // 16) ** 2
        self.score, self.label = nn.Linear(features, 1), nn.Linear(features, classes)

    def forward(self, images: Tensor, labels: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """A linear score [N], which is blind to the labels, and class logits [N, classes]."""
        features = self.stages(images).permute(0, 2, 3, 1).flatten(1)
        return self.score(features).float()[:, 0], self.label(features).float()
