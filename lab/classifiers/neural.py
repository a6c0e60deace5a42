"""Classifiers that learn in steps: a convolutional body, global average pooling, a dense head."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lab import progress
from lab.classifiers.base import Classifier, FitInputs
from lab.data.photos import PhotoSet, pixels_of
from lab.data.variation import vary
from lab.data.variation_settings import Geometric
from lab.device import fast_layout, pick_device
from lab.features.extractors import IMAGENET_MEAN, IMAGENET_STD
from lab.tensors import Tensors
from lab.threads import chunks
from lab.training.batches import DeviceData
from lab.training.budget import Budget
from lab.training.engine import Engine
from lab.training.learner import Clock, Learner, Losses
from lab.training.loop import run_loop, seconds_a_step

CURVE_POINTS, WATCHED_A_CLASS = 10, 20


@dataclass(frozen=True)
class Recipe:
    body: nn.Module  # images to a feature map
    channels: int
    side: int
    batch_size: int
    rate: float
    frozen: bool = False
    as_printed: bool = False  # RMSProp at a constant rate, and no normalisation before the head
    mean: tuple[float, ...] = IMAGENET_MEAN  # of the pixels, as the body's weights expect
    std: tuple[float, ...] = IMAGENET_STD


class Network(Learner):
    """Takes uint8 [N, side, side, 3] and returns logits."""

    side: Tensor
    mean: Tensor
    std: Tensor

    def __init__(self, recipe: Recipe, classes: int) -> None:
        super().__init__()
        self.recipe, self.batch_size = recipe, recipe.batch_size
        self.variation: Geometric | None = None
        self.body = recipe.body.requires_grad_(not recipe.frozen)
        norm = nn.Identity() if recipe.as_printed else nn.BatchNorm1d(recipe.channels)
        self.head = nn.Sequential(norm, nn.Linear(recipe.channels, classes))
        self.register_buffer("side", torch.tensor(recipe.side))  # It depends on the device.
        self.register_buffer("mean", torch.tensor(recipe.mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(recipe.std).view(3, 1, 1))

    def pooled(self, images: Tensor) -> Tensor:
        images = ((images - self.mean) / self.std).contiguous(
            memory_format=fast_layout(images.device)
        )
        return F.adaptive_avg_pool2d(self.body(images), 1).flatten(1).float()

    def forward(self, pixels: Tensor) -> Tensor:
        return self.head(self.pooled(pixels.permute(0, 3, 1, 2).float() / 255))

    def training_step(self, engine: Engine, data: DeviceData, clock: Clock) -> Losses:
        self.head.train()
        self.body.train(not self.recipe.frozen)
        images, labels = data.batch(self.batch_size)
        images = vary(images, self.variation) if self.variation else images
        with engine.autocast():
            pooled = self.pooled(images)
        logits = self.head(pooled)
        loss = F.cross_entropy(logits, labels)
        engine.optimizer_step((loss, self.optimizers["network"]))
        return {
            "training loss": loss,
            "training accuracy": (logits.argmax(1) == labels).float().mean(),
        }

    def rate_factor(self, clock: Clock) -> float:
        return 1.0 if self.recipe.as_printed else super().rate_factor(clock)


class Neural(Classifier):
    learns_in_steps = True

    def recipe(self, on_gpu: bool, fresh: bool) -> Recipe:
        """`fresh` is false when saved weights will follow, so none need to be downloaded."""
        raise NotImplementedError

    def _build(self, fresh: bool) -> None:
        self.engine = Engine(pick_device())
        self.network = Network(self.recipe(self.engine.device.type != "cpu", fresh), self.classes)
        self.engine.place(self.network)
        self.side = self.network.recipe.side

    def _start(self, inputs: FitInputs) -> DeviceData:
        torch.manual_seed(inputs.seed)
        self._build(fresh=True)
        network, recipe = self.network, self.network.recipe
        network.variation = inputs.variation
        network.optimizers = {
            "network": self.engine.rmsprop(network, rate=recipe.rate)
            if recipe.as_printed
            else self.engine.adam(network, rate=recipe.rate, betas=(0.9, 0.99))
        }
        # Repeats become weights, and fixed variations give way to fresh ones at each step.
        plain = [photo.unvaried or photo for photo in inputs.photos.photos]
        repeats: dict[object, list[int]] = {}
        for row, photo in enumerate(plain):
            repeats.setdefault((photo.file or photo, photo.label), []).append(row)
        distinct = sorted(repeats.values(), key=lambda rows: plain[rows[0]].label)
        photos = inputs.photos.holding(plain[rows[0]] for rows in distinct)
        weights = np.array([len(rows) for rows in distinct], float)
        return DeviceData(photos.pixels(recipe.side), photos.labels, weights, self.engine)

    def fit(self, inputs: FitInputs) -> None:
        data, clock = self._start(inputs), Clock()
        watched = inputs.watched.at_most(WATCHED_A_CLASS) if inputs.watched else None
        budget, every = Budget(steps=inputs.steps), max(1, inputs.steps // CURVE_POINTS)
        self.curve = []
        for losses in run_loop(self.network, self.engine, data, budget, clock, inputs.seed, every):
            progress.report(clock.spent, f"step {clock.step} of {inputs.steps}")
            if watched:
                logits, labels = (
                    torch.from_numpy(self.logits(self.embed(watched))),
                    torch.from_numpy(watched.labels),
                )
                losses["held-out loss"] = F.cross_entropy(logits, labels).item()
                losses["held-out accuracy"] = (logits.argmax(1) == labels).float().mean().item()
            self.curve.append({"step": clock.step} | losses)

    def seconds_a_step(self, photos: PhotoSet) -> float:
        data = self._start(FitInputs(photos.at_most(2)))
        return seconds_a_step(self.network, self.engine, data, steps=6)

    @torch.no_grad()
    def embed(self, photos: PhotoSet) -> np.ndarray:
        parts = []
        for batch in chunks(photos.photos, 32):
            pixels = torch.from_numpy(pixels_of(batch, self.side)).to(self.engine.device)
            with self.engine.autocast():
                parts.append(self.network.eval().pooled(pixels.permute(0, 3, 1, 2) / 255).cpu())
        return torch.cat(parts).numpy()

    @torch.no_grad()
    def logits(self, embedding: np.ndarray) -> np.ndarray:
        return (
            self.network.eval()
            .head(torch.from_numpy(embedding).to(self.engine.device))
            .cpu()
            .numpy()
        )

    def state(self) -> Tensors:
        return dict(self.network.state_dict())

    def load(self, state: Tensors) -> None:
        self._build(fresh=False)
        self.network.load_state_dict(state)
        self.side = int(state["side"])

    def network_for_export(self) -> tuple[int, nn.Module]:
        return self.side, self.network
