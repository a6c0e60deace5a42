"""`fast`: the coating paper's pairing of a VAE and a GAN, made to learn in minutes.

The two train at once. The encoder and the critic see through a frozen ResNet-18, so they are
useful from their first step, and a flow learns each class's codes alongside.
"""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lab.data.variation import relit, vary
from lab.data.variation_settings import Geometric
from lab.features.extractors import ResNetFeatures, extractor
from lab.features.resnet import ResNetStages
from lab.generators.base import Generator, Random
from lab.generators.diff_augment import augmented, view_sides
from lab.generators.fast.critic import STAGES, TEXTURE_SIZE, Heads, texture
from lab.generators.fast.networks import STYLE_SIZE, ModulatedBlock, SpatialDecoder, SpatialEncoder
from lab.generators.fast.prior import FlowPrior
from lab.generators.fast.tone import levelled, tone_of
from lab.generators.losses import fooling_loss, hinge_loss, kl_divergence, reparameterise
from lab.generators.settings import GeneratorSettings
from lab.training.batches import DeviceData
from lab.training.engine import Engine
from lab.training.learner import Clock, Losses, update_ema

WEIGHTS = {
    "pixels": 4.0,
    "texture": 6.0,
    "features": 6.0,
    "kl": 1e-3,
    "patches": 1.0,
    "whole": 0.5,
}
# Over these steps, the losses other than "pixels" fade in. They care little where a mark lies or
# whether it is dark or light, and would hold the decoder to its first guess.
FADE_STEPS = 60
RARE_BELOW = 30  # photos; the fewer a class has, the more often its photos are varied
MOVES = Geometric(**{name: name in ("rotation", "zoom", "crop") for name in Geometric.model_fields})
MEMORY_STEPS = 128
REPLAY = 8  # The prior and the whole-image head are cheap, and get this many batches a step.


class Memory(nn.Module):
    """The codes and textures of the latest real batches. It is no part of a saved model."""

    codes: Tensor
    textures: Tensor
    labels: Tensor
    step: Tensor

    def __init__(self, batch_size: int, code_size: int) -> None:
        super().__init__()
        self.register_buffer("codes", torch.zeros(MEMORY_STEPS, batch_size, code_size))
        self.register_buffer("textures", torch.zeros(MEMORY_STEPS, batch_size, TEXTURE_SIZE))
        self.register_buffer("labels", torch.zeros(MEMORY_STEPS, batch_size, dtype=torch.long))
        self.register_buffer("step", torch.zeros(1, dtype=torch.long), persistent=False)

    def swap(self, *batch: Tensor) -> list[Tensor]:
        """Store a batch, and recall REPLAY others."""
        stores, device = (self.codes, self.textures, self.labels), self.labels.device
        rows = torch.arange(self.labels.shape[1], device=device) % len(batch[0])
        for store, values in zip(stores, batch, strict=True):
            store.index_copy_(0, self.step % MEMORY_STEPS, values.detach()[None, rows].to(store))
        filled = (self.step + 1).clamp_max(MEMORY_STEPS)
        recalled = (torch.rand(REPLAY, device=device) * filled).long()
        return [store[recalled].flatten(0, 1) for store in stores]


class Fast(Generator, name="fast"):
    summary = "Believable defects in minutes, also on a CPU."
    needs_weights = has_encoder = checks_class = True
    steps_to_learn, step_seconds = 600, 0.06
    presets = ((32, 8), (48, 32), (64, 64))
    style_size = STYLE_SIZE
    feature_stds: Tensor
    lending: Tensor
    texture_mean: Tensor
    texture_std: Tensor

    def __init__(self, settings: GeneratorSettings, classes: int) -> None:
        super().__init__(settings, classes)
        self.encoder = SpatialEncoder(self.width, settings.size)
        self.decoder = SpatialDecoder(self.width, settings.size, classes)
        self.prior = FlowPrior(3 * self.width, self.decoder.grid, classes)
        self.code_size = len(self.prior.mean)

    def draw(self, labels: Tensor, random: Random = None) -> Tensor:
        return self.prior(super().draw(labels, random), labels)

    def decode(self, codes: Tensor, labels: Tensor, random: Random = None) -> Tensor:
        return self.decoder(codes, labels, random)

    def encode(self, images: Tensor, labels: Tensor) -> Tensor:
        tone, resnet = tone_of(images), extractor(ResNetFeatures).net
        images = levelled(images, tone)
        return torch.cat([self.encoder(images, resnet(images)[:STAGES])[0], tone], 1)

    def add_training_parts(self, engine: Engine, data: DeviceData) -> None:
        # `decoder` and `prior` are running averages of these two.
        self.live_decoder, self.live_prior = copy.deepcopy(self.decoder), copy.deepcopy(self.prior)
        for block in self.live_decoder.modules():
            if isinstance(block, ModulatedBlock):
                block.fused = engine.tuned
        self.heads, self.memory = (
            Heads(2 * self.width, self.classes),
            Memory(self.batch_size, self.code_size),
        )
        resnet = ResNetStages(STAGES).to(engine.dtype)
        engine.place(resnet)
        self._look = resnet.forward  # Not a submodule: it never changes, so it is never saved.
        images = self.standardise(data.images(data.spread(64)))
        features = self._look(levelled(images, tone_of(images)).to(engine.dtype))
        textures = _rooted([texture(stage) for stage in features])
        self.register_buffer(
            "feature_stds", torch.stack([stage.float().std() + 1e-3 for stage in features])
        )
        self.register_buffer("texture_mean", textures.mean(0))
        self.register_buffer("texture_std", textures.std(0, correction=0) + 0.05)
        counts = torch.tensor([len(rows) for rows in data.rows_of])
        self.register_buffer("lending", (1 - counts / RARE_BELOW).clamp(0, 0.8))
        self._lends = bool(counts.min() < RARE_BELOW)
        engine.place(self)
        self.optimizers = {
            "generator": engine.adam(
                self.encoder, self.live_decoder, rate=1.2e-3, betas=(0.5, 0.99)
            ),
            "critic": engine.adam(self.heads, rate=1.5e-3, betas=(0.5, 0.99)),
            "prior": engine.adam(self.live_prior, rate=2e-3, betas=(0.9, 0.99)),
        }

    def _with_lent_variety(self, real: Tensor, labels: Tensor, data: DeviceData) -> Tensor:
        """Show a rare class's defect at other places and sizes, in other photos' light."""
        images = vary(real * self.pixel_std + self.pixel_mean, MOVES, reach=2)
        donors = data.images(torch.randint(len(data.labels), labels.shape, device=labels.device))
        chosen = torch.rand(labels.shape, device=labels.device) < self.lending[labels]
        return torch.where(
            chosen[:, None, None, None], self.standardise(relit(images, donors)), real
        )

    def before_step(self, data: DeviceData, clock: Clock) -> int:
        sides = view_sides(self.settings.size)
        self._view_side = sides[clock.step % len(sides)]
        self.memory.step.fill_(clock.step)
        return self._view_side

    def after_step(self, clock: Clock) -> None:
        update_ema(self.decoder, self.live_decoder, clock.step)
        update_ema(self.prior, self.live_prior, clock.step)

    def training_step(self, engine: Engine, data: DeviceData, clock: Clock) -> Losses:
        real, labels = self.real_batch(data)
        if self._lends:
            real = self._with_lent_variety(real, labels, data)
        tone = tone_of(real)
        real = levelled(real, tone)
        with engine.autocast():
            mean, log_variance = self.encoder(real, self._look(real))
            drawn = torch.cat([reparameterise(mean, log_variance), tone], 1)
            rebuilt = levelled(self.live_decoder(drawn, labels), tone)
            views = [
                view.to(engine.dtype, memory_format=engine.layout)
                for view in augmented(self._view_side, real, rebuilt)
            ]
            features = [self._look(view) for view in views]  # real, rebuilt
            textures = [[texture(stage) for stage in stages] for stages in features]
            real_whole, fake_whole = (
                (_rooted(t) - self.texture_mean) / self.texture_std for t in textures
            )
            codes, recalled_whole, recalled_labels = self.memory.swap(
                torch.cat([mean, tone], 1), real_whole, labels
            )
            real_scores, fake_scores = (
                self.heads.patch_scores(v, f, labels) for v, f in zip(views, features, strict=True)
            )
            whole_scores = (
                self.heads.whole_score(recalled_whole, recalled_labels),
                self.heads.whole_score(fake_whole, labels),
            )
            prior = self.live_prior.loss(codes, recalled_labels)
        critic = torch.stack(
            [
                hinge_loss(*pair)
                for pair in [*zip(real_scores, fake_scores, strict=True), whole_scores]
            ]
        ).sum()
        terms = {
            "pixels": (F.avg_pool2d(rebuilt - real, 2).square().mean((1, 2, 3)) + 1e-6)
            .sqrt()
            .mean(),
            "texture": 2 * _gap(textures[0], textures[1], self.feature_stds),
            "features": _gap(features[0][1:], features[1][1:], self.feature_stds[1:]),
            "kl": kl_divergence(mean, log_variance),
            "patches": -torch.stack([scores.mean() for scores in fake_scores]).sum(),
            "whole": fooling_loss(whole_scores[1]),
        }
        weighted = {name: WEIGHTS[name] * term for name, term in terms.items()}
        # From a tensor, so that a CUDA graph can hold the step.
        fade = (self.memory.step[0] / FADE_STEPS).clamp_max(1).square()
        generator = weighted.pop("pixels") + fade * torch.stack([*weighted.values()]).sum()
        losses = {"critic": critic, "prior": prior, "generator": generator}
        engine.optimizer_step(*((loss, self.optimizers[name]) for name, loss in losses.items()))
        return {
            "pixel error": terms["pixels"],
            "texture error": terms["texture"],
            "critic": critic,
            "prior": prior,
        }


def _rooted(textures: list[Tensor]) -> Tensor:
    return (torch.cat(textures, 1) + 1e-3).sqrt()


def _gap(real: list[Tensor], fake: list[Tensor], scales: Tensor) -> Tensor:
    gaps = torch.stack([(a - b).abs().mean().float() for a, b in zip(real, fake, strict=True)])
    return (gaps / scales).sum()
