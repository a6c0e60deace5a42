"""The losses of the coating paper, with its errata applied, and of the baselines."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """½ Σ (μ² + exp v − v − 1), from N(0, I)."""
    return 0.5 * (mean.square() + log_variance.exp() - log_variance - 1).sum(1).mean()


def reconstruction_loss(images: Tensor, rebuilt: Tensor) -> Tensor:
    """½ ‖x − x′‖²."""
    return 0.5 * (images - rebuilt).square().sum((1, 2, 3)).mean()


def reparameterise(mean: Tensor, log_variance: Tensor) -> Tensor:
    """z = μ + σ ⊙ ε."""
    return mean + torch.randn_like(mean) * (log_variance / 2).exp()


def wasserstein_loss(real_scores: Tensor, fake_scores: Tensor) -> Tensor:
    """The critic's: E[D(fake)] − E[D(real)]."""
    return fake_scores.mean() - real_scores.mean()


def gradient_penalty(score: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor) -> Tensor:
    """E[(‖∇D(x̂)‖₂ − 1)²] at x̂ = t·real + (1 − t)·fake, t ~ U(0, 1)."""
    share = torch.rand(len(real), 1, 1, 1, device=real.device)
    between = torch.lerp(fake.detach().float(), real.float(), share).requires_grad_()
    (slope,) = torch.autograd.grad(score(between).sum(), between, create_graph=True)
    return ((slope.square().sum((1, 2, 3)) + 1e-12).sqrt() - 1).square().mean()


def log_loss(real_logits: Tensor, fake_logits: Tensor) -> Tensor:
    """The discriminator's: −log D(real) − log(1 − D(fake))."""
    return F.softplus(-real_logits).mean() + F.softplus(fake_logits).mean()


def fooling_loss(fake_logits: Tensor) -> Tensor:
    """The generator's: −log D(fake)."""
    return F.softplus(-fake_logits).mean()


def hinge_loss(real_scores: Tensor, fake_scores: Tensor) -> Tensor:
    return F.relu(1 - real_scores).mean() + F.relu(1 + fake_scores).mean()
