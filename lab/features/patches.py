"""Features for `auto`: the photo as a whole, and its most unusual patches.

A pinhole fills one of DINOv2's 256 patches and vanishes in their mean. So each patch is whitened
by the statistics of the dataset's own patches, and those that stand out are pooled apart.
"""

import copy
import hashlib

import numpy as np
import torch
from torch import Tensor

from lab.features.extractors import BATCH_SIZE, Extractor, extractor
from lab.features.resnet import ResNetStages
from lab.features.weights import backbone
from lab.tensors import Tensors

BLOCKS = (5, 8, 11)  # of DINOv2's twelve
WIDTH = 384
WHOLE_FEATURES = 4 * WIDTH + 256 + 512  # The columns after these describe unusual patches.
TOP_PATCHES = 3


class PatchFeatures(Extractor):
    side = 224
    centre: Tensor
    whitening: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.dino, self.resnet = backbone("dinov2", img_size=self.side), ResNetStages()
        self.register_buffer("centre", torch.zeros(len(BLOCKS), WIDTH))
        self.register_buffer("whitening", torch.eye(WIDTH).repeat(len(BLOCKS), 1, 1))

    def tokens(self, images: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For each block: patches [N, 256, WIDTH] and the class token [N, 1, WIDTH]."""
        return self.dino.forward_intermediates(
            images,
            indices=BLOCKS,
            return_prefix_tokens=True,
            norm=True,
            output_fmt="NLC",
            intermediates_only=True,
        )

    def pool(self, images: Tensor) -> list[Tensor]:
        return self.pooled(images, self.tokens(images))

    def pooled(self, images: Tensor, blocks: list[tuple[Tensor, Tensor]]) -> list[Tensor]:
        parts = [part for patches, token in blocks[1:] for part in (token[:, 0], patches.mean(1))]
        parts += [stage.mean((2, 3)).float().sqrt() for stage in self.resnet(images)[2:]]
        for block, (patches, _) in enumerate(blocks):
            white = (patches.float() - self.centre[block]) @ self.whitening[block]
            oddness = white.square().sum(2).sqrt()  # the Mahalanobis distance, [N, 256]
            top = oddness.topk(TOP_PATCHES).indices[..., None].expand(-1, -1, WIDTH)
            weights = (oddness - oddness.mean(1, keepdim=True)).relu().square() + 1e-6
            parts += [
                white.gather(1, top).mean(1),
                (weights[:, None] @ white)[:, 0] / weights.sum(1, keepdim=True),
            ]
        return parts


@torch.no_grad()
def patch_statistics(pixels: np.ndarray) -> Tensors:
    """The mean and whitening matrix of ordinary patches. It needs no labels."""
    net = extractor(PatchFeatures)
    batches = [
        net.tokens(net.images(batch.to(net.mean.device)))
        for batch in torch.from_numpy(pixels).split(BATCH_SIZE)
    ]
    centres, whitenings = [], []
    for block in range(len(BLOCKS)):
        patches = torch.cat([batch[block][0].flatten(0, 1) for batch in batches]).float().cpu()
        variances, axes = torch.linalg.eigh(torch.cov(patches.T))
        centres.append(patches.mean(0))
        whitenings.append(axes / (variances.clamp_min(0) + 1e-3 * variances.mean() + 1e-6).sqrt())
    return {"centre": torch.stack(centres), "whitening": torch.stack(whitenings)}


def patch_extractor(statistics: Tensors) -> PatchFeatures:
    """It shares the two networks with every other."""
    shared = extractor(PatchFeatures)
    own = copy.deepcopy(shared, memo={id(network): network for network in shared.children()})
    own.load_state_dict(statistics, strict=False)
    return own


def cache_name(statistics: Tensors) -> str:
    return f"patches-v1-{hashlib.sha256(statistics['centre'].numpy().tobytes()).hexdigest()[:12]}"
