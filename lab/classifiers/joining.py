"""One call from two opinions: that of the photo as a whole, and the peaks of its class maps."""

import torch
from torch import Tensor, nn

from lab.tensors import Tensors, frozen

FIRST_GUESS = (0.7, 0.5)  # the two weights; a handful of photos moves them little
HELD_BACK = 0.05  # of good photos, when there is no defect to set a threshold by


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


def fit_joining(whole: Tensor | None, peaks: Tensor, shown: Tensor, is_defect: Tensor) -> Joining:
    """On out-of-fold opinions. `shown` [photos, classes] holds every class that a photo shows."""
    if not shown[:, is_defect].any():
        level = peaks[:, is_defect].amax(1).quantile(1 - HELD_BACK)
        weights, biases = torch.tensor([0.0, 1.0]), -level * is_defect
        return Joining({"weights": weights, "biases": biases, "is_defect": is_defect.float()})
    guess = torch.tensor(FIRST_GUESS) * torch.tensor([whole is not None, True])
    opinion = torch.zeros_like(peaks) if whole is None else whole
    # Halfway to equal classes: the true prior would bury a rare one, and none would cry wolf.
    importance = (shown / shown.sum(0).clamp_min(1).sqrt()).amax(1)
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
    return Joining({key: value.detach() for key, value in state().items()})


def _common(biases: Tensor, is_defect: Tensor) -> Tensor:
    """The defects' biases are drawn together, and less so to that of the good class."""
    return 0.8 * biases[is_defect].mean() * is_defect + 0.8 * biases * ~is_defect
