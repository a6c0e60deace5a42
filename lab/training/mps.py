"""A guard for Apple's GPUs.

There, pooling and BatchNorm give wrong gradients, or abort, on a tensor that is not laid out
plainly (pytorch #175189 and #175190). A `permute` anywhere upstream is enough to cause that.
"""

from collections.abc import Callable
from typing import Any

import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

AFFECTED = {F.batch_norm, F.avg_pool2d, F.adaptive_avg_pool2d, F.max_pool2d}


class PlainLayouts(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable, types: Any, args: Any = (), kwargs: dict | None = None
    ) -> Any:
        if func not in AFFECTED:
            return func(*args, **kwargs or {})
        result = func(args[0].contiguous(), *args[1:], **kwargs or {})
        if result.requires_grad:
            result.register_hook(Tensor.contiguous)
        return result
