"""The critic of `fast`: heads on frozen features, as in projected GANs (Sauer et al., 2021)."""

import torch
from torch import Tensor, nn

from lab.features.resnet import STAGE_CHANNELS
from lab.generators.layers import channel_means, leaky

STAGES = 3
TEXTURE_SIZE = 2 * sum(STAGE_CHANNELS[:STAGES])


def texture(features: Tensor) -> Tensor:
    """[N, 2 × channels]: each channel's mean and deviation."""
    if features.dtype == torch.float16:  # The square of a sharp pinhole's would overflow.
        features = features.float()
    mean, square = channel_means(features).float(), channel_means(features * features).float()
    return torch.cat([mean, (square - mean * mean).clamp_min(1e-4).sqrt()], 1)


def _for_label(scores: Tensor, labels: Tensor) -> Tensor:
    """A head has one output a class, and a last one that all classes share."""
    own = scores.gather(
        1, labels.view(-1, *[1] * (scores.ndim - 1)).expand(-1, 1, *scores.shape[2:])
    )
    return (own + scores[:, -1:]).float()


class Heads(nn.Module):
    """Patch heads judge each place; the whole-image head notices a missing defect."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        one, two, three = STAGE_CHANNELS[:STAGES]
        bodies: list[tuple[list[nn.Module], int]] = [
            ([nn.Conv2d(3, width, 4, 4), leaky(), nn.Conv2d(width, width, 3, 2, 1)], width),
            ([nn.Conv2d(one, width, 2, 2)], width),
            ([nn.Conv2d(two, 2 * width, 1)], 2 * width),
            ([nn.Conv2d(three, 2 * width, 1)], 2 * width),
        ]
        self.patches = nn.ModuleList(
            nn.Sequential(*body, leaky(), nn.Conv2d(n, classes + 1, 1)) for body, n in bodies
        )
        self.whole = nn.Sequential(
            nn.Linear(TEXTURE_SIZE, 256), leaky(), nn.Linear(256, classes + 1)
        )

    def patch_scores(self, images: Tensor, features: list[Tensor], labels: Tensor) -> list[Tensor]:
        inputs = [images, *features]
        return [_for_label(head(x), labels) for head, x in zip(self.patches, inputs, strict=True)]

    def whole_score(self, textures: Tensor, labels: Tensor) -> Tensor:
        return _for_label(self.whole(textures), labels)
