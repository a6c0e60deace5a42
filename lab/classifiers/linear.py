"""Logistic regression that corrects for the class prior (Menon and others, 2021)."""

import copy

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

MAX_RANK = 768


class Basis:
    """Principal axes of some rows: the same model from far fewer weights, in far fewer steps."""

    def __init__(self, rows: Tensor) -> None:
        if min(rows.shape) <= MAX_RANK:
            self.axes = torch.linalg.qr(rows.T).Q
        else:  # Randomised, with one power step.
            mix = torch.randn(len(rows), MAX_RANK, generator=torch.Generator().manual_seed(0))
            self.axes = torch.linalg.qr(rows.T @ (rows @ (rows.T @ mix))).Q
        reduced = rows @ self.axes
        variances, turn = torch.linalg.eigh(reduced.T @ reduced)
        self.axes, self.variances = self.axes @ turn, variances.clamp_min(0)
        self.rows = reduced @ turn

    def of(self, chosen: np.ndarray) -> "Basis":
        """Some of the rows, on the same axes."""
        part = copy.copy(self)
        part.rows = self.rows[chosen]
        part.variances = part.rows.square().sum(0)
        return part


def fit_logistic(
    basis: Basis, labels: np.ndarray, classes: int, penalty: float
) -> tuple[Tensor, Tensor]:
    """Weights [features, classes] and biases, for a world in which every class is equally common.

    Adding the log prior inside the loss makes a rare class win its photos by a wider margin.
    scikit-learn's regression takes no such offset.
    """
    targets = torch.from_numpy(labels)
    log_prior = (torch.bincount(targets, minlength=classes) + 1e-6).log()
    # Scaled by the loss's rough curvature along each axis, L-BFGS needs few steps.
    step = (0.02 * basis.variances + penalty).rsqrt()[:, None]
    weights = torch.zeros(len(step), classes, requires_grad=True)
    biases = torch.zeros(classes, requires_grad=True)
    bias_step = (0.02 * len(targets)) ** -0.5
    optimizer = torch.optim.LBFGS(
        [weights, biases],
        max_iter=40,
        history_size=10,
        tolerance_change=1e-4,
        line_search_fn="strong_wolfe",
    )

    def loss() -> Tensor:
        optimizer.zero_grad()
        logits = basis.rows @ (step * weights) + bias_step * biases + log_prior
        value = (
            F.cross_entropy(logits, targets, reduction="sum")
            + penalty / 2 * (step * weights).square().sum()
        )
        value.backward()
        return value

    optimizer.step(loss)
    return (basis.axes @ (step * weights)).detach(), (bias_step * biases).detach()
