"""What this machine computes with, whether its answers are right, and how fast it is."""

import copy
import time
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from lab import progress
from lab.classifiers.dcnn import dcnn_body
from lab.data.coating import render
from lab.data.photos import Photo, PhotoSet
from lab.device import fast_dtype, pick_device, unused_gpu_note
from lab.features.extractors import DinoFeatures, ResNetFeatures, extractor
from lab.features.weights import ESSENTIAL, local_weights
from lab.generators import GENERATORS
from lab.generators.settings import GeneratorSettings
from lab.generators.training import prepare
from lab.training.engine import Engine
from lab.training.loop import seconds_a_step
from lab.wording import duration
from lab.workflows.base import workflow

CLASSES = ("Blistering", "Cracking")
AGREES_FROM = 0.9  # cosine. Half precision stays above it, and a wrong kernel falls far below.


@dataclass(frozen=True)
class Diagnosis:
    device: str
    number_format: str
    agreements: dict[str, float]  # with plain float32 on the CPU, for each check that ran
    speeds: list[str]
    advice: list[str]

    @property
    def is_sound(self) -> bool:
        return all(value >= AGREES_FROM for value in self.agreements.values())

    def __str__(self) -> str:
        checks = [
            f"{name} {'agrees' if value >= AGREES_FROM else 'DOES NOT agree'} with plain float32 "
            f"on the CPU (cosine {value:.3f})."
            for name, value in self.agreements.items()
        ]
        first = f"Device: {self.device}, in {self.number_format}, with torch {torch.__version__}."
        return "\n".join([first, *checks, *self.speeds, *self.advice])


@workflow
def doctor() -> Diagnosis:
    """It downloads nothing, and stores nothing."""
    device, photos = pick_device(), _photos()
    has_weights = all(map(local_weights, ESSENTIAL))
    progress.report(0, "Testing training")
    agreements = {"A training step": _gradient_agreement(photos, device)}
    speeds = [_training_speed("fast" if has_weights else "dccvae-acwgan-gp", photos, device)]
    advice = [note] if (note := unused_gpu_note()) else []
    if has_weights:
        progress.report(0.6, "Testing prediction")
        for name, kind in (("ResNet-18", ResNetFeatures), ("DINOv2", DinoFeatures)):
            pixels = photos.pixels(kind.side)
            plain, tuned = (net.embed(pixels) for net in (kind().eval(), extractor(kind)))
            agreements[f"Prediction by {name}"] = _cosine(
                *(torch.from_numpy(x - x.mean(0)) for x in (plain, tuned))
            )
        began = time.perf_counter()
        extractor(DinoFeatures).embed(pixels)
        rate = len(pixels) / (time.perf_counter() - began)
        speeds.append(
            f"DINOv2, the slowest part of `fit` and `predict`, reads {rate:.0f} photos a second."
        )
    else:
        advice.append("Prediction was not tested: run `defect-lab fetch-weights` first.")
    if min(agreements.values()) < AGREES_FROM and device.type != "cpu":
        advice.append("Do not trust this device. Set DEFECT_LAB_DEVICE=cpu, or update torch.")
    name = torch.cuda.get_device_name() if device.type == "cuda" else device.type.upper()
    return Diagnosis(
        name, str(fast_dtype(device)).removeprefix("torch."), agreements, speeds, advice
    )


def _photos() -> PhotoSet:
    images = [(n % 2, Image.fromarray(render(CLASSES[n % 2], n))) for n in range(16)]
    return PhotoSet(CLASSES, tuple(Photo(label, image.copy) for label, image in images))


def _cosine(first: Tensor, second: Tensor) -> float:
    return F.cosine_similarity(first.flatten(), second.flatten(), dim=0).nan_to_num().item()


def _gradient_agreement(photos: PhotoSet, device: torch.device) -> float:
    """Of a network with convolutions, BatchNorm and pooling, from the same weights and photos."""
    torch.manual_seed(0)
    network = nn.Sequential(dcnn_body(16, False), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    images = torch.from_numpy(photos.pixels(64)).permute(0, 3, 1, 2) / 255

    def gradient(engine: Engine) -> Tensor:
        engine.place(own := copy.deepcopy(network))
        with engine.guard(), engine.autocast():
            logits = own(images.to(engine.device, memory_format=engine.layout))
        F.cross_entropy(
            logits.float(), torch.from_numpy(photos.labels).to(engine.device)
        ).backward()
        return torch.cat([w.grad.flatten().cpu() for w in own.parameters() if w.grad is not None])

    return _cosine(gradient(Engine(torch.device("cpu"), tuned=False)), gradient(Engine(device)))


def _training_speed(name: str, photos: PhotoSet, device: torch.device) -> str:
    kind, engine = GENERATORS[name], Engine(device)
    model, data = prepare(kind.fitted_to(GeneratorSettings(model=name), device), photos, engine, 0)
    step = seconds_a_step(model, engine, data, steps=16)
    return (
        f"`{name}` trains on {model.batch_size / step:.0f} images a second at 128 px. The "
        f"{kind.steps_to_learn:,} steps that it needs take about "
        f"{duration(kind.steps_to_learn * step)}."
    )
