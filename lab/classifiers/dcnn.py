"""The coating paper's DCNN. `dcnn:paper` is as printed; `dcnn` learns in a few hundred steps."""

from torch import nn

from lab.classifiers import CLASSIFIERS
from lab.classifiers.neural import Neural, Recipe


def dcnn_body(width: int, as_printed: bool) -> nn.Module:
    """Four blocks of two convolutions, with max-pooling after the first three."""
    layers: list[nn.Module] = []
    inputs = 3
    for block, channels in enumerate(width * 2**n for n in range(4)):  # 32, 64, 128, 256
        for _ in range(2):
            layers.append(nn.Conv2d(inputs, channels, 3, padding=1, bias=as_printed))
            layers += [] if as_printed else [nn.BatchNorm2d(channels)]
            layers.append(nn.LeakyReLU(0.2, inplace=True))
            inputs = channels
        layers += [nn.Dropout(0.5)] if as_printed else []
        layers += [nn.MaxPool2d(2)] if block < 3 else []
    return nn.Sequential(*layers)


class Dcnn(Neural):
    def recipe(self, on_gpu: bool, fresh: bool) -> Recipe:
        if self.name == "dcnn:paper":
            return Recipe(
                dcnn_body(32, True), 256, side=128, batch_size=64, rate=2e-4, as_printed=True
            )
        return Recipe(
            dcnn_body(16, False), 128, side=128 if on_gpu else 64, batch_size=32, rate=2e-3
        )


CLASSIFIERS.add("dcnn", Dcnn)
CLASSIFIERS.add("dcnn:paper", Dcnn)
