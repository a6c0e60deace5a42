"""One call from two opinions: that of the photo as a whole, and the peaks of its class maps."""

import math

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor, nn

from lab.tensors import Tensors, frozen

FIRST_GUESS = (0.7, 0.5)  # the two weights; a handful of photos moves them little
HELD_BACK = 0.05  # of good photos, when there is no defect to set a threshold by
ENOUGH_GOOD = 30  # photos, to measure the classes' scores from
USUAL_SHARE = 0.9  # of good photos lie under a class's zero
HALF_TRUSTED_FROM = 20  # marked photos; with many more, a peak counts as much as the whole photo
DEFECT_SHARE = 0.45  # how much the defects count together, however few they are


class Joining(nn.Module):
    def __init__(self, state: Tensors) -> None:
        super().__init__()
        self.state = frozen(state)

    def forward(self, whole: Tensor, peaks: Tensor) -> Tensor:
        """Both are [photos, classes], as are the logits."""
        return _joined(dict(self.state.items()), whole, peaks)


def _joined(state: Tensors, whole: Tensor, peaks: Tensor) -> Tensor:
    weights = state["weights"]
    return weights[0] * whole + weights[1] * peaks * state["is_defect"] + state["biases"]


def fit_joining(
    whole: Tensor | None, peaks: Tensor, shown: Tensor, good: int | None, marked: int
) -> Joining:
    """On out-of-fold opinions. `shown` [photos, classes] holds every class that a photo shows, and
    the maps were learned from `marked` photos."""
    is_defect = torch.arange(peaks.shape[1]) != (-1 if good is None else good)
    if not shown[:, is_defect].any():
        level = peaks[:, is_defect].amax(1).quantile(1 - HELD_BACK)
        state = {"weights": torch.tensor([0.0, 1.0]), "biases": -level * is_defect}
    elif good is not None and shown[:, good].sum() >= ENOUGH_GOOD:
        trust = marked / (marked + HALF_TRUSTED_FROM)
        weights = torch.tensor([0.0, 1.0] if whole is None else [1.0, trust])
        state = _against_good(whole, peaks, weights, shown, good, is_defect)
    else:
        state = _by_likelihood(whole, peaks, shown, is_defect)
    return Joining(state | {"is_defect": is_defect.float()})


def _importance(shown: Tensor) -> Tensor:
    """Halfway to equal classes: the true prior would bury a rare one, and none would cry wolf."""
    return (shown / shown.sum(0).clamp_min(1).sqrt()).amax(1)


def _against_good(
    whole: Tensor | None,
    peaks: Tensor,
    weights: Tensor,
    shown: Tensor,
    good: int,
    is_defect: Tensor,
) -> Tensors:
    """Each class's score is measured from what good photos reach, and they are many. A bias fitted
    to a rare class's few specimens would follow their luck."""
    scores = weights[1] * peaks + (0 if whole is None else whole - whole[:, good, None])
    is_good = shown[:, good]
    usual = scores[is_good].quantile(USUAL_SHARE, dim=0)
    highest = (scores - usual)[:, is_defect].amax(1).numpy()
    importance = _importance(shown) * ~is_good
    importance = DEFECT_SHARE * importance / importance.sum() + (1 - DEFECT_SHARE) * (
        is_good / is_good.sum()
    )
    # Platt's soft targets keep the scale finite when the two sides never overlap.
    doubt = 1 / (len(highest) + 2)
    targets = np.where(is_good, doubt, 1 - doubt)

    def loss(parameters: np.ndarray) -> float:
        odds = np.exp(parameters[0]) * (highest - parameters[1])
        return importance.numpy() @ (np.logaddexp(0, odds) - targets * odds)

    log_scale, level = minimize(loss, [0, 0], bounds=[(-3, 2), (None, None)]).x.tolist()
    scale = math.exp(log_scale)
    return {"weights": scale * weights, "biases": -scale * (usual + level) * is_defect}


def _by_likelihood(
    whole: Tensor | None, peaks: Tensor, shown: Tensor, is_defect: Tensor
) -> Tensors:
    guess = torch.tensor(FIRST_GUESS) * torch.tensor([whole is not None, True])
    opinion = torch.zeros_like(peaks) if whole is None else whole
    importance = _importance(shown)
    importance /= importance.mean()
    changes, biases = (torch.zeros(n, requires_grad=True) for n in (2, peaks.shape[1]))
    optimizer = torch.optim.LBFGS([changes, biases], max_iter=30, line_search_fn="strong_wolfe")

    def state() -> Tensors:
        return {"weights": guess * changes.exp(), "biases": biases, "is_defect": is_defect.float()}

    def loss() -> Tensor:
        optimizer.zero_grad()
        logs = _joined(state(), opinion, peaks).log_softmax(1)
        value = -importance @ logs.masked_fill(~shown, -1e4).logsumexp(1)
        value = (
            value
            + changes.square().sum()
            + 0.5 * (biases - _common(biases, is_defect)).square().sum()
        )
        value.backward()
        return value

    optimizer.step(loss)
    return {key: value.detach() for key, value in state().items()}


def _common(biases: Tensor, is_defect: Tensor) -> Tensor:
    """The defects' biases are drawn together, and less so to that of the good class."""
    return 0.8 * biases[is_defect].mean() * is_defect + 0.8 * biases * ~is_defect
