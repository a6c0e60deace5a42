"""Pretrained weights: from the user's folder, else from the hub, once."""

import os
import shutil
from pathlib import Path
from typing import Any

from lab import progress
from lab.errors import LabError, WeightsMissingError

HUB_NAMES = {
    "resnet18": "resnet18.a1_in1k",
    "dinov2": "vit_small_patch14_dinov2.lvd142m",
    "resnet50": "resnet50.a1_in1k",
    "vgg16": "vgg16.tv_in1k",
    "inception-v3": "inception_v3.tv_in1k",
    "mobilenet-v2": "mobilenetv2_100.ra_in1k",
}
ESSENTIAL = ("resnet18", "dinov2")  # The rest serve only the concrete paper's backbones.
HUB_FILE = "model.safetensors"


def local_weights(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    folder = os.environ.get("DEFECT_LAB_WEIGHTS")
    if folder and (file := Path(folder) / f"{name}.safetensors").is_file():
        return file
    cached = try_to_load_from_cache(f"timm/{HUB_NAMES[name]}", HUB_FILE)
    return Path(cached) if isinstance(cached, str) else None


def weights_file(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    if file := local_weights(name):
        return file
    try:
        return Path(hf_hub_download(f"timm/{HUB_NAMES[name]}", HUB_FILE))
    except Exception as error:  # The hub client raises its own, its HTTP library's and OS errors.
        raise WeightsMissingError(
            f"The pretrained {name} weights could not be downloaded. While online, run "
            "`defect-lab fetch-weights`. For a machine that is never online, run it elsewhere "
            "with `--to FOLDER`, copy the folder over and set DEFECT_LAB_WEIGHTS to it."
        ) from error


def fetch_weights(names: tuple[str, ...] = tuple(HUB_NAMES), to: Path | None = None) -> None:
    """Download weights for later use offline, and copy them to a folder if one is given."""
    if unknown := set(names) - set(HUB_NAMES):
        raise LabError(
            f"There is no network '{min(unknown)}'. Choose from: {', '.join(HUB_NAMES)}."
        )
    for name in progress.track(names, len(names), "Fetching pretrained weights"):
        file = weights_file(name)
        if to:
            to.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, to / f"{name}.safetensors")


def backbone(name: str, pretrained: bool = True, **options: Any) -> Any:
    """A timm model with no classification layer."""
    import timm

    if pretrained:
        options["pretrained_cfg_overlay"] = {"file": str(weights_file(name).absolute())}
    return timm.create_model(HUB_NAMES[name], pretrained=pretrained, num_classes=0, **options)
