"""How a step is computed: device, precision, and the average over ranks."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.optim import Optimizer

from lab.device import autocast, fast_dtype, fast_layout
from lab.training.mps import PlainLayouts


class Engine:
    """`tuned=False` is plain eager float32, the baseline of the benchmarks."""

    def __init__(self, device: torch.device, tuned: bool = True) -> None:
        self.device, self.tuned = device, tuned
        self.dtype = fast_dtype(device) if tuned else torch.float32
        self.layout = fast_layout(device) if tuned else torch.contiguous_format
        self.guard: Callable[[], AbstractContextManager] = (
            PlainLayouts if device.type == "mps" else nullcontext
        )
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.dtype == torch.float16)
        self.rank, self.ranks = (
            (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
        )
        # Float16's loss scaling and the exchange between ranks both wait on values from the GPU.
        self.uses_graphs = (
            device.type == "cuda" and self.dtype == torch.bfloat16 and self.ranks == 1
        )
        torch.backends.cudnn.deterministic = True  # A seed repeats on a GPU too.

    def place(self, module: nn.Module) -> None:
        module.to(self.device, memory_format=self.layout)  # type: ignore[call-overload]

    def autocast(self) -> AbstractContextManager:
        return autocast(self.device, self.dtype)

    def adam(self, *modules: nn.Module, rate: float, betas: tuple[float, float]) -> Optimizer:
        weights, graphed = self._placed(modules), self.uses_graphs
        return torch.optim.Adam(weights, rate, betas, fused=self.tuned, capturable=graphed)

    def rmsprop(self, *modules: nn.Module, rate: float) -> Optimizer:
        weights, graphed = self._placed(modules), self.uses_graphs
        return torch.optim.RMSprop(weights, rate, 0.9, foreach=self.tuned, capturable=graphed)

    def scale_rate(self, optimizer: Optimizer, factor: float) -> None:
        """A graph would freeze a plain number, so it reads the rate from a tensor."""
        group, rate = optimizer.param_groups[0], optimizer.defaults["lr"] * factor
        if isinstance(group["lr"], Tensor):
            group["lr"].fill_(rate)
        else:
            group["lr"] = torch.tensor(rate, device=self.device) if self.uses_graphs else rate

    def _placed(self, modules: Iterable[nn.Module]) -> list[nn.Parameter]:
        together = nn.ModuleList(modules)
        self.place(together)
        return [weight for weight in together.parameters() if weight.requires_grad]

    def optimizer_step(self, *objectives: tuple[Tensor, Optimizer]) -> None:
        """One update for each loss, of its own optimiser's weights. They may share a graph."""
        for number, (loss, optimizer) in enumerate(objectives, 1):
            optimizer.zero_grad()
            weights = optimizer.param_groups[0]["params"]
            self.scaler.scale(loss).backward(inputs=weights, retain_graph=number < len(objectives))
            # By hand, since DistributedDataParallel cannot differentiate a gradient penalty.
            self.average([weight.grad for weight in weights if weight.grad is not None])
        for _, optimizer in objectives:
            self.scaler.step(optimizer)
        self.scaler.update()

    def average(self, tensors: list[Tensor]) -> None:
        """Replace each tensor by its mean over the ranks."""
        if self.ranks > 1 and tensors:
            flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.ranks
            dist.all_reduce(flat)
            for tensor, part in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(part.view(tensor.shape))

    def broadcast(self, value: float) -> float:
        """Rank 0's value, so that all ranks take the same decisions."""
        if self.ranks == 1:
            return value
        shared = torch.tensor(value, dtype=torch.float64)  # On the CPU: no wait for the GPU.
        dist.broadcast(shared, 0)
        return shared.item()
