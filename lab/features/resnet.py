"""A frozen ResNet-18 that hands back each stage's feature map."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from lab.features.weights import backbone

STAGE_CHANNELS = (64, 128, 256, 512)


class MaxPool(nn.Module):
    """3×3 with stride 2. On a CPU, torch's own also finds indices, and takes six times as long."""

    def forward(self, maps: Tensor) -> Tensor:
        is_plain = maps.is_cpu and not maps.requires_grad and not torch.compiler.is_exporting()
        if not is_plain or maps.shape[2] % 2 or maps.shape[3] % 2:
            return F.max_pool2d(maps, 3, 2, 1)
        for axis in (2, 3):
            even, odd = maps.unflatten(axis, (-1, 2)).unbind(axis + 1)
            maps, count = torch.maximum(even, odd), even.shape[axis] - 1
            maps.narrow(axis, 1, count).clamp_min_(odd.narrow(axis, 0, count))
        return maps


class ResNetStages(nn.Module):
    def __init__(self, stages: int = 4) -> None:
        super().__init__()
        net = backbone("resnet18").eval()
        # Frozen, so each BatchNorm folds into its convolution. ReLU commutes with max-pooling,
        # and after it touches a quarter of the values.
        self.stem = nn.Sequential(fuse_conv_bn_eval(net.conv1, net.bn1), MaxPool(), nn.ReLU())
        self.stages = nn.ModuleList([net.layer1, net.layer2, net.layer3, net.layer4][:stages])
        blocks: list[Any] = [block for stage in self.stages for block in stage.children()]
        for block in blocks:
            block.conv1, block.bn1 = fuse_conv_bn_eval(block.conv1, block.bn1), nn.Identity()
            block.conv2, block.bn2 = fuse_conv_bn_eval(block.conv2, block.bn2), nn.Identity()
            if block.downsample:
                block.downsample = fuse_conv_bn_eval(*block.downsample)
        self.requires_grad_(False)

    def forward(self, images: Tensor, stages: int = 4) -> list[Tensor]:
        maps = [self.stem(images)]  # [N, 64, side / 4, side / 4]
        for stage in list(self.stages)[:stages]:
            maps.append(stage(maps[-1]))
        return maps[1:]
