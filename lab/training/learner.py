"""What the loop trains, and the state from which it resumes."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.swa_utils import get_ema_multi_avg_fn

from lab.tensors import Tensors, prefixed, under
from lab.training.batches import DeviceData
from lab.training.engine import Engine

Losses = dict[str, Tensor]


@dataclass
class Clock:
    step: int = 0
    seconds: float = 0.0
    spent: float = 0.0  # of the budget, from 0 to 1
    phase: int = 0  # for models that train in phases
    rollbacks: int = 0


class Learner(nn.Module):
    batch_size: int
    optimizers: dict[str, Optimizer]

    def before_step(self, data: DeviceData, clock: Clock) -> Hashable:
        """Take the decisions that Python must take, and name the variant of step that follows."""
        return None

    def training_step(self, engine: Engine, data: DeviceData, clock: Clock) -> Losses:
        """On a GPU this is recorded once for each variant, then replayed without Python.

        So it must not read a tensor's value, nor anything else that differs within a variant.
        """
        raise NotImplementedError

    def after_step(self, clock: Clock) -> None:
        """Update the moving averages, if there are any."""

    def rate_factor(self, clock: Clock) -> float:
        """The learning rates hold for half the budget, then fall in a line."""
        return min(1.0, 2 * (1 - clock.spent) + 0.02)


def capture(learner: Learner, clock: Clock) -> Tensors:
    """A copy of everything that the next step depends on. Random numbers follow from the clock."""
    state = prefixed("weights", learner.state_dict())
    for name, optimizer in learner.optimizers.items():
        for index, slots in optimizer.state_dict()["state"].items():
            state |= prefixed(f"optimizers/{name}/{index}", slots)
    times = {key: torch.tensor(value, dtype=torch.float64) for key, value in asdict(clock).items()}
    return {
        k: v.detach().to("cpu", copy=True) for k, v in (state | prefixed("clock", times)).items()
    }


def restore(learner: Learner, clock: Clock, state: Tensors) -> None:
    learner.load_state_dict(under("weights", state))
    for name, optimizer in learner.optimizers.items():
        weights = optimizer.param_groups[0]["params"]
        slots: dict[int, Tensors] = {}
        for key, value in under(f"optimizers/{name}", state).items():
            index, slot = key.split("/")
            # Fused optimisers walk raw memory, so a moment must be laid out like its weight.
            like = weights[int(index)] if slot != "step" else value
            slots.setdefault(int(index), {})[slot] = torch.empty_like(like).copy_(value)
        optimizer.load_state_dict(optimizer.state_dict() | {"state": slots})
    for key, value in asdict(clock).items():
        setattr(clock, key, type(value)(state[f"clock/{key}"].item()))


@torch.no_grad()
def update_ema(average: nn.Module, live: nn.Module, step: int, span: int = 50) -> None:
    """Move `average` towards `live`, so that it holds the mean of about `span` recent steps."""
    ours, theirs = (
        [t for t in (*net.parameters(), *net.buffers()) if t.is_floating_point()]
        for net in (average, live)
    )
    decay = min(1 - 1 / span, step / (4 + step))  # It starts low, to forget the first weights.
    get_ema_multi_avg_fn(decay)(ours, theirs, None)
