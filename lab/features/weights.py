"""Pretrained weights: from the user's folder, else from the hub, once."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from lab import progress
from lab.errors import LabError, WeightsMissingError


class Pinned(NamedTuple):
    timm_name: str
    revision: str
    sha256: str


NETWORKS = {
    "resnet18": Pinned(
        "resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "dinov2": Pinned(
        "vit_small_patch14_dinov2.lvd142m",
        "4610ca143709d58a633b6397a74412c2c3842454",
        "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
    ),
    "resnet50": Pinned(
        "resnet50.a1_in1k",
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
    "vgg16": Pinned(
        "vgg16.tv_in1k",
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    ),
    "inception-v3": Pinned(
        "inception_v3.tv_in1k",
        "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
        "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
    ),
    "mobilenet-v2": Pinned(
        "mobilenetv2_100.ra_in1k",
        "5afa12513b048c79b9147a5d210e9bdc50035481",
        "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
    ),
}
ESSENTIAL = ("resnet18", "dinov2")  # The rest serve only the concrete paper's backbones.
HUB_FILE = "model.safetensors"
LONGEST_WAIT = 24 * 3600  # seconds


def local_weights(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    folder = os.environ.get("DEFECT_LAB_WEIGHTS")
    if folder and (file := Path(folder) / f"{name}.safetensors").is_file():
        return file
    cached = try_to_load_from_cache(
        f"timm/{NETWORKS[name].timm_name}", HUB_FILE, revision=NETWORKS[name].revision
    )
    return Path(cached) if isinstance(cached, str) else None


def weights_file(name: str) -> Path:
    from huggingface_hub import constants, hf_hub_download

    if file := local_weights(name):
        return file
    pinned = NETWORKS[name]
    # Behind a caching proxy this may be set to decades, which overflows the client's socket wait.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)
    try:
        file = Path(hf_hub_download(f"timm/{pinned.timm_name}", HUB_FILE, revision=pinned.revision))
    except Exception as error:  # The hub client raises its own, its HTTP library's and OS errors.
        raise WeightsMissingError(
            f"The pretrained {name} weights could not be downloaded. While online, run "
            "`defect-lab fetch-weights`. For a machine that is never online, run it elsewhere "
            "with `--to FOLDER`, copy the folder over and set DEFECT_LAB_WEIGHTS to it."
        ) from error
    if hashlib.sha256(file.read_bytes()).hexdigest() != pinned.sha256:
        for copy in {file.resolve(), file}:  # The hub's cache links to its content.
            copy.unlink(missing_ok=True)
        raise WeightsMissingError(
            f"The download of the {name} weights has the wrong checksum, so it was discarded. "
            "A proxy may have changed it. Try again."
        )
    return file


def fetch_weights(names: tuple[str, ...] = tuple(NETWORKS), to: Path | None = None) -> None:
    """Download weights for later use offline, and copy them to a folder if one is given."""
    if unknown := set(names) - set(NETWORKS):
        raise LabError(f"There is no network '{min(unknown)}'. Choose from: {', '.join(NETWORKS)}.")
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
    return timm.create_model(
        NETWORKS[name].timm_name, pretrained=pretrained, num_classes=0, **options
    )
