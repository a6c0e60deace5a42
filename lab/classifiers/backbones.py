"""The concrete paper's five backbones: `:frozen` or `:tuned` from ImageNet, or from `:scratch`."""

from typing import Any
from urllib.error import URLError

from torch import Tensor, nn

from lab.classifiers import CLASSIFIERS
from lab.classifiers.neural import Neural, Recipe
from lab.errors import LabError
from lab.features.weights import backbone

BACKBONES = ("alexnet", "vgg16", "resnet50", "inception-v3", "mobilenet-v2")
RATES = {"frozen": 3e-3, "tuned": 1e-4, "scratch": 3e-4}


class FeatureMap(nn.Module):
    def __init__(self, net: Any) -> None:
        super().__init__()
        net.pre_logits = nn.Identity()  # VGG's two dense layers: 120 million unused weights
        self.net = net

    def forward(self, images: Tensor) -> Tensor:
        return self.net.forward_features(images)


def _alexnet(pretrained: bool) -> nn.Module:
    from torchvision.models import alexnet

    try:
        return alexnet(weights="DEFAULT" if pretrained else None, progress=False).features
    except URLError as error:
        raise LabError(
            "AlexNet's pretrained weights come from PyTorch's own site, which could not be "
            "reached. "
            "Use alexnet:scratch, or try again online."
        ) from error


class Backbone(Neural):
    def recipe(self, on_gpu: bool, fresh: bool) -> Recipe:
        model, _, mode = self.name.partition(":")
        mode = mode or ("scratch" if model == "alexnet" else "frozen")
        pretrained = fresh and mode != "scratch"
        side, batch_size = (224, 64) if on_gpu else (96, 16)
        shared = side, batch_size, RATES[mode], mode == "frozen"
        if model == "alexnet":
            return Recipe(_alexnet(pretrained), 256, *shared)
        net = backbone(model, pretrained)
        mean, std = net.pretrained_cfg["mean"], net.pretrained_cfg["std"]
        return Recipe(FeatureMap(net), net.num_features, *shared, mean=mean, std=std)


for _model in BACKBONES:
    for _suffix in ("", *(f":{mode}" for mode in RATES)):
        CLASSIFIERS.add(_model + _suffix, Backbone)
