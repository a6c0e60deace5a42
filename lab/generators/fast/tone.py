"""A photo's tone, its mean colour and its contrast, is measured and put back rather than learned.

With the tone taken out, a faint crack in smooth plaster weighs about as much as moss on brick.
"""

import torch
from torch import Tensor

from lab.generators.layers import channel_means

TONE_SIZE = 4
LEVELLING = 0.8  # At 1, a blank photo's sensor noise would count as much as any defect.


def tone_of(images: Tensor) -> Tensor:
    """[N, 4]: green, two colour contrasts, and the log of the contrast.

    In red, green and blue, the prior's small errors would tint grey photos.
    """
    colour = channel_means(images)
    variance = (images - colour[..., None, None]).square().mean((1, 2, 3))
    red, green, blue = colour.unbind(1)
    level = LEVELLING / 2 * (variance + 0.003).log()
    return torch.stack([green, (red + blue) / 2 - green, (red - blue) / 2, level], 1)


def _colour_and_contrast(tone: Tensor) -> tuple[Tensor, Tensor]:
    green, purple, warm, level = tone[..., None, None].split(1, 1)
    colour = torch.cat([green + purple + warm, green, green + purple - warm], 1)
    return colour, level.clamp(-5, 2).exp()


def levelled(images: Tensor, tone: Tensor) -> Tensor:
    """At about one contrast, with half of the colour left as context."""
    colour, contrast = _colour_and_contrast(tone)
    return torch.addcmul(0.5 * colour, images - colour, 0.7 / contrast)


def with_tone(pattern: Tensor, tone: Tensor) -> Tensor:
    colour, contrast = _colour_and_contrast(tone)
    return torch.addcmul(colour, pattern - channel_means(pattern)[..., None, None], contrast)
