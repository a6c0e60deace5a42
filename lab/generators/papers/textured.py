"""The default preset's decoder and critic for the coating paper's GAN.

As printed, the pair draws the fine texture of a surface as a regular pattern. See docs/methods.md.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lab.generators.base import Random
from lab.generators.layers import (
    Critic,
    Decoder,
    channel_means,
    doubled_kernel,
    grain,
    stage_channels,
)

DETAIL_GAIN, FAINT = 8, 0.1  # FAINT is in standard units; stronger detail gains less and less.
# A pooled feature is one weight's input where a dense head has many, so it needs a gain to keep up.
SCORE_GAIN, LABEL_GAIN = 8, 4


class ResizeConvolution(nn.ConvTranspose2d):
    """Doubling, then a convolution, which leaves no chequerboard (Odena and others, 2016)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3)

    def forward(self, x: Tensor, output_size: list[int] | None = None) -> Tensor:
        return F.conv_transpose2d(x, doubled_kernel(self.weight) / 2, self.bias, 2, padding=1)


class TexturedDecoder(Decoder):
    """Each stage adds noise, as in StyleGAN (Karras and others, 2019)."""

    def __init__(self, width: int, size: int, classes: int) -> None:
        super().__init__(width, size, True, classes, ResizeConvolution)
        # Only the GAN's copy learns them: a reconstruction loss would shrink them to nothing.
        self.grain_gains = nn.ParameterList(
            0.05 * torch.randn(channels, 1, 1) for channels in reversed(stage_channels(width)[1:-1])
        ).requires_grad_(False)

    def grown(self, x: Tensor, random: Random) -> Tensor:
        for stage, gain in zip(self.stages, self.grain_gains, strict=True):
            doubling, norm, activation, block = stage.children()
            x = norm(doubling(x))
            x = block(activation(torch.addcmul(x, grain(x, 1, random), gain.to(x.dtype))))
        return x


class TexturedCritic(Critic):
    """It scores an image as one of its class, and by the mean of each feature too."""

    def __init__(self, width: int, size: int, classes: int) -> None:
        super().__init__(width, size, classes, regularised=False)
        channels = stage_channels(width)[1:]
        self.layout_score = nn.Linear(self.score.in_features, classes)
        self.texture_score = nn.Linear(sum(channels), classes)
        self.label = nn.Linear(2 * sum(channels[-2:]), classes)  # means and maxima

    def forward(self, images: Tensor, labels: Tensor | None = None) -> tuple[Tensor, Tensor]:
        assert labels is not None
        maps = [images]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        means = [channel_means(stage) for stage in maps[1:]]
        maxima = [stage.amax((2, 3)) for stage in maps[-2:]]
        layout = maps[-1].permute(0, 2, 3, 1).flatten(1)
        scores = (  # [N, classes]
            self.score(layout).float()
            + self.layout_score(layout).float()
            + SCORE_GAIN * self.texture_score(torch.cat(means, 1)).float()
        )
        is_own = labels[:, None] == torch.arange(scores.shape[1], device=labels.device)
        logits = self.label(LABEL_GAIN * torch.cat([*means[-2:], *maxima], 1)).float()
        return (scores * is_own).sum(1), logits


def with_detail_raised(images: Tensor) -> Tensor:
    """A Wasserstein critic weighs a difference by its size, and would pass over faint texture.

    Call it outside autocast: the detail is finer than half precision.
    """
    pixels = torch.arange(images.shape[-1], device=images.device)
    weights = (2 - (pixels[:, None] - pixels).abs()).clamp_min(0)  # 1, 2, 1
    blur = weights / weights.sum(1, keepdim=True)
    detail = (images - blur @ images @ blur.T) / FAINT
    asinh = (detail + (detail.square() + 1).sqrt()).log()  # Torch's own is not vectorised on a CPU.
    return images + DETAIL_GAIN * FAINT * asinh
